package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/repair"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/launch/kit"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

const dockerfileFormat = "dockerfile"

type fixFlags struct {
	settings
	outputFlags
	startFlags
	fileFlags
	output        string
	remove        []string
	dryRun, force bool
	verify, write bool
	isSandbox     bool
}

func newFixCommand() *cobra.Command {
	var f fixFlags
	cmd := &cobra.Command{
		Use:   "fix IMAGE... | fix FILE|DIR... | fix rootfs:DIR",
		Short: "Write a hardened image, or repair the files that build and start one",
		Long: `Fix repairs what check would fail on, checks the result again, and only then writes it.
Privileges are repaired in one appended layer, and a secret is removed from the layer that holds it.
The source is never changed.

Without --output, the result is tagged NAME:TAG-hardened in the local engine. Only docker:// pushes.

Fix keeps what start-up needs. That includes the commands of the launch files in this directory that
start the image, or of those that --launch names, or of a run command after --.

For a Dockerfile, a compose file, a devcontainer.json, Kubernetes manifests or a directory of them,
fix prints a diff. --write applies it. For rootfs:DIR it shows the repairs, and --write makes them in place.`,
		Example: `  imgharden fix agent:latest --dry-run
  imgharden fix agent:latest --deny web,override
  imgharden fix oci:agent --user agent --output docker://example.com/agent:hardened
  imgharden fix agent:latest --launch .devcontainer/devcontainer.json --verify
  imgharden fix agent:latest --format dockerfile
  imgharden fix --write .`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("there is nothing to repair")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "`DEST` to write to: a name in the local engine, docker://REF, oci:DIR[:TAG], oci-archive:FILE or docker-archive:FILE")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the plan only, and exit as the real run would")
	flags.BoolVar(&f.force, "force", false, "write although start-up would break or findings remain")
	flags.BoolVar(&f.verify, "verify", false, "start the result, and write it only if it passes verify")
	f.addStartFlags(cmd)
	flags.StringArrayVar(&f.remove, "remove", nil, "drop `PATH` from every layer")
	flags.BoolVar(&f.write, "write", false, "change the files, and print no diff")
	flags.BoolVar(&f.isSandbox, machineFlag, false, "let --write change rootfs:/ outside a container or a build step")
	f.addFileFlags(cmd)
	f.addPolicyFlag(cmd, "install")
	f.addImageFlags(cmd)
	f.addGateFlags(cmd)
	f.add(cmd, dockerfileFormat)
	return cmd
}

func (f *fixFlags) run(cmd *cobra.Command, args []string) error {
	in, err := newInvocation(cmd, &f.settings)
	if err != nil {
		return err
	}
	if cmd.ArgsLenAtDash() != 0 { // Before any name, -- only ends the flags.
		args = f.takeCommand(cmd, args)
	}
	if len(f.services) > 0 {
		in.settings.Services = f.services
	}
	asDockerfile := f.format == dockerfileFormat
	switch {
	case slices.ContainsFunc(args, targets.IsRootFS):
		return f.fixRootFS(cmd, in, args)
	case f.command != nil && !f.verify:
		return fault.WithHint(errors.New("what follows -- is no run command, and nothing is started"), "add --verify, or leave it out")
	case slices.ContainsFunc(args, targets.IsFiles):
		return f.fixFiles(cmd, in, args)
	case f.write:
		return fault.WithHint(fmt.Errorf("--write is for files, and %s is an image or does not exist", args[0]),
			"correct the path, or for an image leave --write out and name the result with --output")
	case len(args) > 1 && (f.output != "" || asDockerfile):
		return fault.WithHint(errors.New("--output and --format dockerfile are for one image"), "run fix once for each")
	}
	if asDockerfile {
		if f.output != "" {
			return fault.WithHint(errors.New("--format dockerfile writes no image"), "leave out --output, or choose another format")
		}
		f.format = ""
		f.dryRun = true
	}
	outputs, err := f.parse(slices.Concat(args, f.launchFiles, slices.Collect(maps.Values(in.settings.Policies)), []string{f.output, in.settings.Path}))
	if err != nil {
		return err
	}

	return f.fixImages(cmd.Context(), in, args, outputs, asDockerfile)
}

