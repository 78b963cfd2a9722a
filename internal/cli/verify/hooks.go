package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/launch"
)

// hooksToRun returns the commands that follow the start of the container. A plain run has none, but to be
// thorough it gets those of the image's label, and any start the health check.
func (s *starter) hooksToRun() []launch.Hook {
	if s.facts.Launch == nil && !s.thorough {
		return nil
	}
	hooks := slices.DeleteFunc(slices.Clone(s.facts.Process.Hooks), func(h launch.Hook) bool {
		return h.Name == "pre_stop" || h.Name == "develop" || strings.Contains(h.Name, "health") && !s.thorough
	})
	if check := s.facts.Image.Config.Healthcheck; s.thorough && check != nil && len(check.Test) > 1 {
		hook := launch.Hook{Name: "the health check", Argv: check.Test[1:], AsContainerUser: true}
		if check.Test[0] == "CMD-SHELL" {
			hook.Argv = []string{"/bin/sh", "-c", strings.Join(hook.Argv, " ")}
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

// runHooks stops at the first that fails, as the tools do.
func (s *starter) runHooks(ctx context.Context, id string, seen *sighting) error {
	for _, hook := range s.hooksToRun() {
		bounded, cancel := context.WithTimeout(ctx, s.Timeout)
		output, status, err := s.Engine.Run(bounded, id, s.commandOf(hook))
		cancel()
		seen.output += output
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, context.DeadlineExceeded):
			seen.unfinished = hook.Name
			seen.pending = hook.Name + " had not ended"
			return nil
		case err != nil:
			seen.failure = &failure{step: hook.Name, how: "cannot be run", output: err.Error()}
			return nil
		case status != 0:
			seen.failure = &failure{step: hook.Name, how: fmt.Sprint("exits with ", status), output: output}
			return nil
		}
	}
	return nil
}

func (s *starter) commandOf(hook launch.Hook) engine.Command {
	process := s.facts.Process
	started := s.facts.Started()
	command := engine.Command{Argv: hook.Argv, User: hook.User, Dir: process.WorkDir}
	if hook.Argv == nil {
		command.Argv = []string{"/bin/sh", "-c", hook.Script}
	}
	if hook.AsContainerUser {
		return command
	}
	command.User = cmp.Or(hook.User, process.RemoteUser)
	command.Env = environment(started, true)
	if started.Workspace != nil {
		command.Dir = started.Workspace.Remote
	}
	return command
}
