package targets

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/repair"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// maxRounds ends a repair whose edits bring each other's findings back.
const maxRounds = 200

// A draftWork holds the drafts that were kept, and what each file held when its first edit was planned.
type draftWork struct{ drafts, before userfile.Drafts }

// A repairer tries proposals on drafts of the user's files, and keeps those that a check bears out.
type repairer struct {
	*draftWork
	units []unit
	// opened keeps the images open from round to round.
	opened map[string]opening
	// outcomes are the check of the drafts as they stand.
	outcomes []Outcome
	// warnings are those of the proposals that were kept.
	warnings []string
	// reasons say why the finding with a fingerprint is not repaired.
	reasons map[string]string
}

func newRepairer(ctx context.Context, units []unit, work *draftWork) *repairer {
	r := &repairer{draftWork: work, units: units, opened: map[string]opening{}, reasons: map[string]string{}}
	r.outcomes = r.try(ctx, nil)
	return r
}

func (r *repairer) close() {
	for _, o := range r.opened {
		if o.err == nil {
			o.source.Close()
		}
	}
}

// try checks the files as more drafts would leave them.
func (r *repairer) try(ctx context.Context, more userfile.Drafts) (outcomes []Outcome) {
	drafts := r.drafts
	if len(more) > 0 {
		drafts = drafts.With(more)
	}
	memo := r.units[0].memo.renewed()
	for _, u := range r.units {
		u.Done = func(o Outcome) { outcomes = append(outcomes, o) }
		u.drafts = drafts
		u.opened = r.opened
		u.memo = memo
		u.run(ctx)
	}
	return outcomes
}

// repair keeps one proposal in each round, since each changes what the others were planned on. The settings of
// a launch come first, as they decide how a Dockerfile is built and started. It reports whether it kept any.
func (r *repairer) repair(ctx context.Context) (changed bool) {
	for range maxRounds {
		p, after, ok := r.editSettings(ctx)
		for i := 0; !ok && i < len(r.outcomes); i++ {
			p, after, ok = r.editDockerfile(ctx, r.outcomes[i], r.wantedInDockerfile(r.outcomes[i]))
		}
		if !ok || ctx.Err() != nil {
			break
		}
		r.keep(p, after)
		changed = true
	}
	return changed
}

func (r *repairer) keep(p repair.Proposal, after []Outcome) {
	for name, change := range p.Changes {
		if _, known := r.before[name]; !known {
			r.before[name] = change.Before
		}
		r.drafts[name] = change.After
	}
	r.outcomes = after
	if p.Warning != "" {
		f := p.Ends[0]
		r.warnings = append(r.warnings, "try the repair of "+f.Rule+" in "+f.Path+" before you rely on it: "+p.Warning)
	}
}

// suggest gives each finding in a file the splices that would end it alone, or no fix. Of many in
// one Dockerfile, the first has the fix for all.
func (r *repairer) suggest(ctx context.Context) {
	r.suggestSettings(ctx)
	for _, o := range r.outcomes {
		wanted := r.wantedInDockerfile(o)
		together := 1
		if len(wanted) > repair.MaxSingly {
			together = len(wanted)
		}
		for batch := range slices.Chunk(wanted, together) {
			if p, _, ok := r.editDockerfile(ctx, o, batch); ok {
				findings := o.Results[0].Findings
				findings[slices.Index(findings, p.Ends[0])].Fix = fixOf(p)
			}
		}
	}
}

func fixOf(p repair.Proposal) *lint.Fix {
	fix := &lint.Fix{Summary: p.Summary, Warning: p.Warning}
	for _, name := range slices.Sorted(maps.Keys(p.Changes)) {
		change := p.Changes[name]
		for _, e := range udiff.Lines(string(change.Before), string(change.After)) {
			fix.Edits = append(fix.Edits, edit.Splice{Path: userfile.FromHere(name), Start: e.Start, End: e.End, Text: e.New})
		}
	}
	return fix
}

