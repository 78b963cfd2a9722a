package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	moby "github.com/moby/moby/client"
)

// ThrowawayLabel marks the containers that [Client.Create] makes.
const ThrowawayLabel = "imgharden.throwaway"

// Create makes a container with no network, and a terminal so that a shell in it stays. It never pulls.
// A nil command leaves the image's own. An interrupt does not end the call, or the caller could not
// tell whether there is a container to remove.
func (c *Client) Create(ctx context.Context, image string, command []string) (id string, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	created, err := c.api.ContainerCreate(ctx, moby.ContainerCreateOptions{
		Config: &container.Config{
			Image: image, Cmd: command, Tty: true, OpenStdin: true, Labels: map[string]string{ThrowawayLabel: "true"},
		},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	})
	return created.ID, explain(err)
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

// LastLine returns the last that a container with a terminal printed, or nothing if that is not known.
func (c *Client) LastLine(ctx context.Context, id string) string {
	const maxLog = 64 << 10
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	log, err := c.api.ContainerLogs(ctx, id, moby.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "5"})
	if err != nil {
		return ""
	}
	defer log.Close()
	raw, _ := io.ReadAll(io.LimitReader(log, maxLog))
	text := strings.TrimSpace(string(raw))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// A Command is one to run in a container.
type Command struct {
	// User is the container's own if it is empty. Env is laid over the container's.
	User      string
	Argv, Env []string
	// Done, if set, is shown the output so far, and ends the wait by returning true.
	// Until then, standard input stays open and empty.
	Done func(output string) bool
}

// Exec runs a command, and returns what it printed on both streams.
func (c *Client) Exec(ctx context.Context, id string, command Command) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	created, err := c.api.ExecCreate(ctx, id, moby.ExecCreateOptions{
		User: command.User, Cmd: command.Argv, Env: command.Env, WorkingDir: "/",
		AttachStdin: command.Done != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return "", explain(err)
	}
	stream, err := c.api.ExecAttach(ctx, created.ID, moby.ExecAttachOptions{})
	if err != nil {
		return "", explain(err)
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	output := &watchedOutput{done: command.Done}
	_, err = stdcopy.StdCopy(output, output, io.LimitReader(stream.Reader, maxAnswer))
	switch {
	case output.finished:
		return output.text.String(), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("waiting for a command in the container: %w", ctx.Err())
	}
	return output.text.String(), err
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
