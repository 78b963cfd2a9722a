package engine

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	moby "github.com/moby/moby/client"
)

// ThrowawayLabel marks the containers that [Client.Create] makes.
const ThrowawayLabel = "imgharden.throwaway"

// Create makes a container with a terminal, so that a shell in it stays. It has no network unless host names
// one, and it never pulls. An interrupt does not end the call, or the caller could not tell whether there is
// a container to remove.
func (c *Client) Create(ctx context.Context, config container.Config, host container.HostConfig) (id string, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	config.Tty = true
	config.OpenStdin = true
	config.Labels = map[string]string{ThrowawayLabel: "true"}
	host.NetworkMode = cmp.Or(host.NetworkMode, "none")
	created, err := c.api.ContainerCreate(ctx, moby.ContainerCreateOptions{Config: &config, HostConfig: &host})
	return created.ID, explain(err)
}

// Put writes one file in a container.
func (c *Client) Put(ctx context.Context, id string, header tar.Header, content string) error {
	var archive bytes.Buffer
	header.Name = strings.TrimPrefix(header.Name, "/")
	header.Size = int64(len(content))
	w := tar.NewWriter(&archive)
	if err := w.WriteHeader(&header); err != nil {
		return err
	}
	if _, err := io.WriteString(w, content); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	_, err := c.api.CopyToContainer(ctx, id, moby.CopyToContainerOptions{DestinationPath: "/", Content: &archive})
	return explain(err)
}

// Start starts a container. An error is the engine's own account of why it did not.
func (c *Client) Start(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	_, err := c.api.ContainerStart(ctx, id, moby.ContainerStartOptions{})
	return err
}

// Remove ends a container and deletes it with its anonymous volumes, even if ctx has ended.
func (c *Client) Remove(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	// Podman would first wait for it to stop. The call fails if it has.
	_, _ = c.api.ContainerKill(ctx, id, moby.ContainerKillOptions{Signal: "KILL"})
	_, err := c.api.ContainerRemove(ctx, id, moby.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	return explain(err)
}

// Untag removes a name, and the image if that was its last, even if ctx has ended.
func (c *Client) Untag(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	_, err := c.api.ImageRemove(ctx, name, moby.ImageRemoveOptions{})
	return explain(err)
}

// A State says whether a container runs, or how it ended.
type State struct {
	// Status is a word such as "running", "paused" or "exited".
	Status   string
	ExitCode int
}

// Runs reports whether a command can be run in the container.
func (s State) Runs() bool { return s.Status == "running" }

// State returns that of a container.
func (c *Client) State(ctx context.Context, id string) (State, error) {
	var record struct{ State State }
	raw, err := c.Container(ctx, id)
	if err == nil {
		err = json.Unmarshal(raw, &record)
	}
	return record.State, err
}

// Log returns the last that a container with a terminal printed, or nothing if that is not known.
func (c *Client) Log(ctx context.Context, id string) string {
	const maxLog = 1 << 20
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	log, err := c.api.ContainerLogs(ctx, id, moby.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "500"})
	if err != nil {
		return ""
	}
	defer log.Close()
	raw, _ := io.ReadAll(io.LimitReader(log, maxLog))
	return string(raw)
}

// A Command is one to run in a container.
type Command struct {
	// User is the container's own if it is empty. Env is laid over the container's.
	User      string
	Argv, Env []string
	// Dir is where it starts. The default is the root.
	Dir string
	// Done, if set, is shown the output so far, and ends the wait by returning true.
	// Until then, standard input stays open and empty.
	Done func(output string) bool
}

// Exec runs a command, and returns what it printed on both streams.
func (c *Client) Exec(ctx context.Context, id string, command Command) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	_, output, err := c.exec(ctx, id, command)
	return output, err
}

// Run is [Client.Exec] for a command whose exit status counts. Only ctx bounds the wait.
func (c *Client) Run(ctx context.Context, id string, command Command) (output string, status int, err error) {
	process, output, err := c.exec(ctx, id, command)
	// The stream may end before the engine knows the status, or before the command does.
	for err == nil {
		var state moby.ExecInspectResult
		state, err = c.api.ExecInspect(ctx, process, moby.ExecInspectOptions{})
		if err == nil && !state.Running {
			return output, state.ExitCode, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	return output, 0, err
}

func (c *Client) exec(ctx context.Context, id string, command Command) (process, text string, err error) {
	created, err := c.api.ExecCreate(ctx, id, moby.ExecCreateOptions{
		User: command.User, Cmd: command.Argv, Env: command.Env, WorkingDir: cmp.Or(command.Dir, "/"),
		AttachStdin: command.Done != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return "", "", explain(err)
	}
	stream, err := c.api.ExecAttach(ctx, created.ID, moby.ExecAttachOptions{})
	if err != nil {
		return "", "", explain(err)
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	output := &watchedOutput{done: command.Done}
	_, err = stdcopy.StdCopy(output, output, io.LimitReader(stream.Reader, maxAnswer))
	switch {
	case output.finished:
		return created.ID, output.text.String(), nil
	case ctx.Err() != nil:
		return created.ID, output.text.String(), fmt.Errorf("waiting for a command in the container: %w", ctx.Err())
	}
	return created.ID, output.text.String(), err
}

type watchedOutput struct {
	text     bytes.Buffer
	done     func(string) bool
	finished bool
}

func (w *watchedOutput) Write(p []byte) (int, error) {
	w.text.Write(p)
	w.finished = w.done != nil && w.done(w.text.String())
	if w.finished {
		return len(p), io.EOF
	}
	return len(p), nil
}
