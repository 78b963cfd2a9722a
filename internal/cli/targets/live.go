package targets

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/live"
)

// ContainerName returns the NAME of an argument of the form container:NAME.
func ContainerName(argument string) (name string, ok bool) {
	return strings.TrimPrefix(argument, livePrefix), kindOf(argument) == liveContainer
}

// IsImage reports whether an argument is taken for the name of an image.
func IsImage(argument string) bool { return kindOf(argument) == image }

func (c Checker) checkLive(ctx context.Context, name string) error {
	client, err := engine.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	container, err := ReadContainer(ctx, client, strings.TrimPrefix(name, livePrefix))
	if err == nil {
		c.Done(c.checkLaunch(ctx, name, container))
	}
	return err
}

// ReadContainer reads the launch of a container that exists. Its files are read when it is checked,
// so ctx and client must last until then.
func ReadContainer(ctx context.Context, client *engine.Client, name string) (*launch.Container, error) {
	identity := engine.Identify(ctx, engine.Choice{}, true)
	records := live.Engine{
		Container: func(name string) ([]byte, error) { return client.Container(ctx, name) },
		Network:   func(name string) ([]byte, error) { return client.Network(ctx, name) },
		Volume:    func(name string) ([]byte, error) { return client.Volume(ctx, name) },
		Info:      func() ([]byte, error) { return client.Info(ctx) },
		Local:     !identity.Remote,
		Files: live.Files{
			Changes: func(id string) ([]string, []string, error) { return client.Changes(ctx, id) },
			Export:  func(id string) (io.ReadCloser, error) { return client.Export(ctx, id) },
			Archive: func(id, path string) (io.ReadCloser, error) {
				archive, err := client.Archive(ctx, id, path)
				if errors.Is(err, engine.ErrNotFound) {
					err = fs.ErrNotExist
				}
				return archive, err
			},
		},
	}
	if identity.Podman {
		records.PodmanContainer = func(id string) ([]byte, error) { return client.PodmanContainer(ctx, id) }
	}
	return live.Read(records, name)
}