// fixImages goes on after an image that fails, and writes one report of all.
func (f *fixFlags) fixImages(ctx context.Context, in *invocation, names []string, outputs []output, asDockerfile bool) error {
	var runs []report.Run
	for _, name := range names {
		run := in.newRun()
		if err := f.fix(ctx, in, name, &run, asDockerfile); err != nil {
			run = in.newRun()
			in.record(&run, targets.Outcome{Name: name, Err: err})
		}
		runs = append(runs, run)
		if ctx.Err() != nil {
			break
		}
	}
	run := report.Joined(runs)
	err := in.finish(ctx, outputs, run)
	if err == nil && run.Fix.BreaksStartUp() && !f.force {
		return exitFindings
	}
	return err
}

func (f *fixFlags) fix(ctx context.Context, in *invocation, name string, run *report.Run, asDockerfile bool) error {
	defer in.progress.clear()
	options := rewrite.Options{Options: in.lint, Remove: slices.Concat(in.settings.Remove, f.remove), Force: f.force}
	var err error
	options.Policies, err = in.readPolicies()
	if err != nil {
		return err
	}
	starts, err := f.startsOf(ctx, in, name)
	if err != nil {
		return err
	}
	options.Launches = starts.Launches
	target := lint.Target{Name: name}
	source, err := targets.Open(ctx, name, in.images, &target)
	if err != nil {
		return err
	}
	defer source.Close()

	// A plan needs no place to go, but one that is named must be as good as for the real run.
	var destination *transport.Destination
	if f.output != "" || !f.dryRun {
		destination, err = transport.ParseDestination(f.output, source, in.images)
		if err != nil {
			return err
		}
		only, err := destination.Platform(ctx)
		if err != nil {
			return err
		}
		if only != nil && target.Index != nil {
			options.Platform = only
			run.Notes = append(run.Notes, fmt.Sprintf("%s takes one platform, so only %s is repaired", destination, only))
		}
	}
	if !f.dryRun {
		stop, err := destination.CopyWhileScanning(layer.StoreOf(in.lint.Cache))
		if err != nil {
			return err
		}
		defer stop()
	}

	result, err := rewrite.Harden(ctx, target, in.rules, options)
	if err != nil {
		return err
	}
	defer result.Close()
	if err := f.verifyRepair(ctx, in, result, starts); err != nil {
		return err
	}
	in.progress.clear()
	run.Report = result.After
	run.Fix = &report.Fix{Result: result, DryRun: f.dryRun, FlagsToClear: f.flagsToClear(result, starts)}
	if slices.ContainsFunc(result.Plans, func(p rewrite.Plan) bool { return len(p.Changes) > 0 }) {
		run.Notes = append(run.Notes, starts.Notes...)
	}
	if destination != nil {
		run.Fix.Output = destination.String()
	}
	if asDockerfile {
		return in.printDockerfile(ctx, result, options)
	}
	if f.dryRun {
		return nil
	}
	return publish(ctx, destination, run)
}

// publish writes the result, unless it may not be published.
func publish(ctx context.Context, destination *transport.Destination, run *report.Run) error {
	var artifact oci.Artifact
	switch result := run.Fix.Result; {
	case result.Image != nil:
		artifact = result.Image
	case result.Index != nil:
		artifact = result.Index
	default:
		return nil
	}
	written, err := destination.Write(ctx, artifact)
	if err != nil {
		return fmt.Errorf("writing %s: %w", destination, err)
	}
	run.Fix.Written = true
	run.Fix.Output = written.Name
	run.Fix.Digest = written.Digest.String()
	run.Notes = append(run.Notes, written.Notes...)
	if manifest, err := run.Fix.Plans[0].Repaired.Manifest(); err == nil && manifest.Annotations[kit.Annotation] != "" && destination.MayDropAnnotations() {
		run.Notes = append(run.Notes, "the kit's descriptor is kept under "+kit.StagedDir+", but "+written.Name+
			" may have lost the annotation that makes it a kit; to keep that, add --output docker://REF or oci:DIR")
	}
	return nil
}

// printDockerfile is the only output of fix --format dockerfile, so it also says on standard error why a run fails.
func (in *invocation) printDockerfile(ctx context.Context, result *rewrite.Result, options rewrite.Options) error {
	if !result.After.Passed() || result.BreaksStartUp() {
		run := in.newRun()
		run.Report = result.After
		run.Fix = &report.Fix{Result: result, DryRun: true}
		if err := report.Write(in.stderr, report.Text, run, false); err != nil || !options.Force {
			return err
		}
	}
	text, err := repair.Instructions(ctx, result, options, in.images.Limits)
	if err == nil {
		_, err = io.WriteString(in.stdout, text)
	}
	return err
}
