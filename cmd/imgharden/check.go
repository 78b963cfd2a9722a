package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
)

type checkFlags struct {
	settings
	outputFlags
	fileFlags
	listFlags
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check TARGET... | check -- docker run ...",
		Short: "Say whether the agent can become root or change its policy, and find secrets",
		Long: `Check says whether the agent can become root or change its policy, and finds secrets.

A TARGET is an image, a Dockerfile, a compose file, a devcontainer.json, Kubernetes manifests or
container:NAME. A directory, written as . or with a slash, stands for all such files below it.
rootfs:DIR is a file system as it is, and rootfs:/ the system that imgharden runs in.
A run command after -- is parsed, never run.

An image is a name (the local engine's if it has one, else the registry's), a path, - for standard
input, or one of docker://REF, docker-daemon:REF, docker-archive:FILE, oci:DIR[:TAG], oci-archive:FILE.`,
		Example: `  imgharden check agent:latest
  imgharden check --deny web,override --report sarif=imgharden.sarif docker://example.com/agent:1
  imgharden check --skip-images .
  helm template ./chart | imgharden check -
  imgharden check --targets-from images.txt --shard 0/4
  imgharden check -- docker run --privileged agent:latest`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && len(f.lists) == 0 {
				return errors.New("there is nothing to check")
			}
			return nil
		},
		RunE: f.run,
	}
	f.addImageFlags(cmd)
	f.addGateFlags(cmd)
	f.add(cmd)
	f.addFileFlags(cmd)
	f.addListFlags(cmd)
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command, args []string) error {
	in, err := newInvocation(cmd, &f.settings)
	if err != nil {
		return err
	}
	names, command := splitAtDash(cmd, args)
	names, err = f.withListed(cmd, names, in.images.Limits)
	if err != nil {
		return err
	}
	outputs, err := f.parse(slices.Concat(names, f.lists, []string{in.settings.Path}))
	if err != nil {
		return err
	}

	run, own := in.newRun(), names
	if cmd.Flags().Changed("shard") {
		if command != nil {
			return fault.WithHint(errors.New("a run command is in no shard"), "check it without --shard")
		}
		part, err := parseShard(f.shard)
		if err != nil {
			return err
		}
		own = part.of(names)
		run.Notes, in.partial = append(run.Notes, part.note(len(own), len(names))), part.count > 1
	}
	// A pod's roles and policies count even if their files are in another shard.
	checker := f.checker(cmd, in, &run).Together(cmd.Context(), names)
	checker.Rehearse = slices.ContainsFunc(outputs, func(o output) bool { return o.format == report.Text || o.format == report.Markdown })
	checker.Lint.RepairFiles = slices.ContainsFunc(outputs, func(o output) bool { return o.format == report.SARIF })
	checker.Done = func(o targets.Outcome) {
		in.record(&run, o)
		if o.Err == nil && o.Source != nil {
			run.FixCommands[o.Results[0].Target] = f.fixCommand(o.Results[0].Target, o.Source.NeedsOutput())
			run.FixStops[o.Results[0].Target] = o.Stops
		}
		if o.RepairsInPlace {
			run.FixCommands[o.Name] = f.fixCommand(o.Name, false)
		}
	}
	for _, name := range own {
		checker.Check(cmd.Context(), name)
	}
	if command != nil {
		checker.CheckCommand(cmd.Context(), command)
	} else if checker.Rehearse {
		run.FileFix = f.rehearseFiles(cmd.Context(), checker, names, run)
	}
	return in.finish(cmd.Context(), outputs, run)
}

// fixCommand returns the command that repairs what this one found.
func (s *settings) fixCommand(first string, needsOutput bool) []string {
	command := []string{"imgharden", "fix", first}
	add := func(flag string, values ...string) { command = withFlag(command, flag, values...) }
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
