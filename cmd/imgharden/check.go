package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/lint"
)

type checkFlags struct {
	settings
	outputFlags
	build               lint.Build
	services, buildArgs []string
	skipImages          bool
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check TARGET... | check -- docker run ...",
		Short: "Say whether the agent can become root or change its policy, and find secrets",
		Long: `Check says whether the agent can become root or change its policy, and finds secrets.

A TARGET is an image, a Dockerfile, a compose file, a devcontainer.json or container:NAME.
A run command after -- is parsed, never run.

An image is a name (the local engine's if it has one, else the registry's), a path, - for standard
input, or one of docker://REF, docker-daemon:REF, docker-archive:FILE, oci:DIR[:TAG], oci-archive:FILE.`,
		Example: `  imgharden check agent:latest
  imgharden check --deny web,mcp --report sarif=imgharden.sarif docker://example.com/agent:1
  imgharden check --skip-images compose.yaml Dockerfile
  imgharden check -- docker run --privileged agent:latest`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("there is nothing to check")
			}
			return nil
		},
		RunE: f.run,
	}
	f.addImageFlags(cmd)
	f.addGateFlags(cmd)
	f.add(cmd)
	cmd.Flags().StringSliceVar(&f.services, "service", nil, "the `NAME` of a compose service that is an agent")
	cmd.Flags().BoolVar(&f.skipImages, "skip-images", false, "do not open the images that a file or command names")
	cmd.Flags().StringArrayVar(&f.buildArgs, "build-arg", nil, "a Dockerfile's argument, as `NAME=VALUE`")
	cmd.Flags().StringVar(&f.build.Target, "target", "", "the final `STAGE` of a Dockerfile (default: the last)")
	cmd.Flags().StringVar(&f.build.Context, "context", "", "the `DIR` that a Dockerfile copies from (default: its own)")
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command, args []string) error {
	in, err := newInvocation(cmd, &f.settings)
	if err != nil {
		return err
	}
	if len(f.services) > 0 {
		in.settings.Services = f.services
	}
	if cmd.Flags().Changed("skip-images") {
		in.settings.SkipImages = f.skipImages
	}
	names, command := args, []string(nil)
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
		names, command = args[:dash], args[dash:]
	}
	outputs, err := f.parse(append(slices.Clone(names), in.settings.Path))
	if err != nil {
		return err
	}

	f.build.Args = parseBuildArgs(f.buildArgs)
	run := in.newRun()
	checker := targets.Checker{
		Rules: in.rules, Lint: in.lint, Images: in.images, Build: f.build,
		Services: in.settings.Services, SkipImages: in.settings.SkipImages, Rehearse: true,
		Done: func(o targets.Outcome) { f.record(in, &run, o) },
	}
	for _, name := range names {
		checker.Check(cmd.Context(), name)
	}
	if command != nil {
		checker.CheckCommand(cmd.Context(), command)
	}
	switch err := in.writeReports(outputs, run); {
	case err != nil:
		return err
	case cmd.Context().Err() != nil:
		return cmd.Context().Err()
	case len(run.Failures) > 0:
		return exitUnfinished
	case !run.Report.Passed():
		return exitFindings
	}
	return nil
}

// record adds an outcome to the run, and prints a failure at once.
func (f *checkFlags) record(in *invocation, run *report.Run, o targets.Outcome) {
	in.progress.clear()
	run.Report.Targets = append(run.Report.Targets, o.Results...)
	if o.Err != nil {
		failure := failureOf(o.Name, o.Err)
		run.Failures = append(run.Failures, failure)
		if !errors.Is(o.Err, context.Canceled) {
			printError(in.stderr, failure)
		}
	} else if o.Source != nil {
		run.FixCommands[o.Results[0].Target] = f.fixCommand(o.Results[0].Target, o.Source.NeedsOutput())
		run.FixStops[o.Results[0].Target] = o.Stops
	}
}

// fixCommand returns the command that repairs what this one found.
func (s *settings) fixCommand(image string, needsOutput bool) []string {
	command := []string{"imgharden", "fix", image}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				command = append(command, flag, value)
			}
		}
	}
	add("--user", s.user)
	add("--deny", strings.Join(s.deny, ","))
	add("--fail-on", s.failOn)
	add("--protect", s.protect...)
	add("--platform", s.platform)
	add("--config", s.config)
	add("--baseline", s.baseline)
	add("--limit", s.limits...)
	add("--ca-file", s.caFile)
	if s.insecure {
		command = append(command, "--insecure")
	}
	if needsOutput {
		add("--output", "oci:hardened")
	}
	return command
}

// parseBuildArgs takes an argument without a value from the environment, as docker build does.
func parseBuildArgs(pairs []string) map[string]string {
	args := map[string]string{}
	for _, pair := range pairs {
		name, value, given := strings.Cut(pair, "=")
		if !given {
			value, given = os.LookupEnv(name)
		}
		if given {
			args[name] = value
		}
	}
	return args
}
