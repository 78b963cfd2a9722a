package targets

import (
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
	c = c.Together(names)
	var units []unit
	for _, name := range names {
		units = append(units, c.unitsOf(ctx, name)...)
	}
	drafts := userfile.Drafts{}
	for _, u := range units {
		drafts = u.repair(ctx, drafts)
	}
	for _, u := range units {
		for _, outcome := range u.try(ctx, drafts) {
			c.Done(withoutFixes(outcome))
		}
	}
	return drafts
}

// withoutFixes drops the fixes of what is left: those in files were tried, and failed.
func withoutFixes(o Outcome) Outcome {
	for _, result := range o.Results {
		for i, f := range result.Findings {
			if f.Local {
				result.Findings[i].Fix = nil
			}
		}
	}
	return o
}

// try checks a unit as the drafts would leave it.
func (u unit) try(ctx context.Context, drafts userfile.Drafts) (outcomes []Outcome) {
	u.Done = func(o Outcome) { outcomes = append(outcomes, o) }
	u.run(userfile.WithDrafts(ctx, drafts))
	return outcomes
}

// maxRounds ends a repair whose edits bring each other's findings back.
const maxRounds = 200

// repair makes one edit for each agent in a round, since two in one list may need each other's
// commas. After a round that did harm it goes on with single edits, to find the one to leave out.
func (u unit) repair(ctx context.Context, drafts userfile.Drafts) userfile.Drafts {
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
		next, err := applied(drafts, chosen)
		after := u.try(ctx, next)
		switch {
		case err == nil && improves(before, after, chosen):
			drafts, before = next, after
		case len(chosen) > 1:
			singly = true
		default:
			refused[chosen[0].Fingerprint] = true
		}
	}
	return drafts
}

func (u unit) choose(outcomes []Outcome, refused map[string]bool) (chosen []lint.Finding) {
	gate := u.gate()
	for _, o := range outcomes {
		for _, result := range o.Results {
			i := slices.IndexFunc(result.Findings, func(f lint.Finding) bool {
				sameLine := func(other lint.Finding) bool { return other.Location == f.Location }
				return f.Local && f.Fix != nil && f.Fails(gate) && !refused[f.Fingerprint] && !slices.ContainsFunc(chosen, sameLine)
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
// milder, or now comes from another place, as when two files ask for the same.
func improves(before, after []Outcome, repaired []lint.Finding) bool {
	for _, o := range after {
		failedBefore := func(old Outcome) bool { return old.Name == o.Name && old.Err != nil }
		if o.Err != nil && !slices.ContainsFunc(before, failedBefore) {
			return false
		}
	}
	return !slices.ContainsFunc(repaired, func(f lint.Finding) bool {
		same := func(other lint.Finding) bool {
			return other.Fingerprint == f.Fingerprint && other.Severity >= f.Severity && other.Location == f.Location
		}
		return count(after, same) >= count(before, same)
	})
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
