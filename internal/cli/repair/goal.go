package repair

import (
	"context"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// A goal is what fix would make of the image that a Dockerfile builds.
type goal struct {
	sketch *dockerfile.Sketch
	result *rewrite.Result
	image  *inspect.Image
	// ends are the findings of the Dockerfile that the image no longer has.
	ends []lint.Finding
}

// goalFor repairs some findings, and those that come to light on the way. The caller closes the result.
func (r *Recipe) goalFor(ctx context.Context, findings []lint.Finding) (*goal, error) {
	options := rewrite.Options{Options: r.Options}
	options.Platform = nil
	options.Progress = nil
	options.Ignore = func(f lint.Finding) *lint.Ignored {
		// No later instruction can take a secret out of a layer.
		if f.Secret != nil || indexOf(r.Findings, f) >= 0 && indexOf(findings, f) < 0 {
			return &lint.Ignored{}
		}
		if r.Options.Ignore == nil {
			return nil
		}
		return r.Options.Ignore(f)
	}
	for _, c := range r.starts()[1:] {
		l := &lint.Launch{}
		inspect.SetLaunch(l, c)
		options.Launches = append(options.Launches, l)
	}
	result, err := rewrite.Harden(ctx, lint.Target{Image: r.sketch.Artifact, Launch: r.Target.Launch}, r.Rules, options)
	if err != nil {
		return nil, err
	}
	g := &goal{sketch: r.sketch, result: result}
	g.image, err = inspect.Load(ctx, result.Plans[0].Repaired, r.sketching.Store, r.Limits, nil)
	if err != nil {
		result.Close()
		return nil, err
	}
	before := result.Before.Targets[0].Findings
	after := result.After.Targets[0].Findings
	for _, f := range findings {
		if i := indexOf(after, f); indexOf(before, f) >= 0 && (i < 0 || after[i].Severity < f.Severity) {
			g.ends = append(g.ends, f)
		}
	}
	return g, nil
}

func indexOf(findings []lint.Finding, f lint.Finding) int {
	return slices.IndexFunc(findings, func(other lint.Finding) bool { return other.Fingerprint == f.Fingerprint })
}

// faultOf describes one of the findings that the goal ends.
func (g *goal) faultOf(ctx context.Context, placed lint.Finding) dockerfile.Fault {
	findings := g.result.Before.Targets[0].Findings
	f := findings[indexOf(findings, placed)]
	fault := dockerfile.Fault{Line: placed.Line, Path: f.Path, Key: f.Key}
	if repaired := g.image.Tree.Lstat(f.Path); repaired != nil {
		fault.Mode = repaired.Mode
	}
	if f.Line == 0 {
		return fault
	}
	// Without the rules, only the edits that need none are tried.
	_ = inspect.RunUntilAllLoaded(ctx, []*inspect.Image{g.sketch.Image, g.image}, func() error {
		before, _ := g.sketch.Image.Tree.ReadFile(f.Path)
		after, _ := g.image.Tree.ReadFile(f.Path)
		old := linesOf(string(before))
		fault.Rules = slices.DeleteFunc(linesOf(string(after)), func(line string) bool { return slices.Contains(old, line) })
		return nil
	})
	return fault
}

// changedFiles returns the regular files that the repair changed in any way.
func (g *goal) changedFiles() (names []string) {
	for _, l := range g.image.Layers[len(g.sketch.Image.Layers):] {
		for _, e := range l.Entries {
			if f := g.image.Tree.Lstat(e.Path); e.Kind == layer.Node && f != nil && f.Mode.IsRegular() {
				names = append(names, e.Path)
			}
		}
	}
	return names
}

func (g *goal) summary() string {
	var summaries []string
	for _, c := range g.result.Plans[0].Changes {
		if !slices.Contains(summaries, c.Summary) {
			summaries = append(summaries, c.Summary)
		}
	}
	return unknown.Show(strings.Join(summaries, ", and "))
}

// warning holds those of the repairs themselves. What start-up loses is judged on the edited Dockerfile.
func (g *goal) warning() string {
	var warnings []string
	for _, f := range g.result.Before.Targets[0].Findings {
		if indexOf(g.ends, f) >= 0 && f.Fix != nil && f.Fix.Warning != "" && !slices.Contains(warnings, f.Fix.Warning) {
			warnings = append(warnings, f.Fix.Warning)
		}
	}
	return unknown.Show(strings.Join(warnings, "; "))
}
