package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/directory"
	"github.com/imgharden/imgharden/internal/launch/inside"
	"github.com/imgharden/imgharden/rewrite"
)

const machineFlag = "this-machine-is-the-sandbox"

// fixRootFS repairs a file system in place. As for files, it makes the repairs that it can although
// others remain, since each closes something.
func (f *fixFlags) fixRootFS(cmd *cobra.Command, in *invocation, names []string) error {
	name := names[slices.IndexFunc(names, targets.IsRootFS)]
	if len(names) > 1 {
		return fault.WithHint(fmt.Errorf("%s is repaired by itself", name), "run fix once for each target")
	}
	for _, flag := range []string{"output", "verify", "remove", "launch"} {
		if cmd.Flags().Changed(flag) || f.format == dockerfileFormat || f.runCommand != nil {
			return fault.WithHint(fmt.Errorf("%s is no image", name),
				"leave out --output, --verify, --remove, --launch and --format dockerfile; --write repairs it in place")
		}
	}
	outputs, err := f.parse([]string{in.settings.Path})
	if err != nil {
		return err
	}
	options := rewrite.Options{Options: in.lint}
	options.Policies, err = in.readPolicies()
	if err != nil {
		return err
	}
	dir, target, err := targets.OpenRootFS(cmd.Context(), name, in.lint.User, directory.Options{OwnFilesOnly: true, Limits: in.images.Limits})
	if err != nil {
		return err
	}
	write := f.write && !f.dryRun
	if err := mayWrite(dir.IsLive(), inside.Here(dir.Mounts).IsContainer(), f.isSandbox); write && err != nil {
		return err
	}
	result, err := rewrite.Harden(cmd.Context(), target, in.rules, options)
	if err != nil {
		return err
	}
	defer result.Close()
	if unread := dir.Unread(); len(unread) > 0 {
		return fault.WithHint(fmt.Errorf("cannot read %s", strings.Join(unread[:min(len(unread), 3)], ", ")),
			"run fix as root; in a Dockerfile, put USER root before this step")
	}

	run := in.newRun()
	run.Report = result.After
	run.Fix = &report.Fix{Result: result, DryRun: !write, InPlace: true, Output: name}
	stopped := result.BreaksStartUp() && !f.force
	if write && !stopped {
		if err := applyPlan(dir, result.Plans[0]); err != nil {
			return fault.WithHint(fmt.Errorf("writing %s: %w", name, err), "run fix as root, on a file system that can be written")
		}
		run.Fix.Written = true
	}
	err = in.finish(cmd.Context(), outputs, run)
	if err == nil && stopped {
		return exitFindings
	}
	return err
}

// mayWrite keeps a slip from taking sudo away on somebody's own computer.
func mayWrite(live, inContainer, isSandbox bool) error {
	if live && !inContainer && !isSandbox {
		return fault.WithHint(errors.New("this is no container and no build step, and fix would take away your own ways to root"),
			"if nobody but the agent uses this machine, add --%s", machineFlag)
	}
	return nil
}

// applyPlan applies the layer that the repair added, if it added one.
func applyPlan(dir *directory.Directory, plan rewrite.Plan) error {
	layers, err := plan.Repaired.Layers()
	if err != nil || len(layers) == 1 {
		return err
	}
	archive, err := layers[1].Uncompressed()
	if err != nil {
		return err
	}
	defer archive.Close()
	return dir.Apply(archive)
}
