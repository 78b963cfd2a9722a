package rewrite

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// Rehearse says why [Harden] would give no image for a target, and returns nothing if it would give one.
// The report is that of a check of the target with the same rules and options.
//
// It rewrites no layer: a file that holds a secret is only hidden, and every other redaction is taken to work.
// A success is remembered in the cache, since it costs several checks and may need a layer that an engine must save.
func Rehearse(
	ctx context.Context, target lint.Target, report *lint.Report, rules []*lint.Rule, options lint.Options,
) ([]string, error) {
	if options.Cache == nil || layer.StoreOf(options.Cache) == nil || len(options.Launches) > 0 {
		return rehearse(ctx, target, report, rules, options)
	}
	store := layer.StoreOf(options.Cache)
	key := rehearsalKey(report, rules, options)
	if store.Recall(key) != nil {
		return nil, nil
	}
	// The key has the report, but not an ignore that matches only a finding of the repaired image.
	ignore := options.Ignore
	beyondKey := false
	if ignore != nil {
		options.Ignore = func(f lint.Finding) *lint.Ignored {
			ignored := ignore(f)
			beyondKey = beyondKey || ignored != nil && !lists(report, f)
			return ignored
		}
	}
	causes, err := rehearse(ctx, target, report, rules, options)
	if err == nil && len(causes) == 0 && !beyondKey {
		store.Remember(key, []byte("true"))
	}
	return causes, err
}

func rehearsalKey(report *lint.Report, rules []*lint.Rule, o lint.Options) string {
	inputs := []any{report.Targets, report.FailOn, o.Strict, o.User, o.Deny, o.Protect, o.Limits}
	for _, rule := range rules {
		inputs = append(inputs, rule.ID, rule.Severity)
	}
	text, _ := json.Marshal(inputs) // plain data cannot fail
	return "rehearsal of " + oci.Digest(text).Hex
}

func lists(report *lint.Report, f lint.Finding) bool {
	return slices.ContainsFunc(report.Targets, func(t lint.Result) bool {
		return slices.ContainsFunc(t.Findings, func(other lint.Finding) bool { return other.Fingerprint == f.Fingerprint })
	})
}

func rehearse(
	ctx context.Context, target lint.Target, report *lint.Report, rules []*lint.Rule, options lint.Options,
) ([]string, error) {
	ignore := options.Ignore
	options.Ignore = func(f lint.Finding) *lint.Ignored {
		if f.Fix != nil && stageOf(f) == redaction {
			return &lint.Ignored{}
		}
		if ignore == nil {
			return nil
		}
		return ignore(f)
	}
	h, err := newHardener(target, rules, Options{Options: options})
	if err != nil {
		return nil, err
	}
	defer h.result.Close()
	h.result.Before = report
	contents, err := oci.Walk(artifactOf(target), h.Platform, h.limits)
	if err != nil {
		return nil, err
	}
	var causes []string
	for i, member := range contents.Images {
		r, err := h.newRepair(ctx, member, report.Targets[i].Findings)
		if err != nil {
			return nil, err
		}
		if err := r.perform(ctx, r.hideSecrets); err != nil {
			return nil, err
		}
		for _, f := range r.findings {
			if f.Fails(report.FailOn) {
				causes = append(causes, f.Rule+" would remain: "+f.Message)
			}
		}
		causes = append(causes, r.plan.Breaks...)
	}
	return causes, nil
}

// hideSecrets stands in for the redactions, as far as start-up can tell them.
func (r *repair) hideSecrets(ctx context.Context) error {
	var removals []edit.Edit
	for _, f := range sparingIgnored(r.findings) {
		dropsFile := f.Fix != nil && len(only[edit.Purge](f.Fix.Edits)) > 0
		if dropsFile && f.Fails(r.result.Before.FailOn) && f.Secret != nil && f.Secret.Visible {
			removals = append(removals, edit.Remove{Path: f.Path})
		}
	}
	isRedaction := func(f lint.Finding) bool { return f.Fix != nil && stageOf(f) == redaction }
	r.findings = slices.DeleteFunc(slices.Clone(r.findings), isRedaction)
	if r.User != "" || len(r.Launches) > 0 {
		r.findings = nil // they are those of that account, or were planned without the launches
	}
	if len(removals) == 0 {
		return nil
	}
	return r.apply(ctx, lint.Finding{Fix: &lint.Fix{Edits: removals}})
}
