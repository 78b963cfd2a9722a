package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// The columns in which the text beside a label starts.
const (
	findingColumn = len("CRITICAL  ")
	verdictColumn = len("  Can change policy  ")
)

var (
	severityStyles = map[lint.Severity]style{lint.Critical: bad, lint.High: poor, lint.Medium: unsure, lint.Low: faint}
	answerStyles   = map[lint.Answer]style{lint.Yes: bad, lint.No: good, lint.Unknown: unsure, noPolicy: unsure}
	toolStyles     = map[lint.ToolState]style{lint.ToolOff: good, lint.ToolDisplaceable: unsure, lint.ToolUnknown: unsure}
)

func writeText(p *page, run Run) {
	for i, t := range run.Report.Targets {
		p.gap()
		p.line(0, strong.wholeOf(t.Target+"  "), plain.of(join("  ", t.Platform, t.Origin, runsAs(t), run.tense())))
		p.gap()
		p.verdict(t, run.source(i))
		p.plan(run.plan(i), run.Fix != nil && run.Fix.Written)
		p.findings(classify(t.Findings, run.Report.FailOn), run.Fix == nil)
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
		p.put(answerStyles[q.answer].of(fmt.Sprintf("%-*s  ", width, answer)))
		if source != nil {
			q.reason = join("  ", changeFrom(shownQuestions(*source)[i].answer, q.answer), q.reason)
		}
		p.flow(p.column+p.spaces, plain.of(q.reason))
		p.endLine()
	}
	if summary, serious := secrets(t); serious {
		p.fact("Secrets", bad.of(summary))
	} else if summary != "" {
		p.fact("Secrets", plain.of(summary))
	}
	if summary := gaps(t); summary != "" {
		p.fact("Gaps", plain.of(summary))
	}
	for _, note := range t.Notes {
		p.fact("Note", unsure.of(note))
	}
	p.gap()
	for _, agent := range t.CodingAgents {
		p.codingAgent(agent)
	}
}

func changeFrom(before, after lint.Answer) string {
	switch before {
	case after:
		return ""
	case noPolicy:
		return "(there was no policy)"
	}
	return fmt.Sprintf("(was %s)", before)
}

func (p *page) fact(label string, body ...span) { p.row(plain.of("  "+label), verdictColumn, body...) }

func (p *page) codingAgent(agent lint.CodingAgent) {
	var states []span
	for i, tool := range agent.Tools {
		if i > 0 {
			states = append(states, faint.wholeOf(" · "))
		}
		states = append(states, toolStyles[tool.State].wholeOf(toolState(tool)))
	}
	p.fact(agent.Name, states...)
	causes := toolCauses(agent)
	if agent.Version != "" && len(causes) == 0 {
		causes = []string{""}
	}
	version := "  " + shorten(agent.Version, verdictColumn-4)
	for _, cause := range causes {
		p.row(faint.of(version), verdictColumn, faint.of(cause))
		version = ""
	}
}

func (p *page) plan(plan rewrite.Plan, written bool) {
	label := good.of("PLANNED")
	if written {
		label.text = "CHANGED"
	}
	p.gap()
	for _, c := range plan.Changes {
		p.heading(label, c.Rule, c.Place())
		p.detail(faint, c.Message)
		p.detail(plain, "fix "+c.Summary)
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

func (p *page) findings(c findingClasses, offerFix bool) {
	for _, f := range c.prominent {
		p.gap()
		p.heading(severityLabel(f), f.Rule, f.Place())
		p.detail(plain, f.Message)
		p.detail(quoted, shorten(f.Evidence, maxEvidence))
		p.detail(faint, origin(f, cmp.Or(p.width, maxOrigin)-findingColumn))
		if offerFix {
			p.detail(good, remedy(f))
		} else {
			p.detail(good, f.Advice)
		}
		p.detail(faint, "fingerprint "+f.Fingerprint)
	}
	p.briefly(c.advice)
	p.briefly(c.ignored)
}

// briefly says what findings share once, and then lists their places.
func (p *page) briefly(findings []lint.Finding) {
	shared := func(f lint.Finding) [5]string {
		return [...]string{f.Severity.String(), f.Rule, f.Message, f.Advice, ignoredNote(f)}
	}
	for _, group := range grouped(findings, shared) {
		f := group[0]
		label, message, next := severityLabel(f), f.Message, f.Advice
		if f.Ignored != nil {
			label, message, next = faint.of("IGNORED"), f.Severity.String()+": "+f.Message, "reason: "+f.Ignored.Reason
		}
		places := mapped(group, func(member lint.Finding) string { return member.Place() })
		where := fmt.Sprintf("%d times", len(group))
		if len(group) == 1 {
			where, places = places[0], nil
		}
		p.gap()
		p.heading(label, f.Rule, where)
		p.detail(plain, message)
		for _, at := range places {
			p.detail(faint, at)
		}
		p.detail(plain, next)
	}
}

func severityLabel(f lint.Finding) span {
	return severityStyles[f.Severity].of(strings.ToUpper(f.Severity.String()))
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
