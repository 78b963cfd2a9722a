package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/rewrite"
)

type dockerfileFlags struct{}

func (f *dockerfileFlags) add(*cobra.Command) {}

// isDockerfile reports whether an existing file is meant as a Dockerfile.
func isDockerfile(string) bool { return false }

func (c *checking) checkDockerfile(context.Context, string) error { return errors.ErrUnsupported }

// printDockerfile is the only output of fix --format dockerfile, so it also says on standard error why a run fails.
func (in *invocation) printDockerfile(context.Context, *rewrite.Result, rewrite.Options) error {
	return errors.ErrUnsupported
}
