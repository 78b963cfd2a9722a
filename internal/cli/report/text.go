package report

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

// The columns in which the text beside a label starts.
const (
	findingColumn = len("CRITICAL  ")
	verdictColumn = len("  Can change policy  ")
)

// writeText leaves out causes of a stop until the report fits, since the first is the one to work on.
func writeText(p *page, run Run) {
	const mostCauses = 6
	for causes := mostCauses; causes > 0; causes-- {
		p.out.Reset()
		p.report(run, causes)
		if !run.isShortStop() || bytes.Count(p.out.Bytes(), []byte("\n")) <= maxStopLines*len(run.fixes()) {
			return
		}
	}
}

// isShortStop reports whether the text says no more of any image than why fix stops.
func (run Run) isShortStop() bool {
	goesOn := func(part Run) bool { return !part.stopped() }
	return run.Fix != nil && !run.Verbose && !slices.ContainsFunc(run.fixes(), goesOn)
}

func (p *page) report(run Run, stopCauses int) {
	if !run.isShortStop() || len(run.parts) > 0 {
		p.table(0, 0, run.overview())
	}
	if run.Fix == nil {
		p.targets(run)
	}
	for _, part := range run.fixes() {
		part.Verbose = run.Verbose
		if part.isShortStop() {
			p.stop(part, stopCauses)
		} else {
			p.targets(part)
		}
	}
	for _, failure := range run.Failures {
		p.gap()
		p.row(bad.of("ERROR"), findingColumn, strong.of(cmp.Or(failure.Target, "the run")), plain.of(" could not be finished"))
		p.detail(plain, failure.Error)
		p.detail(good, failure.Hint)
	}
	if !run.isShortStop() {
		p.gap()
	}
	for _, note := range run.allNotes() {
		p.row(unsure.of("NOTE"), findingColumn, plain.of(note))
	}
	if !run.isShortStop() {
		for _, warning := range run.warnings() {
			p.row(bad.of("WARNING"), findingColumn, strong.of(warning))
		}
	}
	if run.Verbose {
		p.ignoreEntries(run.failing())
	}
	p.gap()
	p.outcome(run)
}

func (p *page) targets(run Run) {
	for i, t := range run.Report.Targets {
		p.gap()
		p.line(0, strong.wholeOf(t.Target+"  "), plain.of(join("  ", t.Platform, t.Origin, runsAs(t), run.tense(i))))
		p.gap()
		p.verdict(t, run.source(i), run.Verbose)
		p.tools(t, run.Verbose)
		p.plan(run.plan(i), run.written(i), run.Verbose)
		if run.Verbose {
			p.allFindings(run, t)
		} else {
			p.findings(run, t)
		}
	}
}

// source returns the check of what a repaired target was made from, or nil for a check.
func (run Run) source(target int) *lint.Result {
	if run.Fix == nil {
		return nil
	}
	return &run.Fix.Before.Targets[target]
}

func (p *page) verdict(t lint.Result, source *lint.Result, verbose bool) {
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
	p.secrets(t, verbose)
	p.observed(t)
	for _, note := range t.Notes {
		p.fact("Note", unsure.of(note))
	}
}

func (p *page) secrets(t lint.Result, verbose bool) {
	summary, serious := secrets(t)
	look := plain
	if serious {
		look = bad
	}
	if summary != "" {
		p.fact("Secrets", look.of(summary))
	}
	if !verbose {
		return
	}
	label := "Not unpacked"
	for _, gap := range t.Gaps {
		p.fact(label, faint.of(gap.Path+": "+gap.Reason))
		label = ""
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

func (p *page) tools(t lint.Result, verbose bool) {
	p.gap()
	p.table(2, verdictColumn-2, toolTable(t.CodingAgents))
	if hasTool(t, func(tool lint.Tool) bool { return tool.State == lint.ToolDisplaceable }) {
		p.line(2, unsure.of("* "+canTurnOn))
	}
	if remark := shellRemark(t); remark != "" {
		p.line(2, unsure.of(remark))
	}
	if !verbose {
		return
	}
	p.gap()
	for _, agent := range t.CodingAgents {
		label := agent.Name
		for _, cause := range toolCauses(agent) {
			p.fact(label, faint.of(cause))
			label = ""
		}
	}
}

// heading starts an entry. What follows the place may wrap.
func (p *page) heading(label span, rule, place string, rest ...span) {
	body := []span{strong.of(rule), plain.of(place)}
	body = filtered(append(body, rest...), func(s span) bool { return s.text != "" })
	for i := range body {
		body[i].text += "  "
	}
	p.row(label, findingColumn, body...)
}

func (p *page) detail(s style, text string) {
	if text != "" {
		p.line(findingColumn, s.of(text))
	}
}

func (p *page) outcome(run Run) {
	word := bad
	if run.passed() {
		word = best
	}
	o := run.outcome()
	p.line(0, word.of(o.word+": "), plain.of(o.sentence))
	for _, s := range o.steps {
		p.line(0, plain.of(s.text+" "), strong.wholeOf(s.literal))
	}
	if !run.Verbose && len(run.failing()) > 0 {
		p.line(0, plain.of("To accept a finding, get its entry for .imgharden.yaml with "), strong.of("--verbose"))
	}
}
