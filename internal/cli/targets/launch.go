package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/launch/kit"
	"github.com/imgharden/imgharden/internal/launch/run"
	"github.com/imgharden/imgharden/lint"
)

// CheckCommand checks the words of a run or compose command. No name repeats them, as they may hold a secret.
func (c Checker) CheckCommand(ctx context.Context, words []string) {
	done := c.Done
	c.Done = func(o Outcome) { unit{Checker: c}.deliver(ctx, o, done) }
	containers, err := run.Read(ctx, words, c.Images.Limits)
	if err == nil {
		err = c.checkServices(ctx, cmp.Or(containers[0].At.Path, "run "+containers[0].Image.Value), containers)
	}
	if err != nil {
		c.Done(Outcome{Name: "the run command", Err: err})
	}
}

func (c Checker) readCompose(ctx context.Context, file string) ([]*launch.Container, error) {
	project := compose.ProjectOf(file)
	project.Drafts = c.drafts
	return project.Read(ctx, c.Images.Limits)
}

func (c Checker) checkCompose(ctx context.Context, file string) error {
	services, err := c.readCompose(ctx, file)
	base, _ := compose.DefaultFile(filepath.Dir(file))
	if errors.Is(err, compose.ErrNoService) && c.repository != nil && base == file {
		c.Done(Outcome{Name: file, Notes: []string{err.Error()}})
		return nil
	}
	if err != nil {
		return within(file, err)
	}
	return c.checkServices(ctx, file, services)
}

func (c Checker) checkDevContainer(ctx context.Context, file string) error {
	container, err := devcontainer.ReadDrafts(ctx, file, c.drafts, c.Images.Limits)
	if err != nil {
		return within(file, err)
	}
	c.findEngine(ctx, append([]*launch.Container{container}, container.Neighbours...))
	for _, service := range container.Neighbours {
		service.Agent = service.Agent || slices.Contains(c.Services, service.Name)
	}
	c.checkAgents(ctx, file, append([]*launch.Container{container}, launch.Agents(container.Neighbours)...))
	return nil
}

// mixinBase stands for the sandbox that a mixin is laid over, so that its hooks are judged.
const mixinBase = "FROM docker/sandbox-templates\nRUN useradd --create-home --uid 1000 agent\nUSER agent\n"

func (c Checker) checkKit(ctx context.Context, file string) error {
	container, err := kit.Read(file, c.drafts, c.Images.Limits)
	if err != nil {
		return within(file, err)
	}
	overTemplate := container
	name := file
	if container.Dockerfile != "" || container.Image.Value != "" {
		c.checkAgents(ctx, file, []*launch.Container{container})
		// The recipe of a mixin has none of the programs that its hooks may open.
		hasSystem := !container.Kit.Mixin && (container.Dockerfile != "" || !c.SkipImages)
		if hasSystem || len(container.Hooks) == 0 {
			return nil
		}
		overTemplate = &launch.Container{At: container.At, Hooks: container.Hooks, Env: container.Env, Engine: container.Engine}
		overTemplate.Build.Context = container.Build.Context
		overTemplate.Networks = container.Networks
		name += "#hooks"
	}
	c.SkipImages = true
	overTemplate.Dockerfile = file
	overTemplate.Build.Inline = launch.Set(mixinBase, launch.InFile(file, 0))
	c.Done(c.checkLaunch(ctx, name, overTemplate))
	return nil
}

// findEngine tells containers that start together which engine runs them, where the launch leaves that open.
func (c Checker) findEngine(ctx context.Context, containers []*launch.Container) {
	e := containers[0].Engine
	if e.Settled {
		return
	}
	choice := engine.Choice{Host: e.Host, Context: e.Context, ConfigDir: e.ConfigDir}
	// No call goes to another machine on the word of a command that is only being read.
	named := choice != engine.Choice{}
	identity := engine.Identify(ctx, choice, !named && !c.SkipImages)
	for _, container := range containers {
		container.SetEngine(launch.Engine{Podman: identity.Podman, Remote: identity.Remote, Settled: true})
		if named && !c.SkipImages {
			container.Doubts.Add(container.At.Location, "the image was not taken from the engine that the command names")
		}
	}
}

// within keeps an error from naming the file twice, once as the target.
func within(file string, err error) error {
	placed, ok := errors.AsType[*launch.Error](err)
	if !ok || placed.At.Path != file {
		return err
	}
	cause := placed.Err
	if placed.At.Line > 0 {
		cause = fmt.Errorf("line %d: %w", placed.At.Line, cause)
	}
	return fault.WithHint(cause, "%s", fault.Hint(err))
}

// checkServices checks the agents among containers that start together.
func (c Checker) checkServices(ctx context.Context, name string, services []*launch.Container) error {
	names := launch.Names(services)
	for _, wanted := range c.Services {
		// The services of a config file are no fault of a run command, which has none.
		if services[0].At.Path != "" && !slices.Contains(names, wanted) {
			return noSuchService(wanted, names)
		}
	}
	c.findEngine(ctx, services)
	c.chooseAgents(ctx, services)
	c.checkAgents(ctx, name, launch.Agents(services), c.choiceNotes(services)...)
	return nil
}

func noSuchService(wanted string, names []string) error {
	return fault.WithHint(fmt.Errorf("there is no service %q", wanted), "%s", suggest.Hint(wanted, names))
}

