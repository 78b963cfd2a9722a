// Package runner starts the plan of a sandbox in the user's engine, and moves commits between a
// checkout and its agents' workspaces.
//
// It decides no setting: those are package sandbox's. It drives the engine through its own command,
// which so handles the terminal, contexts and logins. Nothing of this machine is mounted. Files go in
// as archives and commits by git's protocol, so the engine may be anywhere.
package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/sandbox"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/launch"
)

// An Engine is the docker or podman command.
type Engine struct {
	program string
	// Podman is set for podman's engine, which docker's command can drive too.
	Podman bool
}

// FindEngine returns the command for the engine from which images are read.
func FindEngine(ctx context.Context) (*Engine, error) {
	isPodman := engine.Identify(ctx, engine.Choice{}, true).Podman
	programs := []string{"docker", "podman"}
	if isPodman && os.Getenv("DOCKER_HOST") == "" {
		slices.Reverse(programs)
	}
	for _, name := range programs {
		if _, err := exec.LookPath(name); err == nil {
			return &Engine{program: name, Podman: isPodman || name == "podman"}, nil
		}
	}
	return nil, fault.WithHint(errors.New("neither docker nor podman is on the PATH"), "install one of them")
}

// do runs one command of the engine's, and returns what it printed. An error holds the engine's own words.
func (e *Engine) do(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, e.program, args...)
	cmd.Stdin = stdin
	detach(cmd) // An interrupt must not cut the clean-up short.
	return output(cmd, e.program+" "+args[0])
}

func output(cmd *exec.Cmd, what string) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %s", what, cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), err.Error()))
	}
	return string(stdout), err
}

// list returns the words that a command prints.
func (e *Engine) list(ctx context.Context, args ...string) ([]string, error) {
	text, err := e.do(ctx, nil, args...)
	return strings.Fields(text), err
}

func (e *Engine) has(ctx context.Context, kind, name string) bool {
	_, err := e.do(ctx, nil, kind, "inspect", name)
	return err == nil
}

// create makes a container under a name, from an image that the engine has.
func (e *Engine) create(ctx context.Context, name string, c *launch.Container, flags ...string) error {
	_, err := e.do(ctx, nil, slices.Concat([]string{"create", "--pull=never", "--name", name}, flags,
		sandbox.Arguments(c, e.Podman))...)
	return err
}

// oneOff returns the arguments that run a container, and keep neither it nor what it prints.
func (e *Engine) oneOff(c *launch.Container) []string {
	return slices.Concat([]string{"run", "--rm", "--pull=never", "--log-driver=none"}, sandbox.Arguments(c, e.Podman))
}

// Volumes returns those that belong to a checkout.
func (e *Engine) Volumes(ctx context.Context, checkout Checkout) ([]sandbox.Volume, error) {
	var names []string
	for _, filter := range []string{"name=imgharden-", "label=" + sandbox.CheckoutLabel} {
		found, err := e.list(ctx, "volume", "ls", "--quiet", "--filter", filter)
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	if len(names) == 0 {
		return nil, nil
	}
	// One may be gone by now. That fails the command, which still prints the rest.
	text, err := e.do(ctx, nil, append([]string{"volume", "inspect"},
		slices.Compact(slices.Sorted(slices.Values(names)))...)...)
	var records []struct {
		Name   string
		Labels map[string]string
	}
	if invalid := json.Unmarshal([]byte(text), &records); invalid != nil {
		return nil, errors.Join(err, invalid)
	}
	all := map[string]map[string]string{}
	for _, r := range records {
		all[r.Name] = r.Labels
	}
	return sandbox.Recognise(checkout.Dir, checkout.holds, all), nil
}

// Mounted lists the source of each mount of each container.
func (e *Engine) Mounted(ctx context.Context) ([]string, error) {
	ids, err := e.list(ctx, "ps", "--all", "--quiet")
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	const format = `{{range .Mounts}}{{println .Source}}{{end}}`
	text, _ := e.do(ctx, nil, append([]string{"container", "inspect", "--format", format}, ids...)...) // One may be gone by now.
	return strings.Split(text, "\n"), ctx.Err()
}

// users lists the containers that mount one of the volumes. Only with all set does it take in those that have stopped.
func (e *Engine) users(ctx context.Context, volumes []sandbox.Volume, all bool) ([]string, error) {
	if len(volumes) == 0 {
		return nil, nil
	}
	args := []string{"ps", "--format", "{{.Names}}", fmt.Sprint("--all=", all)}
	for _, v := range volumes {
		args = append(args, "--filter", "volume="+v.Name)
	}
	return e.list(ctx, args...)
}
