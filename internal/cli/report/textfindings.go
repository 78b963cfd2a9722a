package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

var severityStyles = map[lint.Severity]style{lint.Critical: bad, lint.High: poor, lint.Medium: unsure, lint.Low: faint}

// maxListed is how many places or messages a short entry names.
const maxListed = 3

const seeVerbose = "see --verbose"

// findings writes each cause once, and counts the low findings.
func (p *page) findings(run Run, t lint.Result) {
	c := classify(t.Findings, run.Report.FailOn)
	p.gap()
	for _, cause := range causesOf(c.prominent, run.nextStep) {
		p.cause(cause, run.Fix == nil)
	}
	if len(c.advice) > 0 {
		rules := distinct(mapped(c.advice, func(f lint.Finding) string { return f.Rule }))
		summary := count(len(c.advice), "finding", "findings") + " of " + strings.Join(rules, ", ")
		p.row(faint.of("LOW"), findingColumn, plain.of(summary+"; "+seeVerbose))
	}
	shared := func(f lint.Finding) [2]string { return [...]string{f.Rule, f.Ignored.Reason} }
	for _, group := range grouped(c.ignored, shared) {
		where := firstFew(mapped(group, lint.Finding.Place))
		p.heading(faint.of("IGNORED"), group[0].Rule, where, faint.of("reason: "+group[0].Ignored.Reason))
	}
}

// cause writes where it is, what is wrong, and the next step. After a repair, the last layer to write a file is no help.
func (p *page) cause(c cause, withLayer bool) {
	first := c.findings[0]
	alike := grouped(c.findings, func(f lint.Finding) string { return f.Message })
	where := firstFew(mapped(c.findings, lint.Finding.Place))
	if len(alike) > 1 {
		where = fmt.Sprintf("%d findings", len(c.findings))
	}
	if c.nested > 0 {
		where += ", and " + count(c.nested, "path within", "paths within")
	}
	var from string
	if withLayer && len(grouped(c.findings, layerOf)) == 1 {
		used := findingColumn + length(join("  ", first.Rule, where)) + 2
		from = origin(first, cmp.Or(p.width, maxWidth)-used)
	}
	p.heading(severityLabel(first), first.Rule, where, faint.of(from))
	if len(alike) == 1 {
		p.detail(plain, first.Message)
	} else {
		p.messages(alike)
	}
	p.detail(good, c.next)
}

// messages writes the first few of an entry's different messages, each with its places.
func (p *page) messages(alike [][]lint.Finding) {
	var unlisted int
	for i, group := range alike {
		first := group[0]
		switch {
		case i >= maxListed:
			unlisted += len(group)
		case len(group) == 1 && strings.Contains(first.Message, first.Place()):
			p.detail(plain, first.Message)
		default:
			p.detail(plain, join(": ", firstFew(mapped(group, lint.Finding.Place)), first.Message))
		}
	}
	if unlisted > 0 {
		p.detail(faint, fmt.Sprintf("and %d more; %s", unlisted, seeVerbose))
	}
}

func layerOf(f lint.Finding) int {
	if f.Layer == nil {
		return -1
	}
	return f.Layer.Index
}

// firstFew lists texts in about half a line, and counts those that there is no room for.
func firstFew(texts []string) string {
	texts = distinct(texts)
	n := min(len(texts), maxListed)
	for n > 1 && length(strings.Join(texts[:n], ", ")) > maxWidth/2 {
		n--
	}
	listed := strings.Join(texts[:n], ", ")
	if n == len(texts) {
		return listed
	}
	return fmt.Sprintf("%s and %d more", listed, len(texts)-n)
}

// allFindings writes all that is known of each finding.
func (p *page) allFindings(run Run, t lint.Result) {
	c := classify(t.Findings, run.Report.FailOn)
	for _, f := range c.prominent {
		p.gap()
		p.heading(severityLabel(f), f.Rule, f.Place())
		p.detail(plain, f.Message)
		p.detail(quoted, shorten(f.Evidence, maxEvidence))
		p.detail(faint, origin(f, cmp.Or(p.width, maxOrigin)-findingColumn))
		p.detail(good, run.nextStep(f))
		p.detail(faint, "fingerprint "+f.Fingerprint)
	}
	p.withPlaces(c.advice)
	p.withPlaces(c.ignored)
}

// withPlaces says what findings share once, and then lists their places.
func (p *page) withPlaces(findings []lint.Finding) {
	shared := func(f lint.Finding) [5]string {
		return [...]string{f.Severity.String(), f.Rule, f.Message, f.Advice, ignoredNote(f)}
	}
	for _, group := range grouped(findings, shared) {
		f := group[0]
		label := severityLabel(f)
		message := f.Message
		next := f.Advice
		if f.Ignored != nil {
			label = faint.of("IGNORED")
			message = f.Severity.String() + ": " + f.Message
			next = "reason: " + f.Ignored.Reason
		}
		p.gap()
		if len(group) == 1 {
			p.heading(label, f.Rule, f.Place())
			p.detail(plain, message)
		} else {
			p.heading(label, f.Rule, fmt.Sprintf("%d times", len(group)))
			p.detail(plain, message)
			for _, member := range group {
				p.detail(faint, member.Place())
			}
		}
		p.detail(plain, next)
	}
}

// ignoreEntries writes the config that would accept the failing findings. It is refused until each has a reason.
func (p *page) ignoreEntries(failing []lint.Finding) {
	if len(failing) == 0 {
		return
	}
	p.gap()
	p.line(0, plain.of("To accept a finding, copy its entry to .imgharden.yaml and give a reason:"))
	p.line(0, quoted.of("ignore:"))
	for _, same := range grouped(failing, func(f lint.Finding) string { return f.Fingerprint }) {
		f := same[0]
		p.line(2, quoted.wholeOf(`- {fingerprint: "`+f.Fingerprint+`", reason: ""}  # `+join(" ", f.Rule, f.Place())))
	}
}

func severityLabel(f lint.Finding) span {
	return severityStyles[f.Severity].of(strings.ToUpper(f.Severity.String()))
}
