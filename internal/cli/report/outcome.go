package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// An outcome is the end of a report: how the run went, and what to do next.
type outcome struct {
	// word is the answer, such as "Passed", and sentence goes on from it.
	word, sentence string
	steps          []step
}

// A step is a sentence, which may lead up to something that the user will copy.
type step struct{ text, literal string }

func (s step) String() string { return join(" ", s.text, s.literal) }

func (run Run) outcome() outcome {
	o := outcome{word: "Passed", sentence: run.tally()}
	switch {
	case len(run.Failures) > 0:
		o.word = "Not finished"
		o.sentence = count(len(run.Failures), "error.", "errors.")
		if len(run.failing()) > 0 {
			o.sentence += " " + run.tally()
		}
	case !run.passed():
		o.word = "Failed"
	}
	if run.Fix == nil {
		o.steps = run.repairSteps()
	} else {
		o.steps = run.fixSteps()
	}
	return o
}

func (run Run) findings() []lint.Finding {
	return slices.Concat(mapped(run.Report.Targets, func(t lint.Result) []lint.Finding { return t.Findings })...)
}

func (run Run) fails(f lint.Finding) bool { return f.Fails(run.Report.FailOn) }
func (run Run) failing() []lint.Finding   { return filtered(run.findings(), run.fails) }

// tally counts the findings, as in "3 findings at or above medium (1 critical, 2 high). Also 4 low."
func (run Run) tally() string {
	failing := run.failing()
	gate := " at or above " + run.Report.FailOn.String()
	text := "no findings" + gate
	if len(failing) > 0 {
		text = count(len(failing), "finding", "findings") + gate + " (" + bySeverity(failing) + ")"
	}
	if run.Fix != nil {
		text += " after the repair"
	}
	if run.stoppedByBreak() {
		text = "start-up would break; " + text
	}
	below := bySeverity(filtered(run.findings(), func(f lint.Finding) bool { return f.Ignored == nil && !run.fails(f) }))
	if n := len(filtered(run.findings(), func(f lint.Finding) bool { return f.Ignored != nil })); n > 0 {
		below = join(", ", below, fmt.Sprintf("%d ignored", n))
	}
	text = join("; ", text, below) + "."
	if run.passed() {
		return join(" ", text, run.openPath())
	}
	return join(" ", text, strings.Join(distinct(mapped(run.Report.Targets, run.strictFailure)), " "))
}

// strictFailure names what fails a target besides findings: an observation, or an answer that --strict does not take.
func (run Run) strictFailure(t lint.Result) string {
	if cause := failedObservation(t); cause != "" {
		return cause
	}
	for _, q := range questions(t.Verdict) {
		if run.Report.Strict && q.strict && q.answer != lint.No {
			return fmt.Sprintf("With --strict, %q must be no, and is %s.", q.label, q.answer)
		}
	}
	return ""
}

// openPath keeps a gate that was passed through ignores from reading as a closed image.
func (run Run) openPath() string {
	for i := range questions(lint.Verdict{}) {
		for _, t := range run.Report.Targets {
			if q := questions(t.Verdict)[i]; q.answer == lint.Yes {
				return "Even so, the agent " + strings.ToLower(q.label) + "."
			}
		}
	}
	return ""
}

func bySeverity(findings []lint.Finding) (text string) {
	for level := lint.Critical; level >= lint.Low; level-- {
		if n := len(filtered(findings, func(f lint.Finding) bool { return f.Severity == level })); n > 0 {
			text = join(", ", text, fmt.Sprintf("%d %s", n, level))
		}
	}
	return text
}

// repairSteps gives the fix command of each target that it would help.
func (run Run) repairSteps() (steps []step) {
	total := len(run.failing())
	for _, platforms := range grouped(run.Report.Targets, func(t lint.Result) string { return t.Target }) {
		var failing []lint.Finding
		for _, t := range platforms {
			failing = append(failing, filtered(t.Findings, run.fails)...)
		}
		argv := run.FixCommands[platforms[0].Target]
		n := len(filtered(failing, func(f lint.Finding) bool { return f.Fix != nil }))
		text := fmt.Sprintf("To repair %d of them (nothing is written while others fail):", n)
		switch stops := run.FixStops[platforms[0].Target]; {
		case n == 0 || argv == nil:
			continue
		case len(stops) > 0:
			steps = append(steps, step{text: "fix would stop: " + secret.Mask(stops[0])})
			text = "For each cause and its next step:"
			argv = append(slices.Clip(argv), "--dry-run")
		case total == 1:
			text = "To repair it:"
		case n == total:
			text = fmt.Sprintf("To repair all %d:", n)
		case n == len(failing):
			text = fmt.Sprintf("To repair %d of them:", n)
		}
		steps = append(steps, step{text, Quote(mapped(argv, secret.Mask))})
	}
	switch {
	case run.FileFix == nil:
	case run.FileFix.Command == nil:
		steps = append(steps, step{text: "fix can repair only a part of this: it prints a diff, and lists the rest."})
	default:
		steps = append(steps, step{"To repair the files:", Quote(mapped(run.FileFix.Command, secret.Mask))})
	}
	return steps
}

