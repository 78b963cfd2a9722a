package lint

import (
	"context"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/launch/run"
)

// launchHandle keeps the embedded field out of the API.
type launchHandle = inspect.LaunchHandle //nolint:unused // inspect.LaunchOf reaches it through a promoted method.

// A Launch is one way to start an image. A check reads the files that it mounts from this machine.
type Launch struct {
	launchHandle //nolint:unused // As above.
}

// ParseRunCommand reads the words of a run, create or compose command of docker, podman or nerdctl,
// and never runs it. Of the options, here and in the other readers, only Limits count.
func ParseRunCommand(ctx context.Context, words []string, options Options) ([]*Launch, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	return launchesOf(run.Read(ctx, words, settings.Limits))
}

// ReadCompose returns the services of a compose file and its override file, sorted by name.
func ReadCompose(ctx context.Context, path string, options Options) ([]*Launch, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	return launchesOf(compose.Read(ctx, path, settings.Limits))
}

// ReadDevContainer returns the container that a devcontainer.json starts.
func ReadDevContainer(ctx context.Context, path string, options Options) (*Launch, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	c, err := devcontainer.Read(ctx, path, settings.Limits)
	if err != nil {
		return nil, err
	}
	return launchOf(c), nil
}

func launchesOf(containers []*launch.Container, err error) ([]*Launch, error) {
	return convert(containers, launchOf), err
}

func launchOf(c *launch.Container) *Launch {
	l := &Launch{}
	inspect.SetLaunch(l, c)
	return l
}

// Name returns the name of the service or container, if it has one.
func (l *Launch) Name() string { return l.facts().Name }

// Image returns the name of the image. It is empty for a dev container that is built.
func (l *Launch) Image() string { return l.facts().Image.Value }

// facts returns nil for a Launch that no reader made.
func (l *Launch) facts() *launch.Container {
	if l == nil {
		return nil
	}
	return inspect.LaunchOf(l)
}
