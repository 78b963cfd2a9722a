package verify

import (
	"context"
	"fmt"
	"regexp"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// digits differ between two runs that fail alike, in times and process IDs.
var digits = regexp.MustCompile(`\d+`)

// Repair starts the repaired image, and puts what it saw in the result's last check.
// A failure to start does not count if the source fails in the same way, as one that needs a network does.
func (v Verifier) Repair(ctx context.Context, result *rewrite.Result) error {
	i, err := v.runnable(ctx, result)
	if err != nil {
		return err
	}
	plan, after := &result.Plans[i], &result.After.Targets[i]
	seen, err := v.start(ctx, lint.Target{Name: after.Target, Origin: after.Origin, Image: plan.Repaired}, "")
	if err != nil {
		return fmt.Errorf("verifying the repaired image: %w", err)
	}
	if why, failed := startFailure(seen); failed {
		v.Lint.User = "" // The repair may have made that account.
		// Whatever else came of the source, only its own failure to start excuses the repair.
		source, _ := v.start(ctx, lint.Target{Image: plan.Source}, "")
		before, _ := startFailure(source)
		if digits.ReplaceAllString(before, "") == digits.ReplaceAllString(why, "") {
			seen.Observed[0].Expected, seen.Observed[0].Fails = before, false
			plan.Warnings = append(plan.Warnings, "nothing was observed: with no network, the source does not start "+
				"either; start the result as you would use it, and verify container:NAME")
		}
	}
	after.Verdict, after.RootPath, after.Findings = seen.Verdict, seen.RootPath, seen.Findings
	after.Notes, after.Observed = seen.Notes, seen.Observed
	return ctx.Err()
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
