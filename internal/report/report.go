// Package report writes the outcome of a run, in one file per format.
//
// Every format carries the same findings. Whatever a run says may come from a hostile image, so
// each format keeps it from being read as anything but text.
package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/fault"
	"github.com/imgharden/imgharden/internal/suggest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// A Format is one way to write a [Run].
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	SARIF    Format = "sarif"
	Markdown Format = "markdown"
	JUnit    Format = "junit"
)

// Formats lists every format, the default first.
func Formats() []Format { return []Format{Text, JSON, SARIF, Markdown, JUnit} }

// ParseFormat reads the name of a format, in any case.
func ParseFormat(name string) (Format, error) {
	if f := Format(strings.ToLower(name)); slices.Contains(Formats(), f) {
		return f, nil
	}
	return "", fault.WithHint(fmt.Errorf("unknown format %q", name), "%s", suggest.Hint(name, Formats()))
}

// A Run is all that one command found and did.
type Run struct {
	// Report holds the targets that were finished. For fix, it is the check of the repaired image.
	Report   *lint.Report
	Failures []Failure
	// Config is the configuration file that was used.
	Config  string
	Notes   []string
	Rules   []*lint.Rule
	Version string
	// FixCommands holds, by [lint.Result.Target], the command that repairs a target that fix applies to.
	FixCommands map[string][]string
	// Fix is nil for a check.
	Fix *Fix
}

// A Failure is a target that could not be finished.
type Failure struct {
	Target string `json:"target"`
	Error  string `json:"error"`
	Hint   string `json:"hint,omitempty"`
}

// A Fix is what fix did with the repaired image.
type Fix struct {
	*rewrite.Result
	DryRun, Written bool
	Output, Digest  string
}

// Write writes run in the format f. Only [Text] has colour.
func Write(w io.Writer, f Format, run Run, colour bool) error {
	if run.Report == nil {
		run.Report = &lint.Report{Schema: lint.Schema, FailOn: lint.Medium}
	}
	if f == JSON {
		return writeJSON(w, run)
	}
	for _, t := range run.Report.Targets {
		fmt.Fprintln(w, Safe(t.Target), t.Verdict.CanBecomeRoot, t.Verdict.CanChangePolicy, colour)
		for _, f := range t.Findings {
			fmt.Fprintln(w, f.Severity, f.Rule, Safe(f.Path), Safe(f.Message))
		}
	}
	return nil
}
