package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/cli/verify"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/launch/run"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// startFlags say how an image is started, to verify and to fix.
type startFlags struct {
	timeout     time.Duration
	launchFiles []string
	network     string
	// What follows -- is either a run command, or a command for the container.
	runCommand, command []string
}

func (s *startFlags) addStartFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&s.launchFiles, "launch", nil, "the compose `FILE` or devcontainer.json that starts the image")
	cmd.Flags().StringVar(&s.network, "network", "", "start it on the engine's network of this `NAME`, such as bridge")
	cmd.Flags().DurationVar(&s.timeout, "timeout", verify.DefaultTimeout, "the longest `TIME` to wait for a step of start-up")
}

func splitAtDash(cmd *cobra.Command, args []string) (names, words []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// takeCommand returns the arguments before --, and keeps the rest.
func (s *startFlags) takeCommand(cmd *cobra.Command, args []string) []string {
	names, words := splitAtDash(cmd, args)
	if run.IsCommand(words) {
		s.runCommand = words
	} else {
		s.command = words
	}
	return names
}

func (in *invocation) launchReader() targets.Checker {
	return targets.Checker{Images: in.images, Services: in.settings.Services}
}

func (s *startFlags) connect(ctx context.Context, in *invocation) (verify.Verifier, error) {
	if s.timeout <= 0 {
		return verify.Verifier{}, fault.WithHint(errors.New("--timeout leaves no time to start"), "write it like --timeout 1m")
	}
	client, err := engine.Connect(ctx)
	if err != nil { // Its own hint offers ways to do without an engine.
		return verify.Verifier{}, fault.WithHint(errors.New(err.Error()), "start Docker or podman's socket, or set DOCKER_HOST")
	}
	return verify.Verifier{
		Engine: client, Rules: in.rules, Lint: in.lint, Images: in.images,
		Timeout: s.timeout, Command: s.command, Network: s.network,
	}, nil
}

// noLaunch is the value of --launch with which fix reads none.
const noLaunch = "none"

func (s *startFlags) namesLaunch() bool { return len(s.launchFiles) > 0 || s.runCommand != nil }

// startsOf returns the launches that the user named for an image, or else those of the working directory.
func (s *startFlags) startsOf(ctx context.Context, in *invocation, image string) (targets.Starts, error) {
	if !s.namesLaunch() {
		return in.launchReader().StartsHere(ctx, image), nil
	}
	files := slices.DeleteFunc(slices.Clone(s.launchFiles), func(file string) bool { return file == noLaunch })
	return in.launchReader().NamedStarts(ctx, image, files, s.runCommand)
}

// verifyRepair starts a result that has no known fault, and withdraws it if it fails. A launch that
// was only found is not started, since it may ask for any mount or privilege.
func (f *fixFlags) verifyRepair(ctx context.Context, in *invocation, result *rewrite.Result, starts targets.Starts) error {
	var named []*lint.Launch
	if f.namesLaunch() {
		named = starts.Launches
	}
	mayClear := result.After.Passed() && slices.ContainsFunc(append(slices.Clone(named), nil), result.Suspects)
	if !f.verify || result.Image == nil && result.Index == nil && !mayClear {
		return nil
	}
	verifier, err := f.connect(ctx, in)
	if err != nil {
		return err
	}
	defer verifier.Engine.Close()
	if err := verifier.Repair(ctx, result, named); err != nil {
		return err
	}
	if !result.After.Passed() && !f.force {
		result.Image = nil
		result.Index = nil
	}
	return nil
}

// flagsToClear returns the flags with which a real start could clear the breaks that are only suspected.
func (f *fixFlags) flagsToClear(result *rewrite.Result, starts targets.Starts) (flags []string) {
	if !result.After.Passed() || !slices.ContainsFunc(append(slices.Clone(starts.Launches), nil), result.Suspects) {
		return nil
	}
	if !f.verify {
		flags = []string{"--verify"}
	}
	if !f.namesLaunch() && slices.ContainsFunc(starts.Launches, result.Suspects) {
		flags = withFlag(flags, "--launch", slices.Compact(slices.Clone(starts.Files))...)
	}
	return flags
}