func (c Checker) chooseAgents(ctx context.Context, services []*launch.Container) {
	known := map[*launch.Container]lint.Answer{}
	if c.memo != nil {
		known = c.memo.holdsAgent
	}
	holdsAgent := func(s *launch.Container) lint.Answer {
		if _, ok := known[s]; !ok {
			known[s] = c.holdsAgent(ctx, s)
		}
		return known[s]
	}
	launch.ChooseAgents(services, c.Services, func(s *launch.Container) bool { return holdsAgent(s) != lint.No })
	if !c.Lint.RepairFiles {
		return
	}
	for _, s := range services {
		chosen := slices.ContainsFunc(c.Services, s.IsNamed) || s.Labels[launch.RoleLabel] == launch.RoleAgent
		s.AgentIsGuessed = s.Agent && !chosen && !isNamedAsAgent(s) && holdsAgent(s) != lint.Yes
	}
}

// choiceNotes name the containers that are not edited, and those that are not judged.
func (c Checker) choiceNotes(services []*launch.Container) (notes []string) {
	var guessed, others []string
	for _, s := range services {
		if !s.Agent {
			others = append(others, s.Name)
		} else if s.AgentIsGuessed && c.Lint.RepairFiles {
			guessed = append(guessed, s.Name)
		}
	}
	if len(guessed) > 0 {
		notes = append(notes, "not edited, unless --service names them as agents: "+strings.Join(guessed, ", "))
	}
	if len(others) > 0 {
		notes = append(notes, "not judged as agents, unless --service names them: "+strings.Join(others, ", "))
	}
	return notes
}

// checkAgents adds the notes to the first result.
func (c Checker) checkAgents(ctx context.Context, file string, agents []*launch.Container, notes ...string) {
	for _, agent := range agents {
		name := file
		if len(agent.Neighbours) > 0 {
			name += "#" + agent.Name
		}
		outcome := c.checkLaunch(ctx, name, agent)
		if c.Lint.RepairFiles {
			outcome.container = agent
		}
		if outcome.Err == nil {
			outcome.Results[0].Notes = append(outcome.Results[0].Notes, notes...)
			notes = nil
		}
		c.Done(outcome)
	}
}

func launchOf(c *launch.Container) *lint.Launch {
	l := &lint.Launch{}
	inspect.SetLaunch(l, c)
	return l
}

// holdsAgent does not know after a fault, which the check of that service then reports.
func (c Checker) holdsAgent(ctx context.Context, service *launch.Container) lint.Answer {
	if c.SkipImages {
		return lint.Unknown
	}
	var target lint.Target
	release, err := c.openImageOf(ctx, service, &target)
	if err != nil {
		return lint.Unknown
	}
	defer release()
	// Any image has this account, and a database's need not have the agent's.
	c.Lint.User = "0"
	c.Rules = nil
	switch outcome := c.judge(ctx, target); {
	case outcome.Err != nil:
		return lint.Unknown
	case slices.ContainsFunc(outcome.Results, func(r lint.Result) bool { return len(r.CodingAgents) > 0 }):
		return lint.Yes
	}
	return lint.No
}

func (c Checker) checkLaunch(ctx context.Context, name string, container *launch.Container) Outcome {
	target := lint.Target{Name: name, Launch: launchOf(container)}
	unbuilt := func() Outcome {
		if outcome, ok := c.checkWithDockerfile(ctx, target, container); ok {
			return outcome
		}
		return c.judge(ctx, target)
	}
	// In a directory the files are judged, and not an image that was built from them at some time.
	if c.SkipImages || container.Dockerfile != "" && (c.repository != nil || container.Image.Value == "") {
		return unbuilt()
	}
	release, err := c.openImageOf(ctx, container, &target)
	switch {
	case err == nil:
		defer release()
	case errors.Is(err, errNotBuilt):
		container.Doubts.Add(container.At.Location, "the image is not built yet; check again once it is")
		return unbuilt()
	default:
		return Outcome{Name: name, Err: offerToSkip(err, "launch")}
	}
	return c.judge(ctx, target)
}

var errNotBuilt = errors.New("the launch builds its image, and the engine does not have it")

// openImageOf opens the image that a container runs, and sets c to its platform.
func (c *Checker) openImageOf(ctx context.Context, container *launch.Container, target *lint.Target) (func(), error) {
	if err := c.takePlatformOf(container); err != nil {
		return nil, err
	}
	name := container.Image.Value
	built := container.Dockerfile != ""
	if name == "-" {
		return nil, errors.New(`"-" is not the name of an image`)
	}
	// A registry may have another image under the name of one that is built here.
	if _, err := os.Stat(name); built || container.ImageID != "" || err == nil && !transport.IsImage(name) {
		name = "docker-daemon:" + cmp.Or(container.ImageID, name)
	}
	release, err := c.open(ctx, name, target)
	if err != nil && built && ctx.Err() == nil {
		return nil, errNotBuilt
	}
	return release, err
}

func (c *Checker) takePlatformOf(container *launch.Container) (err error) {
	if container.Platform != "" && c.Lint.Platform == nil {
		c.Lint.Platform, err = oci.ParsePlatform(container.Platform)
		c.Images.Platform = c.Lint.Platform
	}
	return err
}
