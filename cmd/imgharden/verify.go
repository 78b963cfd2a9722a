package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/cli/verify"
	"github.com/imgharden/imgharden/internal/launch/run"
	"github.com/imgharden/imgharden/lint"
)

type verifyFlags struct {
	settings
	outputFlags
	startFlags
	services, unreachable []string
}

func newVerifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify IMAGE|FILE [-- COMMAND] | verify -- docker run ... | verify container:NAME",
		Short: "Start a container, and test what check predicts",
		Long: `Verify checks a running container, and then tries as the agent's account what the check predicts.
The probes change nothing. An image is started in a throwaway container, as a compose file,
a devcontainer.json or a run command says. It gets no network and no mount that these do not name.

Exit codes: 0 closed, 1 open or it does not start, 2 could not observe.`,
		Example: `  imgharden verify agent:latest-hardened
  imgharden verify agent:latest-hardened --launch .devcontainer/devcontainer.json
  imgharden verify agent:latest-hardened -- sleep infinity
  imgharden verify -- docker run --cap-add NET_ADMIN -e HOST_UID=1000 agent:latest-hardened
  imgharden verify container:agent --unreachable example.com`,
		Args: func(cmd *cobra.Command, args []string) error {
			names, words := splitAtDash(cmd, args)
			if len(names) > 1 || len(names) == 0 && !run.IsCommand(words) {
				return fmt.Errorf("verify takes one image or container, not %d", len(names))
			}
			return nil
		},
		RunE: f.run,
	}
	f.addImageFlags(cmd)
	f.addGateFlags(cmd)
	f.add(cmd)
	f.addStartFlags(cmd)
	cmd.Flags().StringSliceVar(&f.services, "service", nil, "the `NAME` of the compose service that is the agent")
	cmd.Flags().StringSliceVar(&f.unreachable, "unreachable", nil, "try `HOST[:PORT]`, and fail if the agent can connect")
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	in, err := newInvocation(cmd, &f.settings)
	if err != nil {
		return err
	}
	if len(f.services) > 0 {
		in.settings.Services = f.services
	}
	args = f.takeCommand(cmd, args)
	outputs, err := f.parse(slices.Concat(args, f.launchFiles, []string{in.settings.Path}))
	if err != nil {
		return err
	}
	name, l, err := f.target(cmd.Context(), in, args)
	if err != nil {
		return err
	}
	run := in.newRun()
	result, err := f.observe(cmd.Context(), in, name, l)
	in.progress.clear()
	if result.Agent != nil {
		run.Report.Targets = []lint.Result{result}
	}
	if err != nil {
		run.Failures = []report.Failure{failureOf(name, err)}
		_ = in.writeReports(outputs, run) // The first failure is the one to show.
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := in.writeReports(outputs, run); err != nil {
		return err
	}
	if !run.Report.Passed() {
		return exitFindings
	}
	return nil
}

// target returns the image or container to verify, and the launch that starts an image, if one was given.
func (f *verifyFlags) target(ctx context.Context, in *invocation, args []string) (name string, l *lint.Launch, err error) {
	files := f.launchFiles
	if len(args) > 0 && targets.IsLaunchFile(args[0]) {
		files = append(slices.Clone(files), args[0])
	} else if len(args) > 0 {
		name = args[0]
	}
	if _, exists := targets.ContainerName(name); exists && len(files)+len(f.runCommand)+len(f.command)+len(f.network) > 0 {
		return "", nil, fault.WithHint(errors.New("a container has its launch and its command already"), "leave those out, or name an image")
	}
	starts, err := in.launchReader().NamedStarts(ctx, name, files, f.runCommand)
	switch {
	case err != nil || len(starts.Launches) == 0:
		return name, nil, err
	case len(starts.Launches) > 1:
		return "", nil, fault.WithHint(fmt.Errorf("verify starts one container, not %d", len(starts.Launches)),
			"give one launch, and name a compose file's service with --service")
	}
	l = starts.Launches[0]
	if name == "" {
		name, err = targets.ImageOf(l)
	}
	return name, l, err
}

func (f *verifyFlags) observe(ctx context.Context, in *invocation, name string, l *lint.Launch) (lint.Result, error) {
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
	return verifier.Verify(ctx, name, l)
}
