package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/lint"
)

// fileFlags say how the user's own files are read, by check and by fix.
type fileFlags struct {
	build               lint.Build
	services, buildArgs []string
	skipImages          bool
}

func (f *fileFlags) addFileFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.services, "service", nil, "the `NAME` of a compose service or a pod's container that is an agent")
	cmd.Flags().BoolVar(&f.skipImages, "skip-images", false, "do not open the images that a file or command names")
	cmd.Flags().StringArrayVar(&f.buildArgs, "build-arg", nil, "a Dockerfile's argument, as `NAME=VALUE`")
	cmd.Flags().StringVar(&f.build.Target, "target", "", "the final `STAGE` of a Dockerfile (default: the last)")
	cmd.Flags().StringVar(&f.build.Context, "context", "", "the `DIR` that a Dockerfile copies from (default: its own)")
}

// fileArguments spells the flags again, for a command that is suggested.
func (f *fileFlags) fileArguments() (words []string) {
	if f.skipImages {
		words = append(words, "--skip-images")
	}
	words = withFlag(words, "--service", f.services...)
	words = withFlag(words, "--build-arg", f.buildArgs...)
	words = withFlag(words, "--target", f.build.Target)
	return withFlag(words, "--context", f.build.Context)
}

// withFlag adds a flag to a command once for each value that is not empty.
func withFlag(command []string, flag string, values ...string) []string {
	for _, value := range values {
		if value != "" {
			command = append(command, flag, value)
		}
	}
	return command
}

// checker returns a checker that adds its outcomes to the run.
func (f *fileFlags) checker(cmd *cobra.Command, in *invocation, run *report.Run) targets.Checker {
	if len(f.services) > 0 {
		in.settings.Services = f.services
	}
	if cmd.Flags().Changed("skip-images") {
		in.settings.SkipImages = f.skipImages
	}
	f.build.Args = parseBuildArgs(f.buildArgs)
	return targets.Checker{
		Rules: in.rules, Lint: in.lint, Images: in.images, Build: f.build,
		Services: in.settings.Services, SkipImages: in.settings.SkipImages,
		Done: func(o targets.Outcome) { in.record(run, o) },
	}
}

// record adds an outcome to the run, and prints a failure at once.
func (in *invocation) record(run *report.Run, o targets.Outcome) {
	in.progress.clear()
	run.Report.Targets = append(run.Report.Targets, o.Results...)
	run.Notes = append(run.Notes, o.Notes...)
	if o.Err != nil {
		failure := failureOf(o.Name, o.Err)
		run.Failures = append(run.Failures, failure)
		if !errors.Is(o.Err, context.Canceled) {
			printError(in.stderr, failure)
		}
	}
}

// finish writes the reports, and returns the exit status of a check.
func (in *invocation) finish(ctx context.Context, outputs []output, run report.Run) error {
	switch err := in.writeReports(outputs, run); {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case len(run.Failures) > 0:
		return exitUnfinished
	case !run.Report.Passed():
		return exitFindings
	}
	return nil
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
