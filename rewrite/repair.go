package rewrite

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/privilege/impact"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// maxRounds bounds checking and repairing. A round makes at most one repair per file, so this is
// also how many findings one file can have. What is left fails the last check.
const maxRounds = 500

// A repair is the work on one platform's image.
type repair struct {
	*hardener
	plan  Plan
	draft *draft
	// source is the image as it was.
	source *inspect.Image
	// findings are those of the draft as it stands, or nil if it changed since.
	findings []lint.Finding
	// recorded holds the findings that the plan lists, since a repair can take several rounds.
	recorded map[string]bool
	// analysed holds the subjects of the source and of the draft as it stands, since several steps need them.
	analysed map[*inspect.Image][]*inspect.Subject
}

func (h *hardener) newRepair(ctx context.Context, member oci.Member, findings []lint.Finding) (*repair, error) {
	d, err := h.newDraft(ctx, member)
	if err != nil {
		return nil, err
	}
	return &repair{
		hardener: h, draft: d, source: d.facts, findings: findings,
		recorded: map[string]bool{}, analysed: map[*inspect.Image][]*inspect.Subject{},
		plan: Plan{Platform: member.Platform.String(), Source: member.Image, Changes: []Change{}, Breaks: []string{}, Warnings: []string{}},
	}, nil
}

// perform completes the plan. Redact takes the secrets out.
func (r *repair) perform(ctx context.Context, redact func(context.Context) error) error {
	// Secrets go first, so that no repaired copy of a file can bring one back.
	for _, step := range []func(context.Context) error{
		r.removePaths, redact, r.switchUser, r.installPolicies, r.separateEnvironments, r.repairAll,
		r.prepareVolumes, r.renewHostKeys, r.stageDescriptor,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	r.plan.Repaired = r.draft.image
	if err := r.readScripts(ctx, r.plan.Scripts, func(s *Script, text []byte) { s.After = text }); err != nil {
		return err
	}
	for _, command := range r.draft.changedCommands {
		r.plan.warn(command + " held a secret and was changed: pass the real value at launch")
	}
	return r.findBreaks(ctx)
}

func (r *repair) redactAll(ctx context.Context) error { return r.repairUpTo(ctx, redaction) }
func (r *repair) repairAll(ctx context.Context) error { return r.repairUpTo(ctx, everything) }

func (r *repair) repairUpTo(ctx context.Context, last stage) error {
	seen := map[v1.Hash]bool{}
	var fruitless []string
	for range maxRounds {
		if r.findings == nil {
			report, err := r.check(ctx, lint.Target{Image: r.draft.image, Launch: r.launch})
			if err != nil {
				return err
			}
			r.findings = report.Targets[0].Findings
		}
		batch := nextBatch(slices.DeleteFunc(sparingIgnored(r.findings), func(f lint.Finding) bool {
			isDue := f.Fails(r.result.Before.FailOn) && r.draft.canApply(f.Fix) && stageOf(f) <= last
			isOverruled := f.AboutUser && r.User != ""
			return !isDue || isOverruled || slices.Contains(fruitless, f.Fingerprint)
		}))
		if len(batch) == 0 {
			return nil
		}
		seen[r.draft.digest] = true
		if err := r.apply(ctx, batch...); err != nil {
			return err
		}
		// A repair that leads back to a known image must not keep the others from their turn.
		for _, f := range batch {
			if seen[r.draft.digest] {
				fruitless = append(fruitless, f.Fingerprint)
			}
		}
	}
	return nil
}

func (r *repair) apply(ctx context.Context, batch ...lint.Finding) error {
	var edits []edit.Edit
	for _, f := range batch {
		edits = append(edits, f.Fix.Edits...)
		r.record(f)
	}
	if err := r.noteScripts(ctx, batch); err != nil {
		return err
	}
	r.findings = nil
	if r.draft.facts != r.source {
		delete(r.analysed, r.draft.facts)
	}
	return r.draft.apply(ctx, edits)
}

func (r *repair) record(f lint.Finding) {
	if key := fmt.Sprint(f.Fingerprint, f.Path, f.Fix.Summary); !r.recorded[key] {
		r.recorded[key] = true
		r.plan.Changes = append(r.plan.Changes, Change{
			Rule: f.Rule, Message: f.Message, Location: f.Location,
			Summary: f.Fix.Summary, Effect: f.Fix.Effect, Secret: f.Secret != nil,
		})
		r.plan.warn(f.Fix.Warning)
	}
}

// request makes a change that an option asks for. Its plan sees the draft as it stands, may be
// called several times as a rule is, and returns nil if there is nothing to do.
func (r *repair) request(ctx context.Context, path string, plan func(*inspect.Subject) (*lint.Fix, error)) error {
	var fix *lint.Fix
	err := r.withSubjects(ctx, r.draft.facts, func(subjects []*inspect.Subject) (err error) {
		fix, err = plan(subjects[0])
		return err
	})
	if err != nil || fix == nil {
		return err
	}
	return r.apply(ctx, lint.Finding{Location: edit.Location{Path: path}, Fix: fix})
}

// withSubjects analyses the source or the draft, and again only if use asks for a file that was not read yet.
func (r *repair) withSubjects(ctx context.Context, image *inspect.Image, use func([]*inspect.Subject) error) error {
	isCurrent := r.analysed[image] != nil
	return r.asImageUser(func(user string) error {
		return image.RunUntilLoaded(ctx, func() error {
			if !isCurrent {
				settings := inspect.Settings{User: user, Limits: r.limits}
				subjects, err := inspect.Subjects(inspect.Input{Image: image, Settings: settings})
				if err != nil {
					return err
				}
				r.analysed[image] = subjects
			}
			isCurrent = false // a further call means that more was read
			return use(r.analysed[image])
		})
	})
}

// compare shows the source and the draft side by side, unless they are the same. It may do so several times.
func (r *repair) compare(ctx context.Context, use func(before, after []*inspect.Subject)) error {
	if r.draft.facts == r.source {
		return nil
	}
	return r.withSubjects(ctx, r.source, func(before []*inspect.Subject) error {
		return r.withSubjects(ctx, r.draft.facts, func(after []*inspect.Subject) error {
			use(before, after)
			return nil
		})
	})
}

func (r *repair) findBreaks(ctx context.Context) error {
	var breaks []impact.Break
	err := r.compare(ctx, func(before, after []*inspect.Subject) {
		breaks = nil
		for i, s := range before {
			breaks = append(breaks, impact.Breaks(s.Privilege, after[min(i, len(after)-1)].Privilege)...)
		}
	})
	if err != nil {
		return err
	}
	r.recordBreaks(nil, breaks)
	for _, l := range append(slices.Clone(r.Launches), r.launch) {
		if l == nil || r.draft.facts == r.source {
			continue
		}
		before := inspect.Input{Image: r.source, Launch: inspect.LaunchOf(l), Settings: inspect.Settings{Limits: r.limits}}
		after := before
		after.Image = r.draft.facts
		breaks, err := inspect.Breaks(ctx, before, after)
		if err != nil {
			return err
		}
		r.recordBreaks(l, breaks)
	}
	return nil
}

func (r *repair) recordBreaks(launch *lint.Launch, breaks []impact.Break) {
	for _, b := range breaks {
		cause := secret.Mask(b.Cause)
		if b.Warning {
			r.plan.warn(cause)
			continue
		}
		if !slices.Contains(r.plan.Breaks, cause) {
			r.plan.Breaks = append(r.plan.Breaks, cause)
		}
		if b.Unproven {
			r.result.suspected[launch] = append(r.result.suspected[launch], cause)
		}
	}
}
