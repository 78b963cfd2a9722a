package main

import (
	"context"
	"errors"
)

// isLaunchFile reports whether an existing file is meant as a compose file or a devcontainer.json.
func isLaunchFile(string) bool { return false }

func (c *checking) checkLaunchFile(context.Context, string) error { return errors.ErrUnsupported }

func (c *checking) checkContainer(context.Context, string) error { return errors.ErrUnsupported }

func (c *checking) checkRunCommand(context.Context, []string) error { return errors.ErrUnsupported }
