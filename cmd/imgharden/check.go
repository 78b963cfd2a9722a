package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/lint"
)

type checkFlags struct {
	settings
	outputFlags
	dockerfileFlags
	services   []string
	skipImages bool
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
	f.outputFlags.add(cmd)
	cmd.Flags().StringSliceVar(&f.services, "service", nil, "the `NAME` of a compose service that is an agent")
	cmd.Flags().BoolVar(&f.skipImages, "skip-images", false, "do not open the images that a file or command names")
	f.dockerfileFlags.add(cmd)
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

	c := &checking{invocation: in, flags: f, run: in.newRun()}
	for _, name := range names {
		c.attempt(name, c.checkNamed(cmd.Context(), name))
	}
	if command != nil {
		c.attempt("the run command", c.checkRunCommand(cmd.Context(), command))
	}
	if err := cmp.Or(in.writeReports(outputs, c.run), cmd.Context().Err()); err != nil {
		return err
	}
	switch {
	case len(c.run.Failures) > 0:
		return exitUnfinished
	case !c.run.Report.Passed():
		return exitFindings
	}
	return nil
}

// checking collects the results of one check command.
type checking struct {
	*invocation
	flags *checkFlags
	run   report.Run
}

// attempt records that a target could not be finished, so that the others still get their turn.
func (c *checking) attempt(name string, err error) {
	if err == nil {
		return
	}
	failure := failureOf(name, err)
	c.run.Failures = append(c.run.Failures, failure)
	if !errors.Is(err, context.Canceled) {
		printError(c.stderr, failure)
	}
}

// judge checks a target without adding it to the report.
func (c *checking) judge(ctx context.Context, target lint.Target) ([]lint.Result, error) {
	defer c.progress.clear()
	checked, err := lint.Check(ctx, target, c.rules, c.lint)
	if err != nil {
		return nil, err
	}
	return checked.Targets, nil
}

func (c *checking) add(results ...lint.Result) {
	c.run.Report.Targets = append(c.run.Report.Targets, results...)
}

func (c *checking) checkImage(ctx context.Context, name string) error {
	target := lint.Target{Name: name}
	source, err := c.openImage(ctx, name, &target)
	if err != nil {
		return err
	}
	defer source.Close()
	results, err := c.judge(ctx, target)
	if err != nil {
		return err
	}
	c.add(results...)
	c.run.FixCommands[results[0].Target] = c.fixCommand(results[0].Target, source.NeedsOutput())
	return nil
}

// fixCommand returns the command that repairs what this one found.
func (c *checking) fixCommand(image string, needsOutput bool) []string {
	command, s := []string{"imgharden", "fix", image}, c.flags.settings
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
