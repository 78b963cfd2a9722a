package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// A sheet is a Markdown document. No line starts with text of the run, which could open a block.
type sheet struct{ *bytes.Buffer }

func writeMarkdown(out *bytes.Buffer, run Run) {
	s := sheet{out}
	o := run.outcome()
	s.block("## imgharden: %s", strings.ToLower(o.word))
	s.block("**%s:** %s", o.word, prose(o.sentence))
	for _, step := range o.steps {
		s.block("%s", join(" ", prose(step.text), code(step.literal)))
	}
	for _, f := range run.Failures {
		s.block("**Error:** %s", join(" ", code(f.Target), "could not be finished:", prose(join("; ", f.Error, f.Hint))))
	}
	if rows := run.overview(); rows != nil {
		s.table(rows[0], mapped(rows[1:], func(row []string) []string {
			return append([]string{code(row[0])}, mapped(row[1:], prose)...)
		}))
	}
	s.labelled("Warning", run.warnings())
	s.labelled("Note", run.allNotes())
	for i, t := range run.Report.Targets {
		s.block("### %s", join(", ", code(title(t)), run.tense(i)))
		s.verdict(t)
		s.labelled("Note", t.Notes)
		s.plan(run.plan(i))
		c := classify(t.Findings, run.Report.FailOn)
		s.findings(c.prominent)
		s.folded(count(len(c.advice), "low finding", "low findings"), c.advice)
		s.folded(count(len(c.ignored), "ignored finding", "ignored findings"), c.ignored)
	}
	out.Truncate(out.Len() - 1)
}

func (s sheet) block(format string, args ...any) { fmt.Fprintf(s, format+"\n\n", args...) }

func (s sheet) labelled(label string, texts []string) {
	for _, text := range texts {
		s.block("**%s:** %s", label, prose(text))
	}
}

// Renderers disagree on whether a pipe after two backslashes ends a cell, so there never is one.
var pipes = strings.NewReplacer(`\|`, `\\x7c`, "|", `\|`)

func (s sheet) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	rule := mapped(header, func(string) string { return "---" })
	for _, row := range append([][]string{header, rule}, rows...) {
		fmt.Fprintf(s, "| %s |\n", strings.Join(mapped(row, pipes.Replace), " | "))
	}
	s.WriteByte('\n')
}

// lines puts the texts that are not empty below one another, in one cell.
func lines(texts ...string) string { return join("<br>", texts...) }

func (s sheet) verdict(t lint.Result) {
	rows := mapped(shownQuestions(t), func(q question) []string {
		return []string{q.label, join(" ", "**"+prose(string(q.answer))+"**", prose(q.reason))}
	})
	add := func(label, cell string) {
		if cell != "" {
			rows = append(rows, []string{label, cell})
		}
	}
	if answer, reason := reach(t); answer != "" {
		add(reachLabel, join(" ", "**"+answer+"**", prose(reason)))
	}
	found, _ := secrets(t)
	add("Secrets", prose(found))
	for _, agent := range t.CodingAgents {
		states := prose(strings.Join(mapped(agent.Tools, toolState), " · "))
		add(prose(join(" ", agent.Name, agent.Version)), lines(states, lines(mapped(toolCauses(agent), prose)...)))
	}
	add("Shell", prose(shellRemark(t)))
	add("Not unpacked", prose(gaps(t)))
	add("Image", join(", ", prose(runsAs(t)), prose(t.Origin), code(t.Digest)))
	s.table([]string{"Question", "Answer"}, rows)
}

func (s sheet) plan(plan rewrite.Plan) {
	s.table([]string{"Repair of", "Where", "What fix does", "The agent can no longer"}, mapped(plan.Changes, func(c rewrite.Change) []string {
		return []string{code(c.Rule), code(c.Place()), prose(c.Summary), prose(c.Effect)}
	}))
	for _, script := range plan.Scripts {
		s.table([]string{"Edit of", "Before", "After"}, mapped(editsOf(script), func(e scriptEdit) []string {
			place := fmt.Sprintf("%s:%d", script.Path, e.line)
			return []string{code(place), lines(mapped(e.removed, code)...), lines(mapped(e.added, code)...)}
		}))
	}
	s.labelled("Start-up would break", plan.Breaks)
}

func (s sheet) findings(findings []lint.Finding) {
	s.table([]string{"Severity", "Rule", "Where", "Finding"}, mapped(findings, func(f lint.Finding) []string {
		var layer string
		if f.Layer != nil {
			layer = join(": ", fmt.Sprintf("layer %d", f.Layer.Index), code(instruction(f.Layer.CreatedBy, f.Path, maxOrigin)))
		}
		return []string{f.Severity.String(), code(f.Rule), code(f.Place()), lines(
			prose(f.Message), code(shorten(f.Evidence, maxEvidence)), layer, prose(remedy(f)), prose(ignoredNote(f)),
			"<sub>fingerprint "+code(f.Fingerprint)+"</sub>",
		)}
	}))
}

func (s sheet) folded(summary string, findings []lint.Finding) {
	if len(findings) > 0 {
		s.block("<details><summary>%s</summary>", summary)
		s.findings(findings)
		s.block("</details>")
	}
}

var (
	backticks = regexp.MustCompile("`+")
	// An inertWord is no markup, and nothing that a host turns into a link, a mention or an emoji.
	inertWord = regexp.MustCompile(`^(\(?(\pL+(['-]\pL+)*|\d{1,6})\)?[,;:.]?|[→·…])$`)
)

// code returns text as a code span, the one place in which GitHub links and mentions nothing.
func code(text string) string {
	text = safeInline(text)
	if strings.TrimSpace(text) == "" {
		return ""
	}
	fence := "`"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// prose keeps ordinary words as they are, and puts each run of other words in a code span.
func prose(text string) string {
	var parts, odd []string
	flush := func() {
		run := strings.Join(odd, " ")
		body := strings.TrimRight(run, ",;")
		parts = append(parts, code(body)+run[len(body):])
		odd = nil
	}
	for word := range strings.FieldsSeq(safeInline(text)) {
		if inertWord.MatchString(word) {
			flush()
			parts = append(parts, word)
		} else {
			odd = append(odd, word)
		}
	}
	flush()
	return join(" ", parts...)
}
