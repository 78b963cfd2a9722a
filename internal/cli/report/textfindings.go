package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

var severityStyles = map[lint.Severity]style{lint.Critical: bad, lint.High: poor, lint.Medium: unsure, lint.Low: faint}

func (p *page) findings(run Run, t lint.Result) {
	c := classify(t.Findings, run.Report.FailOn)
	for _, group := range grouped(c.prominent, causeOf) {
		p.gap()
		p.cause(group, run.Fix == nil)
	}
	if run.Verbose {
		p.briefly(c.advice)
	} else if len(c.advice) > 0 {
		p.gap()
		rules := distinct(mapped(c.advice, func(f lint.Finding) string { return f.Rule }))
		summary := count(len(c.advice), "finding", "findings") + " of " + strings.Join(rules, ", ")
		p.row(faint.of("LOW"), findingColumn, plain.of(summary+"; --verbose lists them"))
	}
	p.briefly(c.ignored)
}

// A cause is what findings have in common if one step of the build, or one line of a file, brought them in.
type cause struct {
	rule, place string
	layer       int
}

func causeOf(f lint.Finding) cause {
	if f.Layer != nil {
		return cause{rule: f.Rule, layer: f.Layer.Index}
	}
	return cause{f.Rule, f.Place(), -1}
}

// cause writes the findings of one cause, the worst first, and says once what they share.
func (p *page) cause(group []lint.Finding, offerFix bool) {
	first, alone := group[0], len(group) == 1
	where := first.Place()
	if !alone && first.Layer != nil {
		where = fmt.Sprintf("%d places", len(group))
	}
	p.heading(severityLabel(first), first.Rule, where)
	for _, alike := range grouped(group, func(f lint.Finding) string { return f.Message }) {
		p.detail(plain, alike[0].Message)
		for _, f := range alike {
			if alone {
				p.detail(quoted, shorten(f.Evidence, maxEvidence))
			} else {
				p.member(f, first)
			}
		}
	}
	p.detail(faint, origin(first, cmp.Or(p.width, maxOrigin)-findingColumn))
	next := remedy
	if !offerFix {
		next = func(f lint.Finding) string { return f.Advice }
	}
	for _, text := range distinct(mapped(group, next)) {
		p.detail(good, text)
	}
	if alone {
		p.detail(faint, "fingerprint "+first.Fingerprint)
	}
}

// member names one finding of a cause whose heading is that of first.
func (p *page) member(f, first lint.Finding) {
	var place, severity string
	if f.Layer != nil {
		place = f.Place()
	}
	if f.Severity != first.Severity {
		severity = f.Severity.String()
	}
	p.line(findingColumn+2, plain.wholeOf(join("  ", place, severity, "fingerprint "+f.Fingerprint)))
	if f.Evidence != "" {
		p.line(findingColumn+4, quoted.of(shorten(f.Evidence, maxEvidence)))
	}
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
