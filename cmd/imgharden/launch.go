package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
)

// The compose loader logs remarks on style, some with values in them.
func init() { logrus.SetOutput(io.Discard) }

func (c *checking) checkLaunchFile(ctx context.Context, name string) error {
	if compose, _ := launchKind(name); compose {
		services, err := lint.ReadCompose(ctx, name, c.lint)
		if err != nil {
			return withoutPrefix(err, name)
		}
		return c.checkServices(ctx, name, services)
	}
	l, err := lint.ReadDevContainer(ctx, name, c.lint)
	if err != nil {
		return withoutPrefix(err, name)
	}
	for _, service := range containerOf(l).Neighbours {
		service.Agent = service.LabelledAgent() || slices.Contains(c.settings.Services, service.Name)
	}
	agents := []*lint.Launch{l}
	for _, peer := range containerOf(l).Peers() {
		agents = append(agents, launchOf(peer))
	}
	c.checkAgents(ctx, name, agents)
	return nil
}

// withoutPrefix keeps an error from naming the file twice, once as the target.
func withoutPrefix(err error, name string) error {
	text := strings.TrimPrefix(err.Error(), name+": ")
	if rest, ok := strings.CutPrefix(text, name+":"); ok {
		text = "line " + rest
	}
	return fault.WithHint(errors.New(text), "%s", fault.Hint(err))
}

func containerOf(l *lint.Launch) *launch.Container { return inspect.LaunchOf(l).Container }

func launchOf(container *launch.Container) *lint.Launch {
	l := &lint.Launch{}
	inspect.LaunchOf(l).Container = container
	return l
}

func (c *checking) checkRunCommand(ctx context.Context, words []string) error {
	launches, err := lint.ParseRunCommand(ctx, words, c.lint)
	if err != nil {
		return err
	}
	if file := containerOf(launches[0]).At.Path; file != "" {
		return c.checkServices(ctx, file, launches)
	}
	// The command itself is not repeated, since it may hold a secret.
	return c.checkLaunch(ctx, "run "+launches[0].Image(), launches[0])
}

func (c *checking) checkContainer(ctx context.Context, name string) error {
	host := os.Getenv("DOCKER_HOST")
	container, err := launch.ReadLive(launch.Engine{
		Container: func(name string) ([]byte, error) { return transport.InspectContainer(ctx, name, c.images) },
		Network:   func(name string) ([]byte, error) { return transport.InspectNetwork(ctx, name, c.images) },
		Local:     host == "" || strings.HasPrefix(host, "unix:") || strings.HasPrefix(host, "npipe:"),
	}, name)
	if err != nil {
		return err
	}
	container.Gaps = append(container.Gaps, launch.Setting[string]{Value: "what was changed inside the container since it started is not seen"})
	return c.checkLaunch(ctx, "container:"+name, launchOf(container))
}

func (c *checking) checkLaunch(ctx context.Context, name string, l *lint.Launch) error {
	target, container := lint.Target{Name: name, Launch: l}, containerOf(l)
	options := c.lint
	if !c.settings.SkipImages {
		source, imageOptions, err := c.openImageOf(ctx, container, &target)
		if err != nil {
			return fault.WithHint(errors.New(err.Error()), "%s", strings.TrimPrefix(fault.Hint(err)+"; --skip-images judges the launch alone", "; "))
		}
		options = imageOptions
		if source != nil {
			defer source.Close()
		} else {
			container.Gaps = append(container.Gaps, launch.Setting[string]{
				At: container.At, Value: "the image is not built yet, so only the launch was judged; check its Dockerfile, and the image once it is built",
			})
		}
	}
	defer c.progress.clear()
	report, err := lint.Check(ctx, target, c.rules, options)
	if err != nil {
		return err
	}
	c.add(report.Targets...)
	return nil
}

// openImageOf opens the image that a container runs, and returns the options for its platform.
// The source is nil if the launch builds the image and the engine does not have it.
func (c *checking) openImageOf(ctx context.Context, container *launch.Container, target *lint.Target) (*transport.Source, lint.Options, error) {
	in := *c.invocation
	if container.Platform != "" && in.lint.Platform == nil {
		platform, err := oci.ParsePlatform(container.Platform)
		if err != nil {
			return nil, in.lint, err
		}
		in.lint.Platform, in.images.Platform = platform, platform
	}
	name := container.Image.Value
	if name == "-" {
		return nil, in.lint, errors.New(`"-" is not the name of an image`)
	}
	// A registry may have another image under the name of one that is built here.
	if _, err := os.Stat(name); container.Dockerfile != "" || container.ImageID != "" || err == nil && !transport.IsImage(name) {
		name = "docker-daemon:" + cmp.Or(container.ImageID, name)
	}
	source, err := in.openImage(ctx, name, target)
	if err != nil && container.Dockerfile != "" && ctx.Err() == nil {
		return nil, in.lint, nil
	}
	return source, in.lint, err
}
