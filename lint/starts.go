package lint

import (
	"context"
	"slices"

	"github.com/imgharden/imgharden/internal/inspect"
)

// fitFixesToLaunches plans each fix again, with the commands of [Options.Launches] as a part of start-up.
// Only the fixes are taken from that: the commands may be scripts that the agent can change, so no
// finding may rest on them.
func (c checker) fitFixesToLaunches(ctx context.Context, input inspect.Input, findings []Finding) error {
	inImage := func(f Finding) bool { return f.Fix != nil && !f.Local && f.Secret == nil }
	if len(c.options.Launches) == 0 || !slices.ContainsFunc(findings, inImage) {
		return nil
	}
	if err := input.ReadOtherStarts(ctx, convert(c.options.Launches, (*Launch).facts)); err != nil {
		return err
	}
	planned, err := c.judge(ctx, Target{}, input)
	if err != nil {
		return err
	}
	for i, f := range findings {
		same := func(other Finding) bool { return other.Fingerprint == f.Fingerprint && other.Line == f.Line }
		if j := slices.IndexFunc(planned.Findings, same); j >= 0 && inImage(f) {
			findings[i].Fix = planned.Findings[j].Fix
			findings[i].Advice = planned.Findings[j].Advice
		}
	}
	return nil
}
