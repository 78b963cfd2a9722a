package targets

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/repair"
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
			r := u.newRepairer(ctx, drafts)
			r.repair(ctx)
			r.close()
			drafts = r.drafts
			outcomes[i] = r.remaining()
			c.Done(Outcome{Name: u.name, Notes: r.warnings})
		}
		if maps.EqualFunc(before, drafts, bytes.Equal) {
			break
		}
	}
	for i, u := range units {
		for _, outcome := range outcomes[i] {
			u.deliver(ctx, outcome, c.Done)
		}
	}
	return drafts
}

// suggest checks a unit, and gives each finding the fix that would end it alone.
func (u unit) suggest(ctx context.Context) {
	r := u.newRepairer(ctx, nil)
	defer r.close()
	for _, o := range r.outcomes {
		for _, f := range r.wantedInDockerfile(o) {
			for p := range o.dockerfile.proposals(ctx, []lint.Finding{f}) {
				if _, ok := r.attempt(ctx, p); ok {
					i := slices.IndexFunc(o.Results[0].Findings, func(other lint.Finding) bool { return other == f })
					o.Results[0].Findings[i].Fix = fixOf(p)
					break
				}
			}
		}
	}
	for _, o := range r.outcomes {
		u.Done(r.withReasons(o))
	}
}

func fixOf(p repair.Proposal) *lint.Fix {
	fix := &lint.Fix{Summary: p.Summary, Warning: p.Warning}
	for _, name := range slices.Sorted(maps.Keys(p.Drafts)) {
		before, err := userfile.ReadRegular(name, nil)
		if err != nil {
			return nil
		}
		for _, e := range udiff.Lines(string(before), string(p.Drafts[name])) {
			fix.Edits = append(fix.Edits, edit.Splice{Path: userfile.FromHere(name), Start: e.Start, End: e.End, Text: e.New})
		}
	}
	return fix
}

// maxRounds ends a repair whose edits bring each other's findings back.
const maxRounds = 200

// A repairer tries proposals on drafts of the files of one unit, and keeps those that a check bears out.
type repairer struct {
	unit
	// outcomes are the check of the drafts as they stand.
	outcomes []Outcome
	// warnings are those of the proposals that were kept, and reasons say why a finding's was withheld.
	warnings []string
	reasons  map[string]string
	// refused holds the findings in launch files whose edit did not help.
	refused map[string]bool
}

func (u unit) newRepairer(ctx context.Context, drafts userfile.Drafts) *repairer {
	u.opened = map[string]opening{}
	u.drafts = drafts
	r := &repairer{unit: u, reasons: map[string]string{}, refused: map[string]bool{}}
	r.outcomes = r.try(ctx, drafts)
	return r
}

func (r *repairer) close() {
	for _, o := range r.opened {
		if o.err == nil {
			o.source.Close()
		}
	}
}

// try checks the unit as some drafts would leave it.
func (r *repairer) try(ctx context.Context, drafts userfile.Drafts) (outcomes []Outcome) {
	u := r.unit
	u.Done = func(o Outcome) { outcomes = append(outcomes, o) }
	u.drafts = drafts
	u.run(ctx)
	return outcomes
}

// repair keeps one proposal in each round, since each changes what the others were planned on.
func (r *repairer) repair(ctx context.Context) {
	for range maxRounds {
		if !r.keepOne(ctx) {
			return
		}
	}
}

func (r *repairer) keepOne(ctx context.Context) bool {
	clear(r.reasons)
	for p := range r.proposals(ctx) {
		if ctx.Err() != nil {
			return false
		}
		after, ok := r.attempt(ctx, p)
		if !ok {
			continue
		}
		r.drafts = r.drafts.With(p.Drafts)
		r.outcomes = after
		if f := p.Ends[0]; p.Warning != "" {
			r.warnings = append(r.warnings, "try the repair of "+f.Rule+" in "+f.Path+" before you rely on it: "+p.Warning)
		}
		return true
	}
	return false
}

// attempt returns the check of a proposal, and whether it is worth keeping.
func (r *repairer) attempt(ctx context.Context, p repair.Proposal) (after []Outcome, ok bool) {
	if p.Withheld != "" {
		for _, f := range p.Ends {
			r.reasons[f.Fingerprint] = p.Withheld
		}
		return nil, false
	}
	after = r.try(ctx, r.drafts.With(p.Drafts))
	if !improves(r.outcomes, after, p.Ends) || worsens(r.outcomes, after, p.Ends) {
		return nil, false
	}
	for _, f := range p.Ends {
		delete(r.reasons, f.Fingerprint)
	}
	return after, true
}

