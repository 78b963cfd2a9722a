package report

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// maxStopLines bounds the report of an image that fix does not write.
const maxStopLines = 19

// stopped reports whether fix, on one image, writes nothing because of what it found.
func (run Run) stopped() bool {
	if run.Fix.InPlace { // What can be repaired is, although other findings remain.
		return run.stoppedByBreak()
	}
	return !run.Fix.Written && !run.Fix.publishable() && (!run.Report.Passed() || run.Fix.BreaksStartUp())
}

// stop writes only what keeps fix from writing: at most limit causes, each a paragraph.
func (p *page) stop(run Run, limit int) {
	targets := run.Report.Targets
	platforms := firstFew(mapped(targets, func(t lint.Result) string { return t.Platform }))
	p.gap()
	p.line(0, strong.wholeOf(targets[0].Target+"  "), plain.of(join("  ", platforms, targets[0].Origin, "fix stops here")))

	paragraphs := p.obstacles(run)
	for _, write := range paragraphs[:min(limit, len(paragraphs))] {
		p.gap()
		write()
	}
	p.gap()
	var rest string
	if n := len(paragraphs) - limit; n > 0 {
		rest = count(n, "more cause", "more causes")
	}
	if n := len(run.Fix.Plans[0].Changes); n > 0 {
		rest = join(", and ", rest, count(n, "repair", "repairs")+" that fix would make")
	}
	if rest != "" {
		p.row(faint.of("ALSO"), findingColumn, plain.of(rest+"; "+seeVerbose))
	}
}

// obstacles returns a writer for each cause of a stop. What several platforms share is one.
func (p *page) obstacles(run Run) (paragraphs []func()) {
	failing := mapped(grouped(run.failing(), func(f lint.Finding) string { return f.Fingerprint + f.Place() }), first)
	for _, c := range causesOf(classify(failing, run.Report.FailOn).prominent, run.nextStep) {
		paragraphs = append(paragraphs, func() { p.cause(c, false) })
	}
	breaks := mapped(run.Fix.Plans, func(plan rewrite.Plan) []string { return plan.Breaks })
	for _, cause := range distinct(slices.Concat(breaks...)) {
		paragraphs = append(paragraphs, func() { p.broken(cause) })
	}
	for _, cause := range distinct(slices.Concat(mapped(run.Report.Targets, run.otherObstacles)...)) {
		paragraphs = append(paragraphs, func() { p.row(bad.of("FAILS"), findingColumn, plain.of(cause)) })
	}
	return paragraphs
}

// otherObstacles lists what --verify and --strict hold against a target.
func (run Run) otherObstacles(t lint.Result) (causes []string) {
	for _, o := range t.Observed {
		if o.Fails {
			causes = append(causes, join("; ", append([]string{contrast(o)}, t.Notes...)...))
		}
	}
	for _, q := range questions(t.Verdict) {
		if run.Report.Strict && q.strict && q.answer != lint.No {
			causes = append(causes, join(": ", fmt.Sprintf("%q is %s", q.label, q.answer), q.reason))
		}
	}
	return causes
}
