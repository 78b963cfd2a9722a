package lint

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"

	"github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// A mender finds the edit of a Dockerfile that ends a finding, by judging each one that might.
type mender struct {
	sketcher
	placer
	dockerfile.RepairOptions
	before Result
}

// mendAll gives each placed finding its fix, or says in its advice why that is withheld.
func (m mender) mendAll(ctx context.Context, faults []placement) {
	var ofBase []placement
	mended := false
	for _, f := range faults {
		cause, _ := m.causeOf(f.Finding)
		switch {
		case !m.options.wantsRepaired(*f.placed) || f.Local || f.Secret != nil || mended && m.Single:
		case m.Withheld != "":
			f.withhold(m.Withheld)
		case f.AboutUser:
			m.mendUser(ctx, f)
		case cause.Line > 0:
			m.mendLine(ctx, f, cause.Line)
		case m.baseOpened && m.Spell != nil && f.Fix != nil && !slices.ContainsFunc(f.Fix.Edits, freezesFile):
			ofBase = append(ofBase, f)
		}
		mended = mended || f.placed.Fix != nil
	}
	if !mended { // An edit of the Dockerfile's own lines may leave nothing to undo.
		m.mendBase(ctx, ofBase)
	}
}

// wantsRepaired also holds for a start as root where the user names an account, as it does for an image.
func (o Options) wantsRepaired(f Finding) bool {
	return f.Fails(o.gate()) || f.AboutUser && o.User != "" && f.Ignored == nil
}

// freezesFile reports whether an edit would be spelt as a whole file, which would hide later changes to a policy.
func freezesFile(e edit.Edit) bool {
	_, writes := e.(edit.WriteFile)
	splice, _ := e.(edit.Splice)
	return writes || path.Ext(splice.Path) == ".json" || path.Ext(splice.Path) == ".toml"
}

func (f placement) withhold(reason string) {
	f.placed.Advice = secret.Mask(unknown.Show("not repaired, since " + reason))
}

func (m mender) mendUser(ctx context.Context, f placement) {
	repairs := m.file.UserRepairs(m.settings.User, m.baseOpened)
	if line := m.file.HeirLine(); line > 0 && len(repairs) > 0 {
		f.withhold(fmt.Sprintf("the stage at line %d is built on this one; add USER to a last stage of its own", line))
		return
	}
	m.mend(ctx, f, repairs, dockerfile.Needs{})
}

func (m mender) mendLine(ctx context.Context, f placement, line int) {
	fault := dockerfile.Fault{Line: line, Path: f.Path, Key: f.Key}
	fault.Narrowed = func() []string { return m.narrowed(ctx, f.Finding) }
	repairs := m.file.Repairs(fault)
	var needs dockerfile.Needs
	var err error
	if len(repairs) > 0 && fault.IsGrant() {
		needs, err = m.file.NeedsAfter(ctx, line, m.sketching)
	}
	if err == nil {
		m.mend(ctx, f, repairs, needs)
	}
}

// mendBase undoes all that the base brings in one step. If that fails, each finding is tried alone.
func (m mender) mendBase(ctx context.Context, faults []placement) {
	if len(faults) == 0 {
		return
	}
	needs, err := m.file.NeedsAfter(ctx, m.file.EndLine(), m.sketching)
	if err != nil {
		return
	}
	undoing := func(faults ...placement) []dockerfile.Repair {
		var edits []edit.Edit
		for _, f := range faults {
			edits = append(edits, f.Fix.Edits...)
		}
		text, err := m.Spell(ctx, m.sketch.Artifact, edits)
		if err != nil { // The finding stays, and its advice names the repair of the built image.
			return nil
		}
		return m.file.Undoing(m.sketch, text)
	}
	all := sync.OnceValue(func() []dockerfile.Repair { return undoing(faults...) })
	for _, f := range faults {
		m.mend(ctx, f, all(), needs)
		if f.placed.Fix == nil && len(faults) > 1 {
			m.mend(ctx, f, undoing(f), needs)
		}
		if f.placed.Fix != nil && m.Single {
			return
		}
	}
}

// mend takes the first repair that ends a finding, and after which the build and start-up still work.
func (m mender) mend(ctx context.Context, f placement, repairs []dockerfile.Repair, needs dockerfile.Needs) {
	var withheld string
	for _, repair := range repairs {
		file, err := m.file.With(repair.Content)
		if err != nil || !m.ends(ctx, f.Finding, file) {
			continue
		}
		broken, warnings := m.weigh(ctx, file, needs)
		if broken != "" {
			withheld = cmp.Or(withheld, broken)
			continue
		}
		changes := udiff.Lines(string(m.file.Content()), string(repair.Content))
		summary := secret.Mask(unknown.Show(repair.Summary))
		f.placed.Fix = fileFix(summary, convert(changes, func(e udiff.Edit) edit.Splice {
			return edit.Splice{Path: m.file.Path, Start: e.Start, End: e.End, Text: e.New}
		}))
		f.placed.Fix.Warning = secret.Mask(unknown.Show(strings.Join(warnings, "; ")))
		f.placed.Advice = unknown.Show(f.Advice)
		return
	}
	if withheld != "" {
		f.withhold(withheld)
	}
}

// ends reports whether a repaired file lacks a finding, and brings none as bad, nor one in its file.
// With a new USER, the other findings are about another account, and were there before.
func (m mender) ends(ctx context.Context, f Finding, file *dockerfile.File) bool {
	_, after, err := m.judgeSketch(ctx, file)
	return err == nil && !slices.ContainsFunc(after.Findings, func(now Finding) bool {
		if f.AboutUser {
			return now.AboutUser && now.Severity >= min(f.Severity, Medium)
		}
		isNew := !slices.ContainsFunc(m.before.Findings, func(old Finding) bool { return old.Fingerprint == now.Fingerprint })
		spoilsFile := isNew && now.Severity > Low && now.Line == 0 && strings.HasPrefix(now.Path, f.Path)
		return spoilsFile || (isNew || now.Fingerprint == f.Fingerprint) && now.Severity >= f.Severity
	})
}