// editDockerfile returns the first proposal that ends some of the wanted findings, with its check.
func (r *repairer) editDockerfile(ctx context.Context, o Outcome, wanted []lint.Finding) (repair.Proposal, []Outcome, bool) {
	for p := range o.dockerfile.proposals(ctx, wanted) {
		for _, f := range p.Ends {
			r.reasons[f.Fingerprint] = p.Withheld
		}
		if p.Withheld != "" {
			continue
		}
		after := r.try(ctx, p.Changes.Drafts())
		if !breaksAFile(r.outcomes, after) && ends(r.outcomes, after, p.Ends) && !worsens(r.outcomes, after, p.Ends) {
			return p, after, true
		}
	}
	return repair.Proposal{}, nil, false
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
		asked := f.AboutUser && r.units[0].Lint.User != "" && f.Ignored == nil
		if f.Path == o.dockerfile.name && f.Secret == nil && (f.Fails(o.gate) || asked) {
			wanted = append(wanted, f)
		}
	}
	return wanted
}

// remaining returns the last check without the fixes in files, which were tried and failed.
func (r *repairer) remaining() (outcomes []Outcome) {
	for _, o := range r.outcomes {
		for f := range findingsOf(o) {
			if f.Local {
				f.Fix = nil
			}
			if o.dockerfile != nil && r.units[0].SkipImages && f.Rule == string(inspect.RootRunsWritable) {
				f.Advice = strings.TrimPrefix(f.Advice+"; without --skip-images, fix may repair it", "; ")
			}
		}
		outcomes = append(outcomes, r.withReasons(o))
	}
	return outcomes
}

// withReasons also lets go of all that only a repair needs.
func (r *repairer) withReasons(o Outcome) Outcome {
	for f := range findingsOf(o) {
		if reason := r.reasons[f.Fingerprint]; reason != "" {
			f.Advice = "not repaired, since " + reason
		}
	}
	o.dockerfile = nil
	o.container = nil
	return o
}

func findingsOf(outcomes ...Outcome) iter.Seq[*lint.Finding] {
	return func(yield func(*lint.Finding) bool) {
		for _, o := range outcomes {
			for _, result := range o.Results {
				for i := range result.Findings {
					if !yield(&result.Findings[i]) {
						return
					}
				}
			}
		}
	}
}

// breaksAFile reports whether something that could be judged no longer can.
func breaksAFile(before, after []Outcome) bool {
	failed := map[string]bool{}
	for _, o := range before {
		failed[o.Name] = failed[o.Name] || o.Err != nil
	}
	return slices.ContainsFunc(after, func(o Outcome) bool { return o.Err != nil && !failed[o.Name] })
}

// ends reports whether each of some findings is gone or milder.
func ends(before, after []Outcome, ended []lint.Finding) bool {
	return !slices.ContainsFunc(ended, func(f lint.Finding) bool {
		same := func(other lint.Finding) bool {
			return other.Fingerprint == f.Fingerprint && other.Severity >= f.Severity
		}
		return count(after, same) >= count(before, same)
	})
}

// worsens reports whether an edit of a Dockerfile brings a finding that is as bad as those that it ends.
// With a new USER, the other findings are about another account, and were there before.
func worsens(before, after []Outcome, ended []lint.Finding) bool {
	if ended[0].AboutUser {
		return false
	}
	worst := slices.MaxFunc(ended, func(a, b lint.Finding) int { return cmp.Compare(a.Severity, b.Severity) }).Severity
	return count(after, func(f lint.Finding) bool {
		return f.Fails(worst) && count(before, func(old lint.Finding) bool { return old.Fingerprint == f.Fingerprint }) == 0
	}) > 0
}

func count(outcomes []Outcome, match func(lint.Finding) bool) (n int) {
	for f := range findingsOf(outcomes...) {
		if match(*f) {
			n++
		}
	}
	return n
}
