package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/rewrite"
)

// plan writes what fix did, or would do.
func (p *page) plan(plan rewrite.Plan, written, verbose bool) {
	label := good.of("PLANNED")
	if written {
		label.text = "CHANGED"
	}
	p.gap()
	if verbose {
		p.allChanges(label, plan)
	} else {
		p.changes(label, plan)
	}
	for _, script := range plan.Scripts {
		p.script(script, verbose)
	}
	for _, cause := range plan.Breaks {
		p.gap()
		p.broken(cause)
	}
}

// finalList parts a summary before the list of words that it ends in.
var finalList = regexp.MustCompile(`(?s)^(.*?)((?:\S+, )*\S*)$`)

// changes says each change once, with all the places where it is made.
func (p *page) changes(label span, plan rewrite.Plan) {
	// Summaries that differ only in that list become one, as in "denies A, B".
	start := func(c rewrite.Change) string { return finalList.FindStringSubmatch(c.Summary)[1] }
	list := func(c rewrite.Change) string { return c.Summary[len(start(c)):] }
	alike := grouped(plan.Changes, func(c rewrite.Change) [3]string { return [...]string{c.Rule, c.Place(), start(c)} })
	merged := mapped(alike, func(group []rewrite.Change) rewrite.Change {
		c := group[0]
		words := strings.Split(strings.Join(mapped(group, list), ", "), ", ")
		c.Summary = start(c) + strings.Join(distinct(words), ", ")
		return c
	})
	for _, group := range grouped(merged, func(c rewrite.Change) [2]string { return [...]string{c.Rule, c.Summary} }) {
		p.heading(label, group[0].Rule, firstFew(mapped(group, rewrite.Change.Place)), plain.of(group[0].Summary))
	}
}

// allChanges gives each change with the finding that it repairs, and then what the agent loses.
func (p *page) allChanges(label span, plan rewrite.Plan) {
	for _, c := range plan.Changes {
		p.heading(label, c.Rule, c.Place())
		p.detail(faint, c.Message)
		p.detail(plain, "fix "+c.Summary)
	}
	lost := distinct(mapped(plan.Changes, func(c rewrite.Change) string { return c.Effect }))
	if len(lost) > 0 {
		p.gap()
		p.line(0, strong.of("After the repair, the agent can no longer"))
	}
	for _, effect := range lost {
		p.row(plain.of("  -"), len("  -  "), plain.of(effect))
	}
}

// maxEditLines is how many lines a short report shows of one side of an edit.
const maxEditLines = 6

// script shows each edit as the old lines, by number, above the new ones.
func (p *page) script(s rewrite.Script, verbose bool) {
	side := func(look style, sign string, number int, lines []string) {
		for i, line := range lines {
			if i == maxEditLines && !verbose {
				p.detail(faint, fmt.Sprintf("%s and %d more; %s", sign, len(lines)-i, seeVerbose))
				return
			}
			var label string
			if number > 0 {
				label = strconv.Itoa(number + i)
			}
			p.row(faint.of(fmt.Sprintf("%*s", findingColumn-2, label)), findingColumn, look.wholeOf(sign+" "+line))
		}
	}
	edits := editsOf(s)
	if len(edits) > 0 {
		p.gap()
		p.heading(good.of("EDIT"), "", s.Path)
	}
	for _, e := range edits {
		side(poor, "-", e.line, e.removed)
		if len(e.removed) > 0 {
			side(good, "+", 0, e.added)
		} else {
			side(good, "+", e.line, e.added)
		}
		if e.masked {
			p.detail(faint, "  words are hidden, since they may be a password")
		}
	}
}

func (p *page) broken(cause string) { p.row(bad.of("BREAKS"), findingColumn, plain.of(cause)) }
