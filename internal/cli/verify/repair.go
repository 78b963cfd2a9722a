package verify

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// Repair starts the repaired image under each launch, or else plainly, and puts what it saw in the result's
// last check. A start that goes well clears the breaks that were only suspected.
func (v Verifier) Repair(ctx context.Context, result *rewrite.Result, launches []*lint.Launch) error {
	i, err := v.runnable(ctx, result)
	if err != nil {
		return err
	}
	for _, l := range launches {
		if err := v.repairUnder(ctx, result, i, l); err != nil {
			return err
		}
	}
	if len(launches) == 0 || result.Suspects(nil) {
		return v.repairUnder(ctx, result, i, nil)
	}
	return nil
}

// repairUnder does not count a failure to start if the source fails in the same way, as one that needs a network does.
func (v Verifier) repairUnder(ctx context.Context, result *rewrite.Result, platform int, l *lint.Launch) error {
	plan := &result.Plans[platform]
	after := &result.After.Targets[platform]
	suspects := result.Suspects(l)
	seen, err := v.start(ctx, lint.Target{Name: after.Target, Origin: after.Origin, Image: plan.Repaired, Launch: l},
		"", suspects)
	if err != nil {
		return fmt.Errorf("verifying the repaired image: %w", err)
	}
	refusals := refusalsIn(seen.output)
	if seen.failure != nil || len(refusals) > 0 {
		v.Lint.User = "" // The repair may have made that account.
		// Whatever else came of the source, only its own failure to start excuses the repair.
		source, _ := v.start(ctx, lint.Target{Image: plan.Source, Launch: l}, "", suspects)
		earlier := refusalsIn(source.output)
		refusals = slices.DeleteFunc(refusals, func(line string) bool { return slices.Contains(earlier, line) })
		if seen.failure != nil && seen.failure.isLike(source.failure) && len(refusals) == 0 {
			seen.Observed[0].Expected = seen.Observed[0].Seen
			seen.Observed[0].Fails = false
			plan.Warnings = append(plan.Warnings, "start-up was not seen to work, since the source fails in the same way; "+
				"give what it needs with --launch FILE, or with a run command after --")
		}
	}
	if len(refusals) > 0 {
		printed := secret.Mask(fmt.Sprintf("%.200q", refusals[0]))
		if suspects { // It is why the stop stays.
			seen.Observed = append(seen.Observed, lint.Observation{Probe: "refusals", Expected: none, Seen: printed, Fails: true})
		} else {
			plan.Warnings = append(plan.Warnings, "start-up is now refused root: it printed "+printed)
		}
	}
	absorb(after, seen.Result, l != nil)
	if suspects && seen.failure == nil && seen.unfinished == "" && len(refusals) == 0 {
		result.Started(l)
		result.Notes = append(result.Notes, "some of start-up could not be followed, but it was seen to work after the repair")
	}
	return ctx.Err()
}

// absorb adds a start to the check of the repaired image. What a launch itself leaves open is no fault of the image.
func absorb(after *lint.Result, seen lint.Result, launched bool) {
	earlier := after.Observed
	if launched {
		seen.Findings = slices.DeleteFunc(slices.Clone(seen.Findings), func(f lint.Finding) bool { return !f.AfterStart })
		seen.Observed = slices.DeleteFunc(slices.Clone(seen.Observed), func(o lint.Observation) bool {
			return o.Probe == "verdict" || o.Probe == "engine-socket"
		})
		if !slices.ContainsFunc(seen.Findings, func(f lint.Finding) bool { return f.Severity > lint.Low }) &&
			!slices.ContainsFunc(seen.Observed, func(o lint.Observation) bool { return o.Fails }) {
			seen.Verdict = after.Verdict
		}
	}
	*after = model{Result: *after}.worsenedBy(seen)
	after.Observed = append(earlier, after.Observed...)
}

// runnable returns the position of the one platform that is started.
func (v Verifier) runnable(ctx context.Context, result *rewrite.Result) (int, error) {
	if len(result.Plans) == 1 {
		return 0, nil
	}
	own, err := v.Engine.Platform(ctx)
	if err != nil {
		return 0, err
	}
	for i, plan := range result.Plans {
		if platform, err := v1.ParsePlatform(plan.Platform); err == nil && platform.Satisfies(*own) {
			result.Notes = append(result.Notes, "only "+plan.Platform+" was started, since the engine runs that")
			return i, nil
		}
	}
	return 0, cannotObserve("the engine runs none of the image's platforms", "choose one with --platform")
}
