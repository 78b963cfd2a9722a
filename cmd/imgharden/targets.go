package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/transport"
)

// checkNamed tells the kinds of target apart, and checks one.
func (c *checking) checkNamed(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := os.Stat(name)
	container, isContainer := strings.CutPrefix(name, "container:")
	switch {
	case err != nil && isContainer:
		return c.checkContainer(ctx, container)
	case err != nil, name == "-", !info.Mode().IsRegular(), transport.IsImage(name):
		return c.checkImage(ctx, name)
	case isDockerfile(name):
		return c.checkDockerfile(ctx, name)
	case isLaunchFile(name):
		return c.checkLaunchFile(ctx, name)
	}
	return fault.WithHint(errors.New("the file is no image, Dockerfile, compose file or devcontainer.json"),
		"for an image, give an archive from docker save, an OCI layout or its tar")
}