// proposals yields the edits of launch files first, which decide what a Dockerfile is built and started for.
func (r *repairer) proposals(ctx context.Context) iter.Seq[repair.Proposal] {
	return func(yield func(repair.Proposal) bool) {
		for p := range r.launchProposals() {
			if !yield(p) {
				return
			}
		}
		for _, o := range r.outcomes {
			for p := range o.dockerfile.proposals(ctx, r.wantedInDockerfile(o)) {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (d *checkedDockerfile) proposals(ctx context.Context, wanted []lint.Finding) iter.Seq[repair.Proposal] {
	switch {
	case len(wanted) == 0:
		return slices.Values([]repair.Proposal(nil))
	case d.withheld != "":
		return slices.Values([]repair.Proposal{{Ends: wanted, Withheld: d.withheld}})
	}
	return d.Proposals(ctx, wanted)
}

// wantedInDockerfile includes a start as root below the gate if the user names an account, as for an image.
func (r *repairer) wantedInDockerfile(o Outcome) (wanted []lint.Finding) {
	if o.dockerfile == nil {
		return nil
	}
	for _, f := range o.Results[0].Findings {
		asked := f.AboutUser && r.Lint.User != "" && f.Ignored == nil
		if f.Path == o.dockerfile.name && f.Secret == nil && (f.Fails(o.gate) || asked) {
			wanted = append(wanted, f)
		}
	}
	return wanted
}

// launchProposals yields one edit for each agent together, since two in one list may need each other's
// commas. If that does harm, it goes on with single edits.
func (r *repairer) launchProposals() iter.Seq[repair.Proposal] {
	return func(yield func(repair.Proposal) bool) {
		for chosen := r.choose(); len(chosen) > 0; chosen = r.choose() {
			if len(chosen) > 1 && !yield(r.splicing(chosen...)) {
				return
			}
			for _, f := range chosen {
				if !yield(r.splicing(f)) {
					return
				}
				r.refused[f.Fingerprint] = true
			}
		}
	}
}

func (r *repairer) choose() (chosen []lint.Finding) {
	for _, o := range r.outcomes {
		for _, result := range o.Results {
			i := slices.IndexFunc(result.Findings, func(f lint.Finding) bool {
				clashes := func(other lint.Finding) bool { return other.Location == f.Location }
				return f.Local && f.Fix != nil && f.Fails(o.gate) && !r.refused[f.Fingerprint] &&
					!slices.ContainsFunc(chosen, clashes) && !r.repository.isShared(f.Path)
			})
			if i >= 0 {
				chosen = append(chosen, result.Findings[i])
			}
		}
	}
	return chosen
}

func (r *repairer) splicing(findings ...lint.Finding) repair.Proposal {
	byFile := map[string][]edit.Splice{}
	for _, f := range findings {
		for _, e := range f.Fix.Edits {
			if splice, ok := e.(edit.Splice); ok {
				name := userfile.Canonical(splice.Path)
				byFile[name] = append(byFile[name], splice)
			}
		}
	}
	p := repair.Proposal{Ends: findings, Drafts: userfile.Drafts{}}
	for name, splices := range byFile {
		content, err := r.drafts.ReadRegular(name, nil)
		if err != nil {
			return repair.Proposal{Ends: findings, Withheld: err.Error()}
		}
		p.Drafts[name] = edit.Apply(content, splices)
	}
	return p
}

// remaining returns the last check without the fixes in files, which were tried and failed.
func (r *repairer) remaining() []Outcome {
	for i, o := range r.outcomes {
		for _, result := range o.Results {
			for j, f := range result.Findings {
				if !f.Local || f.Fix == nil {
					continue
				}
				result.Findings[j].Fix = nil
				if r.repository.isShared(f.Path) {
					r.reasons[f.Fingerprint] = "several compose projects read this file; move the setting to the services that need it"
				}
			}
		}
		r.outcomes[i] = r.withReasons(o)
	}
	return r.outcomes
}

func (r *repairer) withReasons(o Outcome) Outcome {
	for _, result := range o.Results {
		for i, f := range result.Findings {
			if reason := r.reasons[f.Fingerprint]; reason != "" {
				result.Findings[i].Advice = "not repaired, since " + reason
			}
		}
	}
	o.dockerfile = nil
	return o
}

// worsens reports whether an edit of a Dockerfile brings a finding that is as bad as those that it ends.
// With a new USER, the other findings are about another account, and were there before.
func worsens(before, after []Outcome, ended []lint.Finding) bool {
	if ended[0].AboutUser || ended[0].Fix != nil {
		return false
	}
	worst := slices.MaxFunc(ended, func(a, b lint.Finding) int { return cmp.Compare(a.Severity, b.Severity) }).Severity
	return count(after, func(f lint.Finding) bool {
		return f.Fails(worst) && count(before, func(old lint.Finding) bool { return old.Fingerprint == f.Fingerprint }) == 0
	}) > 0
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
