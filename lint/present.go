package lint

import (
	"context"
	"slices"

	"github.com/imgharden/imgharden/internal/inspect"
)

// judgeImage judges an image together with its launch, if it has one.
func (c checker) judgeImage(ctx context.Context, target Target, input inspect.Input) (Result, error) {
	if input.Launch != nil && input.Launch.Present != nil {
		return c.judgePresent(ctx, target, input)
	}
	if err := input.ReadHost(); err != nil {
		return Result{}, err
	}
	return c.judge(ctx, target, input)
}

// judgePresent judges a container that exists as it is now, and marks the findings that its image and
// its launch alone do not give.
func (c checker) judgePresent(ctx context.Context, target Target, input inspect.Input) (Result, error) {
	now, err := input.AsItIsNow(ctx)
	if err != nil {
		return Result{}, err
	}
	result, err := c.judge(ctx, target, now)
	if err != nil || len(result.Findings) == 0 {
		return result, err
	}
	if err := input.ReadHost(); err != nil {
		return Result{}, err
	}
	// This fails if the agent's account was only added at run time. All that concerns it then came later.
	atStart, _ := c.judge(ctx, target, input)
	for i, f := range result.Findings {
		earlier := slices.IndexFunc(atStart.Findings, func(old Finding) bool {
			return old.Fingerprint == f.Fingerprint && (f.Secret == nil || old.layerIndex() == f.layerIndex() && old.Line == f.Line)
		})
		switch {
		case earlier >= 0 && f.Secret != nil:
			f = atStart.Findings[earlier] // It is about the image, whatever became of the file.
		case earlier >= 0:
			f.Layer = atStart.Findings[earlier].Layer
		case f.Secret == nil:
			f = aroseLater(f)
		}
		result.Findings[i] = f
	}
	return result, ctx.Err()
}

func aroseLater(f Finding) Finding {
	f.AfterStart = true
	f.Layer = nil
	f.Message += "; this arose after the container started"
	if f.Fix != nil { // It would repair the image, which does not have the fault.
		f.Fix = nil
		f.Advice = "find what made the change, stop that, and replace the container"
	}
	return f
}
