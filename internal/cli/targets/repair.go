package targets

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// IsFiles reports whether an argument names files of the user, and no image.
func IsFiles(name string) bool {
	return !slices.Contains([]kind{image, liveContainer}, kindOf(name))
}

// Repair returns the files that the arguments name as they would be when repaired, and writes
// nothing. Done receives the check of that result.
func (c Checker) Repair(ctx context.Context, names []string) userfile.Drafts {
	c.Lint.RepairFiles = true
	c = c.Together(ctx, names)
	var units []unit
	for _, name := range names {
		units = append(units, c.unitsOf(ctx, name)...)
	}
	drafts := userfile.Drafts{}
	outcomes := make([][]Outcome, len(units))
	// Files are shared, so the work only ends with a pass that changes nothing. That one is the check.
	for range maxRounds {
		before := drafts
		for i, u := range units {
			var warnings []string
			drafts, outcomes[i], warnings = u.repair(ctx, drafts)
			c.Done(Outcome{Name: u.name, Notes: warnings})
		}
		if maps.EqualFunc(before, drafts, bytes.Equal) {
			break
		}
	}
	for i, u := range units {
		for _, outcome := range outcomes[i] {
			u.repository.reportOnce(u.withoutFixes(outcome), c.Done)
		}
	}
	return drafts
}

// withoutFixes drops the fixes of what is left: those in files were tried, and failed.
func (u unit) withoutFixes(o Outcome) Outcome {
	for _, result := range o.Results {
		for i := range result.Findings {
			f := &result.Findings[i]
			if !f.Local || f.Fix == nil {
				continue
			}
			f.Fix = nil
			if u.repository.isShared(f.Path) {
				f.Advice = "not repaired, since several compose projects read this file; " +
					"move the setting to the services that need it"
			}
		}
	}
	return o
}

// try checks a unit as the drafts would leave it.
func (u unit) try(ctx context.Context, drafts userfile.Drafts) (outcomes []Outcome) {
	u.Done = func(o Outcome) { outcomes = append(outcomes, o) }
	u.drafts = drafts
	u.run(ctx)
	return outcomes
}

// maxRounds ends a repair whose edits bring each other's findings back.
const maxRounds = 200

// repair makes one edit for each agent in a round, since two in one list may need each other's
// commas. After a round that did harm it goes on with single edits, to find the one to leave out.
// It returns the drafts, their check, and the warnings of the edits that were kept.
func (u unit) repair(ctx context.Context, drafts userfile.Drafts) (_ userfile.Drafts, _ []Outcome, warnings []string) {
	u.opened = map[string]opening{}
	defer u.closeImages()
	refused, singly := map[string]bool{}, false
	before := u.try(ctx, drafts)
	for range maxRounds {
		chosen := u.choose(before, refused)
		if len(chosen) == 0 || ctx.Err() != nil {
			break
		}
		if singly {
			chosen = chosen[:1]
		}
		switch next, after, ok := u.attempt(ctx, drafts, before, chosen); {
		case ok:
			drafts, before, warnings = next, after, append(warnings, warningsOf(chosen)...)
		case len(chosen) > 1:
			singly = true
		default:
			refused[chosen[0].Fingerprint] = true
		}
	}
	return drafts, before, warnings
}

func (u unit) closeImages() {
	for _, o := range u.opened {
		if o.err == nil {
			o.source.Close()
		}
	}
}

// attempt makes the edits of some findings, and reports whether they are worth keeping.
func (u unit) attempt(
	ctx context.Context, drafts userfile.Drafts, before []Outcome, chosen []lint.Finding,
) (userfile.Drafts, []Outcome, bool) {
	next, err := applied(drafts, chosen)
	if err != nil {
		return nil, nil, false
	}
	after := u.try(ctx, next)
	return next, after, improves(before, after, chosen)
}

func warningsOf(repaired []lint.Finding) (warnings []string) {
	for _, f := range repaired {
		if f.Fix.Warning != "" {
			advice := "try the repair of " + f.Rule + " in " + f.Path + " before you rely on it: "
			warnings = append(warnings, advice+f.Fix.Warning)
		}
	}
	return warnings
}

func (u unit) choose(outcomes []Outcome, refused map[string]bool) (chosen []lint.Finding) {
	for _, o := range outcomes {
		for _, result := range o.Results {
			i := slices.IndexFunc(result.Findings, func(f lint.Finding) bool {
				// Start-up may survive either of two edits of a Dockerfile, but not both.
				clashes := func(other lint.Finding) bool {
					return other.Path == f.Path && (other.Line == f.Line || kindOf(f.Path) == dockerfile)
				}
				wanted := f.Fails(o.gate) || f.AboutUser // That one has a fix below the gate only if --user asks for it.
				return f.Local && f.Fix != nil && wanted && !refused[f.Fingerprint] &&
					!slices.ContainsFunc(chosen, clashes) && !u.repository.isShared(f.Path)
			})
			if i >= 0 {
				chosen = append(chosen, result.Findings[i])
			}
		}
	}
	return chosen
}

func applied(drafts userfile.Drafts, findings []lint.Finding) (userfile.Drafts, error) {
	byFile := map[string][]edit.Splice{}
	for _, f := range findings {
		for _, e := range f.Fix.Edits {
			if splice, ok := e.(edit.Splice); ok {
				name := userfile.Canonical(splice.Path)
				byFile[name] = append(byFile[name], splice)
			}
		}
	}
	next := maps.Clone(drafts)
	for name, splices := range byFile {
		content, err := drafts.ReadRegular(name, nil)
		if err != nil {
			return drafts, err
		}
		next[name] = edit.Apply(content, splices)
	}
	return next, nil
}

// improves reports whether all that could be judged still can, and each repaired finding is gone,
// milder, or now comes from another place, as when a feature and a property ask for the same.
func improves(before, after []Outcome, repaired []lint.Finding) bool {
	for _, o := range after {
		failedBefore := func(old Outcome) bool { return old.Name == o.Name && old.Err != nil }
		if o.Err != nil && !slices.ContainsFunc(before, failedBefore) {
			return false
		}
	}
	return !slices.ContainsFunc(repaired, func(f lint.Finding) bool {
		same := func(other lint.Finding) bool {
			return other.Fingerprint == f.Fingerprint && other.Severity >= f.Severity && !isElsewhere(other, f)
		}
		return count(after, same) >= count(before, same)
	})
}

// isElsewhere reports whether a finding can be repaired in another place than f. A removal shifts the
// lines and bytes after it, so two settings that can be removed are told apart by their edits.
func isElsewhere(other, f lint.Finding) bool {
	if other.Fix == nil {
		return false
	}
	inserts := func(e edit.Edit) bool {
		splice, _ := e.(edit.Splice)
		return splice.Text != ""
	}
	return other.Location != f.Location ||
		!slices.ContainsFunc(other.Fix.Edits, inserts) && !slices.Equal(other.Fix.Edits, f.Fix.Edits)
}

func count(outcomes []Outcome, match func(lint.Finding) bool) (n int) {
	for _, o := range outcomes {
		for _, result := range o.Results {
			for _, f := range result.Findings {
				if match(f) {
					n++
				}
			}
		}
	}
	return n
}
