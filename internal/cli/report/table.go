package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

// overview returns the table of targets and answers, with its header first. One target needs none.
func (run Run) overview() [][]string {
	targets := run.Report.Targets
	if len(targets)+len(run.Failures) < 2 {
		return nil
	}
	var labels []string
	for _, t := range targets {
		labels = append(labels, mapped(shownQuestions(t), func(q question) string { return q.label })...)
	}
	labels = distinct(labels)
	rows := [][]string{slices.Concat([]string{"Target"}, labels, []string{"Failing"})}
	for _, t := range targets {
		answers := make([]string, len(labels))
		for _, q := range shownQuestions(t) {
			answers[slices.Index(labels, q.label)] = string(q.answer)
		}
		failing := strconv.Itoa(len(filtered(t.Findings, run.fails)))
		rows = append(rows, slices.Concat([]string{title(t)}, answers, []string{failing}))
	}
	for _, f := range run.Failures {
		rows = append(rows, slices.Concat([]string{f.Target}, make([]string, len(labels)), []string{"not finished"}))
	}
	return rows
}

// toolTable returns a row of states for each coding agent, with its header first. Whether the agent
// can override its policy is no tool, and the verdict says it.
func toolTable(agents []lint.CodingAgent) [][]string {
	if len(agents) == 0 {
		return nil
	}
	isTool := func(tool lint.Tool) bool { return !isOverride(tool) }
	rows := [][]string{append([]string{"Tools"}, mapped(filtered(agents[0].Tools, isTool), toolName)...)}
	for _, a := range agents {
		states := mapped(filtered(a.Tools, isTool), toolCell)
		rows = append(rows, append([]string{shorten(join(" ", a.Name, a.Version), verdictColumn)}, states...))
	}
	return rows
}

const (
	offForNow = "off*"
	canTurnOn = "the agent can turn it back on"
)

func toolCell(tool lint.Tool) string {
	const widest = 30
	switch tool.State {
	case lint.ToolDisplaceable:
		return offForNow
	case lint.ToolPartly:
		return shorten("only "+strings.Join(tool.Left, ", "), widest)
	default:
		return string(tool.State)
	}
}

var cellStyles = map[string]style{
	string(lint.Yes): bad, string(lint.No): good, string(lint.Unknown): unsure, string(noPolicy): unsure,
	"nothing": good, "these hosts": good, "anything": unsure,
	string(lint.ToolOff): good, offForNow: unsure,
}

// table aligns rows in columns. The first is at least least wide.
func (p *page) table(indent, least int, rows [][]string) {
	widths := map[int]int{0: least}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], length(Safe(cell))+2)
		}
	}
	for n, row := range rows {
		start := indent
		for i, cell := range row {
			s := cellStyles[cell]
			if n == 0 {
				s = faint
			}
			p.spaces = max(start-p.column, min(start, 1))
			p.put(s.of(cell))
			start += widths[i]
		}
		p.endLine()
	}
}
