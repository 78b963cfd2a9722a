package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/lint"
)

// fixFiles repairs the user's own files. Without --write, standard output holds the diff alone.
func (f *fixFlags) fixFiles(cmd *cobra.Command, in *invocation, names []string) error {
	if i := slices.IndexFunc(names, func(name string) bool { return !targets.IsFiles(name) }); i >= 0 {
		return fault.WithHint(fmt.Errorf("%s is no file, and the other arguments are", names[i]), "repair images and files in separate runs; --launch names the file that starts an image")
	}
	for _, flag := range []string{"output", "force", "remove", "verify", "policy", "launch"} {
		if cmd.Flags().Changed(flag) {
			return fault.WithHint(fmt.Errorf("--%s is for an image, and %s is none", flag, names[0]), "leave it out; --write changes files in place")
		}
	}
	if f.runCommand != nil {
		return fault.WithHint(fmt.Errorf("a run command is for an image, and %s is none", names[0]), "leave it out")
	}
	write := f.write && !f.dryRun
	outputs, err := f.parse(append(slices.Clone(names), in.settings.Path))
	if err != nil {
		return err
	}
	run := in.newRun()
	changes := f.checker(cmd, in, &run).Repair(cmd.Context(), names)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if write {
		if err := changes.Write(); err != nil {
			return fault.WithHint(fmt.Errorf("no file was repaired: %w", err), "run fix again, or without --write for a diff")
		}
	}
	for _, file := range slices.Sorted(maps.Keys(changes)) {
		name := userfile.FromHere(file)
		if write {
			run.Notes = append(run.Notes, "repaired "+name)
		} else if err := in.printDiff(name, changes[file], &run); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if !write {
		in.stdout = in.stderr
		if len(changes) > 0 {
			run.Notes = append(run.Notes, "this is the check of the files as the diff leaves them; --write applies it")
		}
	}
	return in.finish(cmd.Context(), outputs, run)
}

// maxRehearsed bounds the targets for which a check tries the repair of files, since that costs several more checks.
const maxRehearsed = 20

// maxRehearsal ends that trial where start-up is so long that each of those checks takes seconds.
const maxRehearsal = 15 * time.Second

// rehearseFiles finds out what fix would do to the files of a check that fails.
func (f *checkFlags) rehearseFiles(
	ctx context.Context, checker targets.Checker, names []string, checked report.Run,
) *report.FileFix {
	isImage := func(name string) bool { return !targets.IsFiles(name) }
	if checked.Report.Passed() || len(checked.Failures) > 0 {
		return nil
	}
	if len(checked.Report.Targets) > maxRehearsed || slices.ContainsFunc(names, isImage) {
		return nil
	}
	passed := true
	checker.Done = func(o targets.Outcome) {
		after := lint.Report{FailOn: checked.Report.FailOn, Strict: checked.Report.Strict, Targets: o.Results}
		passed = passed && o.Err == nil && after.Passed()
	}
	ctx, cancel := context.WithTimeout(ctx, maxRehearsal)
	defer cancel()
	switch changes := checker.Repair(ctx, names); {
	case len(changes) == 0, ctx.Err() != nil:
		return nil
	case !passed:
		return &report.FileFix{}
	}
	command := slices.Concat(f.fixCommand("--write", false), f.fileArguments(), names)
	return &report.FileFix{Command: command}
}

func (in *invocation) printDiff(name string, change userfile.Change, run *report.Run) error {
	before := change.Before
	after := change.After
	isUTF16 := !utf8.Valid(before) && bytes.IndexByte(before, 0) >= 0
	if isUTF16 {
		before = userfile.Text(before)
		after = userfile.Text(after)
	}
	diff := report.DiffOf(filepath.ToSlash(name), before, after)
	switch {
	case diff.Masked || isUTF16:
		run.Notes = append(run.Notes, "git apply cannot take the diff of "+name+", which hides values or is decoded from UTF-16; use --write")
	case diff.Bare:
		run.Notes = append(run.Notes, "the diff of "+name+" leaves out lines that may hold a password, so git apply needs --unidiff-zero")
	}
	for line := range strings.Lines(diff.Text) {
		if isTerminal(in.stdout) {
			line = line[:1] + report.Safe(strings.ReplaceAll(strings.TrimRight(line[1:], "\r\n"), "\t", "    ")) + "\n"
		}
		if _, err := io.WriteString(in.stdout, line); err != nil {
			return err
		}
	}
	return nil
}
