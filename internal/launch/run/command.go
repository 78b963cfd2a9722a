// Package run reads the words of a docker, podman or nerdctl command into a launch.
//
// The command is never run. It is scanned as the engines scan it, with tables of their flags, since
// only a table tells a flag's value from the image's name. A flag that no table has makes the launch
// unknown. A compose command is handed on to package compose.
package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

const commandHint = "give the command as separate words, like: imgharden check -- docker run --rm IMAGE"

// Read reads the words of a run, create or compose command of docker, podman or nerdctl.
// Only a compose command gives more than one container.
func Read(ctx context.Context, words []string, limits limit.Set) ([]*launch.Container, error) {
	engine, words, err := findEngine(words)
	if err != nil {
		return nil, fault.WithHint(err, commandHint)
	}
	args := make([]word, len(words))
	for i := range words {
		args[i].Value = words[i]
	}
	if strings.HasSuffix(engine, "-compose") {
		return readComposeCommand(ctx, args, limits)
	}
	globals, args, err := scanKnown(globalFlags, args)
	if err != nil {
		return nil, err
	}
	if len(args) > 0 && args[0].Value == "container" {
		args = args[1:]
	}
	switch {
	case len(args) > 0 && args[0].Value == "compose":
		return readComposeCommand(ctx, args[1:], limits)
	case len(args) == 0 || args[0].Value != "run" && args[0].Value != "create":
		return nil, fault.WithHint(fmt.Errorf("this is not a %s run, create or compose command", engine), commandHint)
	}
	c, err := readRun(args[1:], limits)
	if err != nil {
		return nil, err
	}
	c.Agent, c.Ambient, c.Remote = true, strings.HasPrefix(engine, "podman"), slices.ContainsFunc(globals, isRemote)
	c.LookAtHost(".", limits)
	return []*launch.Container{c}, nil
}

// isRemote reports whether a global flag points at an engine on another machine.
func isRemote(f flag) bool {
	return slices.Contains([]string{"host", "url"}, f.name) && !strings.HasPrefix(f.value, "unix://") && !path.IsAbs(f.value)
}

var engines = []string{"docker", "podman", "podman-remote", "nerdctl", "docker-compose", "podman-compose"}

// findEngine skips assignments and wrappers such as sudo, and returns the engine and its arguments.
func findEngine(words []string) (engine string, args []string, err error) {
	_, words = argv.Strings.Assignments(words)
	if len(words) == 0 {
		return "", nil, errors.New("the command names no engine")
	}
	program := strings.TrimSuffix(path.Base(strings.ReplaceAll(words[0], `\`, "/")), ".exe")
	if slices.Contains(engines, program) {
		return program, words[1:], nil
	}
	// In another directory the paths would mean other files, and xargs adds words that are not known.
	if wrapped, ok := argv.Strings.Unwrap(program, words[1:]); ok && wrapped.Dir == nil && program != "xargs" {
		return findEngine(wrapped.Command)
	}
	return "", nil, errors.New("the command does not start with docker, podman or nerdctl")
}

// scanKnown scans flags, all of which must be in the table.
func scanKnown(table flagTable, args []word) (flags []flag, rest []word, err error) {
	flags, rest, err = table.scan(args)
	if i := slices.IndexFunc(flags, func(f flag) bool { return f.unknown }); i >= 0 {
		return nil, nil, unknownFlag(table, flags[i], "leave it out to judge the rest")
	}
	return flags, rest, err
}

func unknownFlag(table flagTable, f flag, hint string) error {
	name, long := strings.CutPrefix(f.name, "--")
	if best, ok := suggest.Closest(name, slices.Sorted(maps.Keys(table.takesValue))); ok && long {
		hint = fmt.Sprintf("did you mean --%s? If not, %s", best, hint)
	}
	return fault.WithHint(fmt.Errorf("the flag %s is not known", f.name), "%s", hint)
}

func readComposeCommand(ctx context.Context, args []word, limits limit.Set) ([]*launch.Container, error) {
	flags, rest, err := scanKnown(composeFlags, args)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 && !slices.Contains([]string{"up", "create", "start", "config"}, rest[0].Value) {
		return nil, fault.WithHint(errors.New("of the compose commands, only up, create, start and config are read"),
			"the others can change a service, so check the running container with container:NAME")
	}
	var project compose.Project
	for _, f := range flags {
		switch f.name {
		case "file":
			project.Files = append(project.Files, f.value)
		case "env-file":
			project.EnvFiles = append(project.EnvFiles, f.value)
		case "project-directory":
			project.Dir = f.value
		}
	}
	return project.Read(ctx, limits)
}
