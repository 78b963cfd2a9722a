package dockerfile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/dockerfile/machine"
	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A stage is one stage of a build while it is played, with those that it is built on.
type stage struct {
	*builder
	*machine.Machine
	config v1.Config
	vars   variables
	// userLine is that of the last USER, and labelLines holds that of each label.
	userLine   int
	labelLines map[string]int
	// startsAsRoot says that the base's user is known, or shows, to be root.
	startsAsRoot bool
	commandSet   bool
	volumes      []volume
	// played is told of each instruction, if it is set.
	played func(instructions.Command) error
}

// A volume is a directory that VOLUME names. Its line is 0 for the base.
type volume struct {
	dir  string
	line int
}

var errTooMuch = fault.WithHint(errors.New("the build does too much to be followed"), "build the image, and check that")

// playAll plays a stage and its ancestors.
func (s *stage) playAll(ctx context.Context, chain []instructions.Stage) error {
	for _, st := range chain {
		s.reset(st.Reset)
		commands, err := s.triggers(firstLineOf(st))
		if err != nil {
			return err
		}
		s.commandSet = false
		if !slices.ContainsFunc(s.config.Env, named("PATH")) {
			s.setenv("PATH", rootfs.DefaultPath)
		}
		for _, c := range append(commands, st.Commands...) {
			if err := s.play(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// triggers takes the ONBUILD instructions of the stage below, which count as written at a line.
func (s *stage) triggers(line int) (commands []instructions.Command, err error) {
	for _, trigger := range s.config.OnBuild {
		result, err := parser.Parse(strings.NewReader(trigger))
		if err != nil {
			return nil, invalid(line, fmt.Errorf("an ONBUILD of the base: %v", err)) //nolint:errorlint // its line is not the Dockerfile's
		}
		node := result.AST.Children[0]
		node.StartLine = line
		node.EndLine = line
		c, err := instructions.ParseCommand(node)
		if err != nil {
			return nil, invalid(line, err)
		}
		commands = append(commands, c)
	}
	s.config.OnBuild = nil
	return commands, nil
}

// reset does what FROM --reset asks.
func (s *stage) reset(keys []string) {
	c := &s.config
	for _, key := range keys {
		switch key {
		case command.Cmd:
			c.Cmd = nil
		case command.Entrypoint:
			c.Entrypoint = nil
		case command.Env:
			c.Env = nil
			s.vars = variables{}
		case command.Healthcheck:
			c.Healthcheck = nil
		case command.Label:
			c.Labels = map[string]string{}
		case command.Onbuild:
			c.OnBuild = nil
		case command.Shell:
			c.Shell = nil
		case command.User:
			c.User = ""
			s.userLine = 0
			s.startsAsRoot = true
		case command.Workdir:
			c.WorkingDir = ""
		}
	}
}

func (s *stage) play(ctx context.Context, c instructions.Command) error {
	s.Now = memfs.Origin{Line: lineOf(c)}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.apply(ctx, c); err != nil {
		if ctx.Err() != nil || fault.Hint(err) != "" {
			return err
		}
		return invalid(lineOf(c), err)
	}
	if s.Exhausted() {
		return fmt.Errorf("line %d: %w", lineOf(c), errTooMuch)
	}
	if s.played != nil {
		return s.played(c)
	}
	return nil
}

// apply leaves the instruction as it is, since several stages may be built on one.
func (s *stage) apply(ctx context.Context, c instructions.Command) (err error) {
	switch c := c.(type) {
	case *instructions.ArgCommand:
		for _, arg := range c.Args {
			s.vars[arg.Key], err = s.valueOf(arg, s.vars)
			if err != nil {
				return err
			}
		}
	case *instructions.EnvCommand:
		return s.setPairs(c.Env, c.Unset, s.setenv, s.unsetenv)
	case *instructions.LabelCommand:
		return s.setPairs(c.Labels, c.Unset, s.setLabel, func(name string) { delete(s.config.Labels, name) })
	case *instructions.UserCommand:
		s.userLine = lineOf(c)
		s.config.User, err = s.word(c.User)
	case *instructions.WorkdirCommand:
		return s.changeDir(c.Path)
	case *instructions.VolumeCommand:
		return s.addVolumes(c.Volumes)
	case *instructions.ShellCommand:
		s.config.Shell = c.Shell
	case *instructions.CmdCommand:
		s.config.Cmd = s.argv(c.ShellDependantCmdLine)
		s.commandSet = true
	case *instructions.EntrypointCommand:
		s.config.Entrypoint = s.argv(c.ShellDependantCmdLine)
		if !s.commandSet {
			s.config.Cmd = nil
		}
	case *instructions.HealthCheckCommand:
		s.config.Healthcheck = &v1.HealthConfig{
			Test: c.Health.Test, Interval: c.Health.Interval, Timeout: c.Health.Timeout,
			StartPeriod: c.Health.StartPeriod, Retries: c.Health.Retries,
		}
	case *instructions.OnbuildCommand:
		s.config.OnBuild = append(s.config.OnBuild, c.Expression)
	case *instructions.RunCommand:
		return s.run(ctx, c)
	case *instructions.CopyCommand:
		return s.copy(ctx, transfer{
			SourcesAndDest: c.SourcesAndDest, from: c.From, chown: c.Chown, chmod: c.Chmod,
			exclude: c.ExcludePatterns, parents: c.Parents,
		})
	case *instructions.AddCommand:
		return s.copy(ctx, transfer{
			SourcesAndDest: c.SourcesAndDest, chown: c.Chown, chmod: c.Chmod,
			exclude: c.ExcludePatterns, add: true,
		})
	}
	return err
}

func (s *stage) word(text string) (string, error) { return s.expand(text, s.vars) }

func (s *stage) abs(name string) string {
	return path.Join("/", rootfs.Join(s.config.WorkingDir, name))
}

// setPairs expands every pair before it sets one, as a builder does.
func (s *stage) setPairs(
	pairs instructions.KeyValuePairs, unsetting bool, set func(name, value string), unset func(name string),
) error {
	before := maps.Clone(s.vars)
	for _, pair := range pairs {
		name, err := s.expand(pair.Key, before)
		if err != nil {
			return err
		}
		switch value, err := s.expand(pair.Value, before); {
		case err != nil:
			return err
		case unsetting:
			unset(name)
		default:
			set(name, value)
		}
	}
	return nil
}

func named(name string) func(pair string) bool {
	return func(pair string) bool { return strings.HasPrefix(pair, name+"=") }
}

func (s *stage) unsetenv(name string) {
	s.config.Env = slices.DeleteFunc(s.config.Env, named(name))
	delete(s.vars, name)
}

func (s *stage) setenv(name, value string) {
	s.unsetenv(name)
	if name == "PATH" { // a directory that is not known must not pass for a relative one
		isUnknown := func(dir string) bool { return unknown.In(dir) && dir[0] != '/' }
		value = strings.Join(slices.DeleteFunc(strings.Split(value, ":"), isUnknown), ":")
	}
	s.config.Env = append(s.config.Env, name+"="+value)
	s.vars[name] = value
}

func (s *stage) setLabel(name, value string) {
	s.config.Labels[name] = value
	s.labelLines[name] = s.Now.Line
}

func (s *stage) addVolumes(words []string) error {
	for _, text := range words {
		dir, err := s.word(text)
		if err != nil {
			return err
		}
		s.volumes = append(s.volumes, volume{path.Join("/", dir), s.Now.Line})
	}
	return nil
}

func (s *stage) changeDir(text string) error {
	dir, err := s.word(text)
	if err != nil {
		return err
	}
	owner, _ := s.Identity(s.config.User)
	s.config.WorkingDir = s.abs(dir)
	s.MakeDir(s.config.WorkingDir, owner)
	return nil
}

// argv returns the arguments of a command in either form.
func (s *stage) argv(c instructions.ShellDependantCmdLine) []string {
	switch {
	case !c.PrependShell:
		return c.CmdLine
	case len(s.config.Shell) == 0:
		return []string{"/bin/sh", "-c", strings.Join(c.CmdLine, " ")}
	}
	return append(slices.Clone(s.config.Shell), strings.Join(c.CmdLine, " "))
}
