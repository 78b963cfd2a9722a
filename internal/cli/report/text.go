package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// The columns in which the text beside a label starts.
const (
	findingColumn = len("CRITICAL  ")
	verdictColumn = len("  Can change policy  ")
)

func writeText(p *page, run Run) {
	p.table(0, 0, run.overview())
	for i, t := range run.Report.Targets {
		p.gap()
		p.line(0, strong.wholeOf(t.Target+"  "), plain.of(join("  ", t.Platform, t.Origin, runsAs(t), run.tense(i))))
		p.gap()
		p.verdict(t, run.source(i))
		p.tools(t.CodingAgents, run.Verbose)
		if remark := shellRemark(t); remark != "" {
			p.row(plain.of(""), 2, unsure.of(remark))
		}
		p.plan(run.plan(i), run.written(i))
		p.findings(run, t)
	}
	for _, failure := range run.Failures {
		p.gap()
		p.row(bad.of("ERROR"), findingColumn, strong.of(cmp.Or(failure.Target, "the run")), plain.of(" could not be finished"))
		p.detail(plain, failure.Error)
		p.detail(good, failure.Hint)
	}
	p.gap()
	for _, note := range run.allNotes() {
		p.row(unsure.of("NOTE"), findingColumn, plain.of(note))
	}
	for _, warning := range run.warnings() {
		p.row(bad.of("WARNING"), findingColumn, strong.of(warning))
	}
	p.gap()
	p.outcome(run.outcome(), run.passed())
}

// source returns the check of what a repaired target was made from, or nil for a check.
func (run Run) source(target int) *lint.Result {
	if run.Fix == nil {
		return nil
	}
	return &run.Fix.Before.Targets[target]
}

func (p *page) verdict(t lint.Result, source *lint.Result) {
	now := shownQuestions(t)
	width := slices.Max(mapped(now, func(q question) int { return len(q.answer) }))
	for i, q := range now {
		answer := strings.Replace(string(q.answer), "yes", "YES", 1)
		p.put(plain.of("  " + q.label))
		p.spaces = verdictColumn - p.column
		p.put(cellStyles[string(q.answer)].of(fmt.Sprintf("%-*s  ", width, answer)))
		if source != nil {
			q.reason = join("  ", changeFrom(shownQuestions(*source)[i].answer, q.answer), q.reason)
		}
		p.flow(p.column+p.spaces, plain.of(q.reason))
		p.endLine()
	}
	if answer, reason := reach(t); answer != "" {
		p.fact(reachLabel, cellStyles[answer].of(answer+"  "), plain.of(reason))
	}
	if summary, serious := secrets(t); serious {
		p.fact("Secrets", bad.of(summary))
	} else if summary != "" {
		p.fact("Secrets", plain.of(summary))
	}
	if summary := gaps(t); summary != "" {
		p.fact("Gaps", plain.of(summary))
	}
	p.observed(t)
	for _, note := range t.Notes {
		p.fact("Note", unsure.of(note))
	}
}

func changeFrom(before, after lint.Answer) string {
	if before == after {
		return ""
	}
	if before == noPolicy {
		return "(there was no policy)"
	}
	return fmt.Sprintf("(was %s)", before)
}

func (p *page) fact(label string, body ...span) { p.row(plain.of("  "+label), verdictColumn, body...) }

func (p *page) tools(agents []lint.CodingAgent, withCauses bool) {
	p.gap()
	p.table(2, verdictColumn-2, toolTable(agents))
	if !withCauses {
		for _, agent := range agents {
			for _, tool := range filtered(agent.Tools, func(tool lint.Tool) bool { return tool.State == lint.ToolPartly }) {
				p.fact(agent.Name, unsure.of(toolState(tool)))
			}
		}
		return
	}
	p.gap()
	for _, agent := range agents {
		label := agent.Name
		for _, cause := range toolCauses(agent) {
			p.fact(label, faint.of(cause))
			label = ""
		}
	}
}

func (p *page) plan(plan rewrite.Plan, written bool) {
	label := good.of("PLANNED")
	if written {
		label.text = "CHANGED"
	}
	p.gap()
	for i, c := range plan.Changes {
		isEdited := slices.ContainsFunc(plan.Scripts, func(s rewrite.Script) bool { return s.Path == c.Path })
		isAlike := func(other rewrite.Change) bool { return other.Summary == c.Summary }
		if (isEdited || c.Rule == "root-runs-writable" && len(plan.Scripts) > 0) && slices.ContainsFunc(plan.Changes[:i], isAlike) {
			continue // the diff shows each line
		}
		p.heading(label, c.Rule, c.Place())
		p.detail(faint, c.Message)
		p.detail(plain, "fix "+c.Summary)
	}
	for _, script := range plan.Scripts {
		p.script(script)
	}
	if lost := effects(plan); len(lost) > 0 {
		p.gap()
		p.line(0, strong.of("In the repaired image, the agent can no longer"))
		for _, effect := range lost {
			p.row(plain.of("  -"), len("  -  "), plain.of(effect))
		}
	}
	p.gap()
	for _, cause := range plan.Breaks {
		p.row(bad.of("BREAKS"), findingColumn, plain.of(cause))
	}
}

// script shows the lines that a repair changes, each above its new form.
func (p *page) script(s rewrite.Script) {
	p.gap()
	p.line(0, strong.wholeOf(s.Path))
	var removed []string
	for _, line := range strings.Split(DiffOf(s.Path, s.Before, s.After).Text, "\n")[2:] {
		if text, ok := strings.CutPrefix(line, "-"); ok {
			removed = append(removed, text)
		}
		if text, ok := strings.CutPrefix(line, "+"); ok && len(removed) > 0 {
			p.line(0, faint.wholeOf("- "+secret.Mask(strings.TrimSpace(removed[0]))))
			p.line(0, good.wholeOf("+ "+secret.Mask(strings.TrimSpace(text))))
			removed = removed[1:]
		}
	}
}

func (p *page) heading(label span, rule, place string) {
	if rule != "" {
		rule += "  "
	}
	p.row(label, findingColumn, strong.of(rule), plain.wholeOf(place))
}

func (p *page) detail(s style, text string) {
	if text != "" {
		p.line(findingColumn, s.of(text))
	}
}

func (p *page) outcome(o outcome, passed bool) {
	word := bad
	if passed {
		word = best
	}
	p.line(0, word.of(o.word+": "), plain.of(o.sentence))
	for _, s := range o.steps {
		p.line(0, plain.of(s.text+" "), strong.wholeOf(s.literal))
	}
}
