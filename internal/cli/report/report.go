// Package report writes the outcome of a run, in one file per format.
//
// Every format carries the same findings. Whatever a run says may come from a hostile image, so
// each format keeps it from being read as anything but text.
package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/secret"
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
	InToto   Format = "intoto"
)

// Formats lists every format, the default first.
func Formats() []Format { return []Format{Text, JSON, SARIF, Markdown, JUnit, InToto} }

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
	// Verbose makes the text give each finding and change in full, where it would give each cause once.
	Verbose bool
	// Config is the configuration file that was used.
	Config  string
	Notes   []string
	Rules   []*lint.Rule
	Version string
	// Time is when the run began, as RFC 3339 spells it.
	Time  string
	Terms Terms
	// FixCommands holds, by [lint.Result.Target], the command that repairs a target that fix applies to.
	FixCommands map[string][]string
	// FixStops holds, in the same way, why that command would write nothing.
	FixStops map[string][]string
	// FileFix is set if fix would change the files that were checked.
	FileFix *FileFix
	// Fix is nil for a check.
	Fix *Fix

	// parts are the runs that were [Joined].
	parts []Run
}

// A FileFix is what fix would do to the user's files.
type FileFix struct {
	// Command is nil unless the files would then pass.
	Command []string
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
	// InPlace says that Output is the target itself, a file system.
	InPlace bool
	// FlagsToClear would have a real start clear the breaks that are only suspected.
	FlagsToClear []string
}

// Write writes run in the format f. Only [Text] has colour, and is wrapped if w is a terminal.
func Write(w io.Writer, f Format, run Run, colour bool) error {
	run = run.prepared()
	var out bytes.Buffer
	var err error
	switch f {
	case Text:
		writeText(&page{out: &out, width: widthOf(w), colour: colour}, run)
	case JSON:
		err = writeJSON(&out, run)
	case InToto:
		err = writeInToto(&out, run)
	case SARIF:
		err = writeSARIF(&out, run)
	case Markdown:
		writeMarkdown(&out, run)
	case JUnit:
		err = writeJUnit(&out, run)
	default:
		err = fmt.Errorf("unknown format %q", f)
	}
	if err == nil {
		_, err = out.WriteTo(w)
	}
	return err
}

// prepared gathers the notes, and masks the text that has not passed through lint.
func (run Run) prepared() Run {
	if run.Fix != nil {
		run.Fix = new(*run.Fix)
		run.Fix.Output = secret.Mask(run.Fix.Output)
		run.Notes = slices.Concat(run.Fix.Notes, run.Notes)
	}
	run.parts = mapped(run.parts, Run.prepared)
	run.Config = secret.Mask(run.Config)
	run.Notes = mapped(distinct(run.Notes), secret.Mask)
	run.Failures = mapped(run.Failures, func(f Failure) Failure {
		return Failure{secret.Mask(f.Target), secret.Mask(f.Error), secret.Mask(f.Hint)}
	})
	return run
}

// passed reports whether the command exits 0.
func (run Run) passed() bool {
	return len(run.Failures) == 0 && run.Report.Passed() && !run.stoppedByBreak()
}

// stoppedByBreak reports whether start-up would break, without --force to accept that.
func (run Run) stoppedByBreak() bool {
	return slices.ContainsFunc(run.fixes(), func(part Run) bool {
		return part.Fix.BreaksStartUp() && !part.Fix.publishable() && !part.Fix.Written
	})
}

func (f *Fix) publishable() bool { return f.Image != nil || f.Index != nil }

// plan returns what fix did to the target with the given index. It is empty for a check.
func (run Run) plan(target int) rewrite.Plan {
	if run.Fix == nil {
		return rewrite.Plan{}
	}
	return run.Fix.Plans[target]
}
