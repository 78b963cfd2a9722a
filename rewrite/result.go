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

	temporary []io.Closer
}

// A Plan is what was done to one platform's image.
type Plan struct {
	Platform string   `json:"platform,omitempty"`
	Changes  []Change `json:"changes"`
	// Breaks are the ways in which the repaired image would no longer start as it did.
	Breaks   []string `json:"breaks"`
	Warnings []string `json:"warnings"`
	// Source and Repaired are the same if there was nothing to do. Repaired is set even if it
	// must not be published.
	Source   v1.Image `json:"-"`
	Repaired v1.Image `json:"-"`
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
