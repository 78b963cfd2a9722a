package targets

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/directory"
	"github.com/imgharden/imgharden/internal/launch/inside"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
)

const rootfsPrefix = "rootfs:"

// IsRootFS reports whether an argument names a file system.
func IsRootFS(argument string) bool { return kindOf(argument) == rootFS }

// OpenRootFS lists the file system that an argument names, and returns it as a target that runs as user.
func OpenRootFS(ctx context.Context, argument, user string, o directory.Options) (*directory.Directory, lint.Target, error) {
	target := lint.Target{Name: argument, Origin: "file system"}
	top := strings.TrimPrefix(argument, rootfsPrefix)
	if top == "" { // As with a variable that is not set, which must not come to mean the working directory.
		return nil, target, fault.WithHint(errors.New("it names no directory"), "write rootfs:DIR, or rootfs:/ for this system")
	}
	dir, err := directory.Read(ctx, top, o)
	if err != nil {
		return nil, target, err
	}
	config := v1.Config{User: user}
	if dir.IsLive() {
		config.Env = sharedEnvironment(user == "" && os.Geteuid() != 0)
	}
	target.Image, err = dir.Image(config)
	return dir, target, err
}

// sharedEnvironment returns the variables of this process, which in a build step are the image's.
// Those of an account count only if it is the agent's.
func sharedEnvironment(asAgent bool) []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return secret.Mask(pair) != pair || !asAgent && slices.Contains([]string{"HOME", "USER", "LOGNAME", "SHELL", "PWD"}, name)
	})
}

func (c Checker) checkRootFS(ctx context.Context, name string) error {
	dir, target, err := OpenRootFS(ctx, name, c.Lint.User, directory.Options{Limits: c.Images.Limits})
	if err != nil {
		return err
	}
	files := target
	if dir.IsLive() {
		target.Launch = launchOf(inside.Here(dir.Mounts).Read(c.Lint.User == ""))
	}
	outcome := c.judge(ctx, target)
	outcome.RepairsInPlace = c.Rehearse && isRepairable(&lint.Report{FailOn: outcome.gate, Targets: outcome.Results})
	if outcome.RepairsInPlace && dir.IsLive() { // Fix sees the files, and not what runs.
		fails := func(f lint.Finding) bool { return f.Fails(outcome.gate) }
		outcome.RepairsInPlace = count([]Outcome{c.judge(ctx, files)}, fails) == count([]Outcome{outcome}, fails)
	}
	c.Done(outcome)
	return nil
}
