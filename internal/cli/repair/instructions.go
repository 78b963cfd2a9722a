// Package repair puts the repair of an image into the files that build it.
//
// Package rewrite decides what changes, for a Dockerfile as for an image: it is given the image that
// the Dockerfile would build. This package compares the result with the layers below its last one, so it
// needs to know no rule, and every edit of an image has a form here. A file that COPY brought in is
// changed at its source, and all else is spelt as instructions for the end of the final stage.
package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/rewrite"
)

// Instructions returns the text to add to the end of the final stage. The options are those that gave the result.
func Instructions(ctx context.Context, result *rewrite.Result, options rewrite.Options, limits limit.Set) (string, error) {
	var sections, headed []string
	for i, plan := range result.Plans {
		w := &writer{}
		w.adviseOnSecrets(result.Before.Targets[i].Findings, result.Before.FailOn)
		w.describe(plan, options.Remove)
		if err := w.makeRepairs(ctx, plan, options, limits); err != nil {
			return "", fault.WithHint(fmt.Errorf("no instructions can be printed: %w", err),
				"leave out --format dockerfile, and fix writes the repaired image")
		}
		section := cmp.Or(w.String(), "# There is nothing to repair.\n")
		sections = append(sections, section)
		headed = append(headed, "# For "+report.Safe(plan.Platform)+" only:\n"+section)
	}
	if len(slices.Compact(sections)) == 1 {
		return sections[0], nil
	}
	return strings.Join(headed, "\n"), nil
}

// A writer collects the lines of a Dockerfile.
type writer struct {
	strings.Builder
	// sketch is set if the image is only what a Dockerfile is expected to build.
	sketch *dockerfile.Sketch
	// atSource holds the files whose content is changed in the build context.
	atSource map[string]bool
	// changed holds the paths that the commands name.
	changed []string
}

func (w *writer) comment(format string, args ...any) {
	fmt.Fprintln(w, "#", report.Safe(fmt.Sprintf(format, args...)))
}

func (w *writer) makeRepairs(ctx context.Context, plan rewrite.Plan, options rewrite.Options, limits limit.Set) error {
	source, err := plan.Source.ConfigFile()
	if err != nil {
		return err
	}
	repaired, err := inspect.Load(ctx, plan.Repaired, layer.StoreOf(options.Cache), limits, nil)
	if err != nil {
		return err
	}
	return w.render(ctx, source.Config, repaired, len(source.RootFS.DiffIDs), options.Remove)
}

// render writes the instructions that turn the lowest layers of an image, with the source's config, into the whole.
func (w *writer) render(ctx context.Context, source v1.Config, repaired *inspect.Image, lowest int, remove []string) error {
	commands, err := w.commandsOf(ctx, repaired, lowest, remove)
	if err != nil {
		return err
	}
	if len(commands) > 0 && w.sketch != nil && !w.sketch.UserIsKnown() {
		return errors.New("the base may have a user other than root" + openBase)
	}

	user := source.User
	if len(commands) > 0 {
		if user != "" && user != "0" && user != "root" {
			user = "0"
			w.WriteString("USER 0\n")
		}
		if err := w.runInShell(commands, source.Shell); err != nil {
			return err
		}
	}
	if err := w.setLabels(source.Labels, repaired.Config.Labels); err != nil {
		return err
	}
	if err := w.setEnv(source.Env, repaired.Config.Env); err != nil {
		return err
	}
	if err := w.setEntrypoint(source, repaired.Config); err != nil {
		return err
	}
	if err := w.setHealthCheck(source.Healthcheck, repaired.Config.Healthcheck); err != nil {
		return err
	}
	if repaired.Config.User == user {
		return nil
	}
	word, err := quoteWord(repaired.Config.User)
	w.WriteString("USER " + word + "\n")
	return err
}

// runInShell sets aside a SHELL that is no POSIX shell, or that may change the account, as su does.
func (w *writer) runInShell(commands, shell []string) error {
	run := "RUN " + strings.Join(commands, " \\\n && ") + "\n"
	if len(shell) == 0 || plainShell.MatchString(strings.Join(shell, " ")) {
		w.WriteString(run)
		return nil
	}
	w.WriteString(`SHELL ["/bin/sh", "-c"]` + "\n" + run)
	return w.list("SHELL", shell)
}

var plainShell = regexp.MustCompile(`^(\S*/)?(|ba|da|a)sh( -[ceouxv]+| pipefail)+$`)

func (w *writer) describe(plan rewrite.Plan, removed []string) {
	isSaidElsewhere := func(c rewrite.Change) bool { return c.Secret || slices.Contains(removed, c.Path) }
	changes := slices.DeleteFunc(slices.Clone(plan.Changes), isSaidElsewhere)
	if len(changes) > 0 {
		w.comment("Add this to the end of the final stage, and check the image that it gives.")
		w.comment("Run imgharden fix Dockerfile first, if you have that file: it corrects your own lines, where")
		w.comment("this only undoes them. A policy below is a copy, and hides any later change to its source.")
	}
	for _, c := range changes {
		if subject := strings.TrimSpace(c.Rule + " " + c.Path); subject != "" {
			w.comment("- %s: %s", subject, c.Summary)
		} else {
			w.comment("- %s", c.Summary)
		}
	}
	for _, name := range removed {
		w.comment("%s stays in its layer after rm: leave it out of the instruction that adds it.", secret.Mask(name))
	}
	for _, text := range slices.Concat(plan.Breaks, plan.Warnings) {
		w.comment("Warning: %s", text)
	}
}

// openBase ends the errors that come of not knowing the base.
const openBase = "; leave out --skip-images, so that it is opened"

var (
	errUnprintable = errors.New("it holds text that cannot be written in a Dockerfile")
	errSecret      = errors.New("it holds a secret")
)

// quoteWord returns a word that a builder expands to text.
func quoteWord(text string) (string, error) {
	switch {
	case report.Safe(text) != text:
		return "", errUnprintable
	case holdsSecret("", text):
		return "", errSecret
	case text != "" && !strings.ContainsAny(text, "\"'\\$`= <") && text[0] != '-':
		return text, nil
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(text) + `"`, nil
}

// holdsSecret fails closed, as nothing that is printed may hold one.
func holdsSecret(path, text string) bool {
	result, err := secret.NewScanner(nil).ScanBytes(path, []byte(text))
	return err != nil || len(result.Hits) > 0 || secret.HasPasswordHash([]byte(text))
}
