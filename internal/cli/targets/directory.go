package targets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/base/worktree"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/launch/kit"
)

// A unit is one target, with the options that apply to it.
type unit struct {
	Checker
	name string
	kind kind
	// err is set for a file that may be a target, and cannot be read.
	err error
}

// unitsOf returns the targets that an argument stands for, and reports a directory that has none.
func (c Checker) unitsOf(ctx context.Context, name string) []unit {
	if kind := kindOf(name); kind != repositoryDir {
		return []unit{{Checker: c, name: name, kind: kind}}
	}
	units, err := c.find(ctx, name)
	if err == nil && len(units) == 0 {
		err = fault.WithHint(errors.New("the directory holds no Dockerfile, compose file, devcontainer.json or pod, and is no OCI layout"),
			"name a file that .gitignore hides by itself")
	}
	if err != nil {
		c.Done(Outcome{Name: name, Err: err})
	}
	return units
}

// A candidate is a file of a directory that looks like a target or a part of one.
type candidate struct {
	name       string
	kind       kind
	containers []*launch.Container
	err        error
}

func (c Checker) find(ctx context.Context, dir string) (units []unit, err error) {
	candidates, err := c.candidatesIn(ctx, dir)
	if err != nil {
		return nil, err
	}
	c.given = c.foundManifests(candidates)
	var services []string
	for _, f := range candidates {
		services = append(services, serviceNames(f.containers)...)
	}
	for _, wanted := range c.Services {
		if len(services) > 0 && !slices.Contains(services, wanted) {
			return nil, fault.WithHint(fmt.Errorf("no file has a service %q", wanted), "correct --service")
		}
	}
	c.repository = newRepository(candidates)
	var dockerfiles []unit // They come last, once it is known which were judged with a launch.
	for _, f := range candidates {
		switch {
		case f.kind == otherFile && f.err == nil, c.repository.isPart(f):
		case f.kind == dockerfile:
			dockerfiles = append(dockerfiles, c.unitFor(f))
		default:
			units = append(units, c.unitFor(f))
			c.repository.addLaunches(f)
		}
	}
	return append(units, dockerfiles...), nil
}

// candidatesIn returns the files that git takes, and those that they or COMPOSE_FILE name, whatever they are called.
func (c Checker) candidatesIn(ctx context.Context, dir string) (candidates []candidate, err error) {
	entries, err := worktree.Files(ctx, dir)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	add := func(name string, kind kind, err error) {
		if canonical := userfile.Canonical(name); !seen[canonical] {
			seen[canonical] = true
			candidates = append(candidates, candidate{name, kind, c.containersOf(ctx, name, kind), err})
		}
	}
	asked := map[string]bool{}
	for _, entry := range entries {
		if parent := filepath.Dir(entry.Name); !asked[parent] {
			asked[parent] = true
			if listed := compose.Listed(parent); len(listed) > 0 && exists(listed[0]) {
				add(listed[0], composeFile, nil)
			}
		}
		kind := otherFile
		if entry.Err == nil {
			kind, entry.Err = identify(entry.Name, c.Images.Limits)
		}
		if kind != otherFile || entry.Err != nil {
			add(entry.Name, kind, entry.Err)
		}
	}
	for _, f := range candidates {
		for _, container := range f.containers {
			if container.Dockerfile != "" && container.Build.Inline.Value == "" {
				add(userfile.FromHere(container.Dockerfile), dockerfile, nil)
			}
		}
	}
	return candidates, ctx.Err()
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// containersOf leaves a fault to the check of the file.
func (c Checker) containersOf(ctx context.Context, name string, kind kind) (containers []*launch.Container) {
	if kind == composeFile {
		containers, _ = c.readCompose(ctx, name)
	}
	if kind == kitFile {
		if container, err := kit.Read(name, c.drafts, c.Images.Limits); err == nil {
			containers = append(containers, container)
		}
	}
	if kind == devContainerFile {
		if container, err := devcontainer.ReadDrafts(ctx, name, c.drafts, c.Images.Limits); err == nil {
			containers = append([]*launch.Container{container}, container.Neighbours...)
		}
	}
	return containers
}

// unitFor gives a file those of the named services that it has.
func (c Checker) unitFor(f candidate) unit {
	names := serviceNames(f.containers)
	c.Services = slices.DeleteFunc(slices.Clone(c.Services), func(s string) bool { return !slices.Contains(names, s) })
	return unit{c, f.name, f.kind, f.err}
}
