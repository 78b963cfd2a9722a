// Package run reads the words of a docker, podman or nerdctl command into a launch.
//
// The command is never run. It is scanned as the engines scan it, with tables of their flags, since
// only a table tells a flag's value from the image's name. A flag that no table has, or whose effect is not
// modelled, makes the launch unknown. A compose command is handed on to package compose.
package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
)

const commandHint = "give the command as separate words, like: imgharden check -- docker run --rm IMAGE"

// Read reads the words of a run, create or compose command of docker, podman or nerdctl.
// Only a compose command gives more than one container.
func Read(ctx context.Context, words []string, limits limit.Set) ([]*launch.Container, error) {
	cl, words, err := findClient(words)
	if err != nil {
		return nil, fault.WithHint(err, commandHint)
	}
	args := make([]word, len(words))
	for i := range words {
		args[i].Value = words[i]
	}
	if strings.HasSuffix(cl.program, "-compose") {
		return cl.readCompose(ctx, nil, args, limits)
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
		return cl.readCompose(ctx, globals, args[1:], limits)
	case len(args) == 0 || args[0].Value != "run" && args[0].Value != "create":
		return nil, fault.WithHint(fmt.Errorf("this is not a %s run, create or compose command", cl.program), commandHint)
	}
	c, err := cl.readRun(globals, args[1:], limits)
	if err != nil {
		return nil, err
	}
	return []*launch.Container{c}, nil
}

// IsCommand reports whether words call docker, podman or nerdctl.
func IsCommand(words []string) bool {
	_, _, err := findClient(words)
	return err == nil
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

func (cl client) readCompose(ctx context.Context, globals []flag, args []word, limits limit.Set) ([]*launch.Container, error) {
	flags, rest, err := scanKnown(composeFlags, args)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 && !slices.Contains([]string{"up", "create", "start", "config"}, rest[0].Value) {
		return nil, fault.WithHint(errors.New("of the compose commands, only up, create, start and config are read"),
			"the others can change a service, so check the running container with container:NAME")
	}
	project := compose.Project{Env: cl.assigned, Caller: cl.account}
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
	services, err := project.Read(ctx, limits)
	for _, c := range services {
		noteUnmodelled(c, globals)
		applyScale(c, rest)
		c.SetEngine(cl.engine(globals))
	}
	return services, err
}

// applyScale reads --scale SERVICE=N, the one flag of "up" that changes what is judged.
func applyScale(c *launch.Container, args []word) {
	for _, arg := range args {
		count, ok := strings.CutPrefix(strings.TrimPrefix(arg.Value, "--scale="), c.Name+"=")
		if n, _ := strconv.Atoi(count); ok && n > 1 {
			c.Replicas = launch.Set(n, c.At.Near())
		}
	}
}
