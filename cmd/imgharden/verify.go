package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/verify"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

type verifyFlags struct {
	settings
	outputFlags
	startFlags
	unreachable []string
}

func newVerifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify IMAGE | verify container:NAME",
		Short: "Observe a running container, and hold the check against it",
		Long: `Verify checks a running container, and then tries as the agent's account what the check predicts.
The probes change nothing. An image is started in a throwaway container with no network.

Exit codes: 0 closed, 1 open or it does not start, 2 could not observe.`,
		Example: `  imgharden verify agent:latest-hardened
  imgharden verify container:agent --unreachable example.com`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("verify takes one image or container, not %d", len(args))
			}
			return nil
		},
		RunE: f.run,
	}
	f.addImageFlags(cmd)
	f.addGateFlags(cmd)
	f.add(cmd)
	f.addTimeoutFlag(cmd)
	cmd.Flags().StringSliceVar(&f.unreachable, "unreachable", nil, "try `HOST[:PORT]`, and fail if the agent can connect")
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	in, err := newInvocation(cmd, &f.settings)
	if err != nil {
		return err
	}
	outputs, err := f.parse([]string{args[0], in.settings.Path})
	if err != nil {
		return err
	}
	run := in.newRun()
	result, err := f.observe(cmd.Context(), in, args[0])
	in.progress.clear()
	if result.Agent != nil {
		run.Report.Targets = []lint.Result{result}
	}
	if err != nil {
		run.Failures = []report.Failure{failureOf(args[0], err)}
		_ = in.writeReports(outputs, run) // The first failure is the one to show.
		return fmt.Errorf("%s: %w", args[0], err)
	}
	if err := in.writeReports(outputs, run); err != nil {
		return err
	}
	if !run.Report.Passed() {
		return exitFindings
	}
	return nil
}

func (f *verifyFlags) observe(ctx context.Context, in *invocation, name string) (lint.Result, error) {
	var unreachable []verify.Address
	for _, text := range f.unreachable {
		address, err := verify.ParseAddress(text)
		if err != nil {
			return lint.Result{}, err
		}
		unreachable = append(unreachable, address)
	}
	verifier, err := f.connect(ctx, in)
	if err != nil {
		return lint.Result{}, err
	}
	defer verifier.Engine.Close()
	verifier.Unreachable = unreachable
	return verifier.Verify(ctx, name)
}

// startFlags are those of the commands that start an image.
type startFlags struct{ timeout time.Duration }

func (s *startFlags) addTimeoutFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&s.timeout, "timeout", verify.DefaultTimeout, "the longest `TIME` to wait for an image to start")
}

func (s *startFlags) connect(ctx context.Context, in *invocation) (verify.Verifier, error) {
	if s.timeout <= 0 {
		return verify.Verifier{}, fault.WithHint(errors.New("--timeout leaves no time to start"), "write it like --timeout 1m")
	}
	client, err := engine.Connect(ctx)
	if err != nil { // Its own hint offers ways to do without an engine.
		return verify.Verifier{}, fault.WithHint(errors.New(err.Error()), "start Docker or podman's socket, or set DOCKER_HOST")
	}
	return verify.Verifier{Engine: client, Rules: in.rules, Lint: in.lint, Images: in.images, Timeout: s.timeout}, nil
}

// verifyRepair starts what may be published, and withdraws it if it fails.
func (f *fixFlags) verifyRepair(ctx context.Context, in *invocation, result *rewrite.Result) error {
	if !f.verify || result.Image == nil && result.Index == nil {
		return nil
	}
	verifier, err := f.connect(ctx, in)
	if err != nil {
		return err
	}
	defer verifier.Engine.Close()
	if err := verifier.Repair(ctx, result); err != nil {
		return err
	}
	if !result.After.Passed() && !f.force {
		result.Image, result.Index = nil, nil
	}
	return nil
}
