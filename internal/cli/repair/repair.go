// Package repair spells what package rewrite did to an image as the instructions of a Dockerfile.
//
// It compares the repaired image with the layers below its last one, so it needs to know no rule.
package repair

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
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
			return "", fault.WithHint(fmt.Errorf("no instructions can be printed: %w", err), "leave out --format dockerfile, and fix writes the repaired image")
		}
		section := cmp.Or(w.String(), "# There is nothing to repair.\n")
		sections, headed = append(sections, section), append(headed, "# For "+report.Safe(plan.Platform)+" only:\n"+section)
	}
	if len(slices.Compact(sections)) == 1 {
		return sections[0], nil
	}
	return strings.Join(headed, "\n"), nil
}

// Undoing returns the instructions that make some edits to an image, which stands for a Dockerfile on its base.
func Undoing(
	ctx context.Context, image v1.Image, edits []edit.Edit, cache *lint.Cache, limits limit.Set,
) (string, error) {
	config, err := image.RawConfigFile()
	if err != nil {
		return "", err
	}
	once := &lint.Rule{ID: "base", Run: func(p *lint.Pass) error {
		if bytes.Equal(inspect.Of(p).Image.RawConfig, config) {
			p.Report(lint.Finding{Fix: &lint.Fix{Edits: edits}})
		}
		return nil
	}}
	options := rewrite.Options{Options: lint.Options{Cache: cache, Limits: map[string]int64{}}}
	for name, value := range limits {
		options.Limits[string(name)] = value
	}
	result, err := rewrite.Harden(ctx, lint.Target{Image: image}, []*lint.Rule{once}, options)
	if err != nil {
		return "", err
	}
	defer result.Close()
	w := &writer{}
	w.comment("Close what the base image leaves open to the agent.")
	err = w.makeRepairs(ctx, result.Plans[0], options, limits)
	return w.String(), err
}

// A writer collects the lines of a Dockerfile.
type writer struct{ strings.Builder }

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
	commands, err := commandsOf(ctx, repaired, len(source.RootFS.DiffIDs), options.Remove)
	if err != nil {
		return err
	}

	user := source.Config.User
	if len(commands) > 0 {
		if user != "" {
			user = "0"
			w.WriteString("USER 0\n")
		}
		w.WriteString("RUN " + strings.Join(commands, " \\\n && ") + "\n")
	}
	if err := w.setLabels(source.Config.Labels, repaired.Config.Labels); err != nil {
		return err
	}
	if err := w.setEntrypoint(source.Config, repaired.Config); err != nil {
		return err
	}
	if repaired.Config.User == user {
		return nil
	}
	word, err := quoteWord(repaired.Config.User)
	w.WriteString("USER " + word + "\n")
	return err
}

func (w *writer) describe(plan rewrite.Plan, removed []string) {
	changes := slices.DeleteFunc(slices.Clone(plan.Changes), func(c rewrite.Change) bool { return c.Secret || slices.Contains(removed, c.Path) })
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

// setEntrypoint repeats the command, which a builder forgets when it is given an entrypoint.
func (w *writer) setEntrypoint(before, after v1.Config) error {
	if len(after.Entrypoint) <= len(before.Entrypoint) {
		return nil
	}
	for _, line := range []struct {
		instruction string
		words       []string
	}{{"ENTRYPOINT", after.Entrypoint}, {"CMD", after.Cmd}} {
		list, err := json.Marshal(append([]string{}, line.words...))
		if err != nil {
			return err
		}
		if report.Safe(string(list)) != string(list) || holdsSecret("", string(list)) {
			return fmt.Errorf("%s: %w", line.instruction, errUnprintable)
		}
		fmt.Fprintf(w, "%s %s\n", line.instruction, list)
	}
	return nil
}

// setLabels empties a label that has to go, since most builders cannot remove one.
func (w *writer) setLabels(before, after map[string]string) error {
	all := map[string]string{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] == after[name] || holdsSecret("", name) {
			continue
		}
		key, err := quoteWord(name)
		if err != nil {
			return fmt.Errorf("a label's name: %w", err)
		}
		value, err := quoteWord(after[name])
		if err != nil {
			return fmt.Errorf("the label %s: %w", name, err)
		}
		w.WriteString("LABEL " + key + "=" + value + "\n")
	}
	return nil
}

var (
	errUnprintable = errors.New("it holds text that an instruction cannot spell")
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
