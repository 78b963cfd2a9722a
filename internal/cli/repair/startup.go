package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/privilege/impact"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
)

// unlessItBreaks proposes changes, unless they would break start-up.
func (r *Recipe) unlessItBreaks(ctx context.Context, ends []lint.Finding, summary string, changes userfile.Changes) Proposal {
	warnings, err := r.wouldBreak(ctx, changes)
	if err != nil {
		return withheld(ends, err)
	}
	show := func(text string) string { return secret.Mask(unknown.Show(text)) }
	return Proposal{Ends: ends, Changes: changes, Summary: show(summary), Warning: show(strings.Join(warnings, "; "))}
}

// A start is one build of the Dockerfile, before and after its repair, and the launch that starts it.
type start struct {
	before, after *dockerfile.File
	// launch is nil for a plain run.
	launch *launch.Container
}

// wouldBreak returns what changes would break at start-up as an error. Else it warns of what they might.
func (r *Recipe) wouldBreak(ctx context.Context, changes userfile.Changes) (warnings []string, err error) {
	repaired, err := r.file.With(changes.Drafts())
	if err != nil {
		return nil, err
	}
	var starts []start
	for _, c := range r.starts() {
		starts = append(starts, start{r.file, repaired, c})
	}
	heirs := repaired.Heirs()
	for i, heir := range r.file.Heirs() {
		starts = append(starts, start{heir, heirs[i], nil})
	}
	for _, s := range starts {
		startUp := "start-up"
		if s.launch != nil {
			startUp += " under " + s.launch.At.Path
		}
		breaks, err := r.breaksOf(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be followed: %w", startUp, err)
		}
		for _, b := range breaks {
			if b.Unproven && !b.Warning {
				return nil, errors.New(startUp + " may break: " + b.Cause + "; build the image, and try fix --verify on that")
			}
			if !b.Warning {
				return nil, errors.New(startUp + " would break: " + b.Cause)
			}
			if !slices.Contains(warnings, b.Cause) {
				warnings = append(warnings, b.Cause)
			}
		}
	}
	return warnings, nil
}

// starts returns the launches that build the Dockerfile, after nil for a plain run.
func (r *Recipe) starts() []*launch.Container {
	if len(r.Launches) == 0 && r.sketching.Launch != nil {
		return []*launch.Container{nil, r.sketching.Launch}
	}
	return append([]*launch.Container{nil}, r.Launches...)
}

func (r *Recipe) breaksOf(ctx context.Context, s start) ([]impact.Break, error) {
	before, err := r.started(ctx, s.launch, s.before)
	if err != nil {
		return nil, err
	}
	after, err := r.started(ctx, s.launch, s.after)
	if err != nil {
		return nil, err
	}
	return inspect.Breaks(ctx, before, after)
}

// started returns a Dockerfile as a launch builds and starts it, which may be another stage on another base.
func (r *Recipe) started(ctx context.Context, c *launch.Container, file *dockerfile.File) (inspect.Input, error) {
	if c != nil && c != r.sketching.Launch {
		built, err := file.BuiltAs(c.Build)
		if err != nil {
			return inspect.Input{}, err
		}
		file = built
	}
	options := r.sketching
	options.Launch = c
	if file.Base != r.file.Base {
		options.Base = nil
	}
	sketch, err := file.Sketch(ctx, options)
	if err != nil {
		return inspect.Input{}, err
	}
	settings := inspect.Settings{User: r.Options.User, Limits: r.Limits}
	return inspect.Input{Image: sketch.Image, Launch: c, Sketch: sketch, Settings: settings}, nil
}
