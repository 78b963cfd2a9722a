package targets

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/kube"
	"github.com/imgharden/imgharden/lint"
)

// A memo keeps each file of a set from reading all the others again, and from opening their images.
type memo struct {
	given      []kube.File
	containers []*launch.Container
	unread     map[string][]launch.Unread
	// chosenFor holds the services that were named when the agents among those were chosen, if they were.
	chosenFor  []string
	holdsAgent map[*launch.Container]lint.Answer
	pipes      map[string]*pipe
}

// renewed returns a memo for other drafts of the same files.
func (m *memo) renewed() *memo {
	renewed := &memo{holdsAgent: map[*launch.Container]lint.Answer{}, pipes: map[string]*pipe{}}
	if m != nil {
		renewed.pipes = m.pipes
	}
	return renewed
}

// Together returns a checker that judges the manifests among the arguments as one set, since a pod's
// policies and roles are often in other files. It reads each pipe that holds manifests.
func (c Checker) Together(ctx context.Context, names []string) Checker {
	if c.memo == nil {
		c.memo = c.memo.renewed()
	}
	for _, name := range names {
		if c.pipeNamed(name) == nil {
			// The check of this name reports a fault or an interrupt.
			c.memo.pipes[name], _ = userfile.Await(ctx, func() (*pipe, error) { return openPipe(name, c.Images) })
		}
		if !c.isGiven(name) && (c.pipeNamed(name).holdsManifests() || kindOf(name) == manifests) {
			c.given = append(slices.Clip(c.given), kube.File{Name: name})
		}
	}
	return c
}

func (c Checker) isGiven(name string) bool {
	return slices.ContainsFunc(c.given, func(f kube.File) bool { return f.Name == name })
}

// readManifests returns the containers of all the manifests that are given.
func (c Checker) readManifests() ([]*launch.Container, error) {
	same := func(a, b kube.File) bool { return a.Name == b.Name && a.Batch == b.Batch }
	if slices.EqualFunc(c.memo.given, c.given, same) {
		return c.memo.containers, nil
	}
	files := slices.Clone(c.given)
	for i, f := range files {
		content, err := c.contentOf(f.Name)
		if err != nil {
			return nil, err
		}
		files[i].Content = content
	}
	containers, unread, err := kube.ReadAll(files...)
	if err == nil {
		c.memo.unread = unread
		c.memo.given = c.given
		c.memo.containers = containers
		c.memo.chosenFor = nil
	}
	return containers, err
}

func (c Checker) contentOf(name string) ([]byte, error) {
	if p := c.pipeNamed(name); p != nil {
		return p.manifests, p.err
	}
	return c.drafts.ReadRegular(name, c.Images.Limits)
}

// checkManifests checks the agents that one file defines, among all that is given.
func (c Checker) checkManifests(ctx context.Context, name string) error {
	c = c.Together(ctx, []string{name})
	containers, err := c.readManifests()
	if err != nil {
		return within(name, err)
	}
	unread := c.memo.unread[name]
	for _, u := range unread {
		c.Done(c.unread(ctx, strings.TrimSuffix(name+"#"+u.Name, "#"), u))
	}
	if len(containers) == 0 && len(unread) > 0 {
		return nil
	}
	if len(containers) == 0 {
		return fault.WithHint(errors.New("the manifests hold no workload"),
			"give the file with the agent's pod as well, or for a kustomization: kustomize build DIR | imgharden check -")
	}
	for _, wanted := range c.Services {
		if !slices.ContainsFunc(containers, func(s *launch.Container) bool { return s.IsNamed(wanted) }) {
			return noSuchService(wanted, serviceNames(containers))
		}
	}
	isElsewhere := func(s *launch.Container) bool { return s.At.Path != name }
	own := slices.DeleteFunc(slices.Clone(containers), isElsewhere)
	if len(own) == 0 {
		return nil
	}
	if c.memo.chosenFor == nil || !slices.Equal(c.memo.chosenFor, c.Services) {
		c.chooseAgents(ctx, containers)
		c.memo.chosenFor = append([]string{}, c.Services...)
	}
	if len(launch.Agents(own)) == 0 {
		c.Done(Outcome{Name: name, Notes: c.choiceNotes(own)})
	}
	c.checkAgents(ctx, name, launch.Agents(own), c.choiceNotes(own)...)
	return nil
}

// serviceNames returns all that --service can name.
func serviceNames(containers []*launch.Container) []string {
	names := launch.Names(containers)
	for _, container := range containers {
		if container.Pod != nil {
			names = append(names, container.Alias)
		}
	}
	return names
}

// foundManifests sorts out the manifests of a directory. Those of one directory are applied together,
// but those of another may be an overlay or an example, and so close nothing.
func (c Checker) foundManifests(candidates []candidate) (given []kube.File) {
	for i, f := range candidates {
		if f.kind != manifests {
			continue
		}
		content, _ := userfile.ReadRegular(f.name, c.Images.Limits)
		containers, unread, err := kube.ReadAll(kube.File{Name: f.name, Content: content})
		candidates[i].containers = containers
		switch {
		case err == nil:
			given = append(given, kube.File{Name: f.name, Batch: filepath.Dir(f.name)})
			if len(containers)+len(unread) == 0 {
				candidates[i].kind = otherFile
			}
		case kube.MayStartPods(content):
			candidates[i].err = within(f.name, err)
		default:
			candidates[i].kind = otherFile
		}
	}
	return given
}
