package rewrite

import (
	"errors"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Result is the outcome of [Harden]. Close it once its image is written.
type Result struct {
	// One of Image and Index is what may be published. Both are nil if findings remain or
	// start-up would break, unless [Options.Force] is set.
	Image v1.Image
	Index v1.ImageIndex
	// Before is the check of the source, and After that of the repaired image.
	Before, After *lint.Report
	// Plans has one entry per platform, in the order of the reports' targets.
	Plans []Plan
	// Notes concern the whole, such as attestations that were dropped.
	Notes []string

	// repaired is what Image or Index become once nothing stands in the way.
	repaired lint.Target
	// suspected holds the unproven breaks of each launch, with nil for a plain run.
	suspected map[*lint.Launch][]string
	temporary []io.Closer
}

// A Plan is what was done to one platform's image.
type Plan struct {
	Platform string   `json:"platform,omitempty"`
	Changes  []Change `json:"changes"`
	// Breaks are the ways in which the repaired image would no longer start as it did.
	Breaks   []string `json:"breaks"`
	Warnings []string `json:"warnings"`
	// Scripts holds those of start-up that were edited.
	Scripts []Script `json:"-"`
	// Source and Repaired are the same if there was nothing to do. Repaired is set even if it
	// must not be published.
	Source   v1.Image `json:"-"`
	Repaired v1.Image `json:"-"`
}

// A Script is a file with its text before and after the repair. Secrets were removed from both.
type Script struct {
	Path          string
	Before, After []byte
}

// A Change is one repair.
type Change struct {
	// Rule and Message are those of the finding. They are empty for what an option asked for.
	Rule    string `json:"rule,omitempty"`
	Message string `json:"message,omitempty"`
	edit.Location
	// Summary completes "fix ...", and Effect "the agent can no longer ...".
	Summary string `json:"summary"`
	Effect  string `json:"effect,omitempty"`
	// Secret says that the change removes one.
	Secret bool `json:"secret,omitempty"`
}

// BreaksStartUp reports whether any platform's repaired image would no longer start as it did.
func (r *Result) BreaksStartUp() bool {
	return slices.ContainsFunc(r.Plans, func(p Plan) bool { return len(p.Breaks) > 0 })
}

// Suspects reports whether a launch has breaks that are only suspected, in steps that could not be followed.
// The launch is one of [lint.Options.Launches], or nil for a plain run.
func (r *Result) Suspects(launch *lint.Launch) bool {
	return slices.ContainsFunc(r.Plans, func(p Plan) bool {
		return slices.ContainsFunc(p.Breaks, func(cause string) bool { return slices.Contains(r.suspected[launch], cause) })
	})
}

// Started records that the repaired image was seen to start under a launch, which clears its [Result.Suspects].
// If nothing else is in the way, the image may then be published.
func (r *Result) Started(launch *lint.Launch) {
	for i := range r.Plans {
		p := &r.Plans[i]
		p.Breaks = slices.DeleteFunc(p.Breaks, func(cause string) bool { return slices.Contains(r.suspected[launch], cause) })
	}
	if r.After.Passed() && !r.BreaksStartUp() {
		r.release()
	}
}

func (r *Result) release() {
	r.Image = r.repaired.Image
	r.Index = r.repaired.Index
}

// Close frees the temporary files that hold the new layers.
func (r *Result) Close() error {
	var errs []error
	for _, file := range r.temporary {
		errs = append(errs, file.Close())
	}
	r.temporary = nil
	return errors.Join(errs...)
}

func (p *Plan) warn(warning string) {
	if warning != "" && !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}