// fixSteps says what was written, or why nothing was and how to go on.
func (run Run) fixSteps() (steps []step) {
	if len(run.parts) > 0 {
		return run.joinedSteps()
	}
	fix := run.Fix
	changed := slices.ContainsFunc(fix.Plans, func(p rewrite.Plan) bool { return len(p.Changes) > 0 })
	switch {
	case fix.InPlace:
		return run.inPlaceSteps(changed)
	case fix.Written && (!run.Report.Passed() || fix.BreaksStartUp()):
		steps = []step{{"Written anyway, because of --force:", fix.Output}}
	case fix.Written && !changed:
		steps = []step{{"Nothing to repair. Copied unchanged to", fix.Output}}
	case fix.Written:
		steps = []step{{"Wrote", fix.Output}}
	case fix.DryRun && fix.publishable() && fix.Output != "":
		return []step{{"Dry run: nothing was written. A real run would write", fix.Output}}
	case fix.DryRun && fix.publishable():
		return []step{{text: "Dry run: nothing was written."}}
	case fix.DryRun:
		return append([]step{{text: "Dry run: nothing was written. A real run would stop here too."}}, run.decisions()...)
	default:
		return append([]step{{text: "Nothing was written."}}, run.decisions()...)
	}
	if fix.Digest != "" {
		steps = append(steps, step{"Digest to sign:", fix.Digest})
	}
	return steps
}

func (run Run) inPlaceSteps(changed bool) (steps []step) {
	switch fix := run.Fix; {
	case !changed:
		steps = []step{{text: "Nothing was changed."}}
	case fix.Written:
		steps = []step{{"Repaired in place:", fix.Output}}
	case fix.BreaksStartUp():
		steps = []step{{"Nothing was written. To repair it although start-up would break, add", "--write --force"}}
	default:
		steps = []step{{"Nothing was written. To make these repairs, add", "--write"}}
	}
	return steps
}

// decisions lists the decisions that fix leaves to the user.
func (run Run) decisions() (steps []step) {
	if len(run.Failures) > 0 || run.passed() {
		return nil
	}
	failing := run.failing()
	if slices.ContainsFunc(failing, func(f lint.Finding) bool { return f.AboutUser }) {
		steps = append(steps, step{"To run as another account, which fix creates if it is missing, add", "--user NAME"})
	}
	if flags := run.Fix.FlagsToClear; flags != nil {
		steps = append(steps, step{"To start the image, and write it if start-up works, add", Quote(flags)})
	}
	var removals []string
	for _, name := range distinct(mapped(filtered(failing, isUnrepairableSecret), func(f lint.Finding) string { return f.Path })) {
		removals = append(removals, "--remove", name)
	}
	if removals != nil {
		steps = append(steps, step{"If the image works without the files that hold secrets, add", Quote(removals)})
	}
	return append(steps, step{"To write the image anyway, add", "--force"})
}

func isUnrepairableSecret(f lint.Finding) bool {
	return f.Secret != nil && f.Fix == nil && f.Path != ""
}

// tense keeps the verdict on a repaired image from being read as one on its source, whose name it bears.
func (run Run) tense(target int) string {
	switch {
	case run.Fix == nil:
		return ""
	case run.written(target):
		return "after the repair"
	}
	return "as it would be after the repair"
}

// warnings lists those of all platforms, each once.
func (run Run) warnings() []string {
	if run.Fix == nil {
		return nil
	}
	return distinct(slices.Concat(mapped(run.Fix.Plans, func(p rewrite.Plan) []string { return p.Warnings })...))
}

// allNotes starts with the configuration, since that decides what the rest of the report means.
func (run Run) allNotes() []string {
	if run.Config == "" {
		return run.Notes
	}
	return append([]string{"settings were read from " + run.Config}, run.Notes...)
}
