package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

// RuleFormats lists the formats of [WriteRules] and [WriteRule].
func RuleFormats() []Format { return []Format{Text, JSON, Markdown} }

// WriteRules lists rules. As [Markdown], that is the reference page with all that they say.
func WriteRules(w io.Writer, f Format, rules []*lint.Rule, colour bool) error {
	return writeRuleDocs(w, f, colour, mapped(rules, jsonRuleOf), func(p *page) { p.ruleList(rules) }, func(s sheet) { s.rulePage(rules) })
}

// WriteRule explains one rule.
func WriteRule(w io.Writer, f Format, rule *lint.Rule, colour bool) error {
	return writeRuleDocs(w, f, colour, jsonRuleOf(rule), func(p *page) { p.rule(rule) }, func(s sheet) { s.rule(rule) })
}

func writeRuleDocs(w io.Writer, f Format, colour bool, value any, text func(*page), markdown func(sheet)) (err error) {
	var out bytes.Buffer
	switch f {
	case Text:
		text(&page{out: &out, width: widthOf(w), colour: colour})
	case JSON:
		err = encodeJSON(&out, value)
	case Markdown:
		markdown(sheet{&out})
		out.Truncate(out.Len() - 1)
	default:
		err = fmt.Errorf("rules cannot be written as %s", f)
	}
	if err == nil {
		_, err = out.WriteTo(w)
	}
	return err
}

type jsonRule struct {
	ID       string        `json:"id"`
	Severity lint.Severity `json:"severity"`
	Judges   string        `json:"judges"`
	Summary  string        `json:"summary"`
	Doc      string        `json:"doc"`
	Repair   string        `json:"repair,omitempty"`
	Bad      string        `json:"bad,omitempty"`
	Good     string        `json:"good,omitempty"`
}

var judged = map[lint.Need]string{lint.NeedsImage: "image", lint.NeedsLaunch: "launch", lint.NeedsNothing: "any target"}

func jsonRuleOf(r *lint.Rule) jsonRule {
	return jsonRule{r.ID, r.Severity, judged[r.Needs], r.Summary, r.Doc, r.Repair, r.Bad, r.Good}
}

func repairOf(r *lint.Rule) string { return cmp.Or(r.Repair, "Changes nothing for this rule.") }

// An example is a rule's Bad or Good.
type example struct{ label, text string }

func examplesOf(r *lint.Rule) []example {
	return filtered([]example{{"Bad", r.Bad}, {"Good", r.Good}}, func(e example) bool { return e.text != "" })
}

const severities = "The severity is the worst that a rule reports. `critical` is a known path to root or to the policy. " +
	"`high` is a secret, or a privilege that the agent holds. `medium` is a privilege of another account, " +
	"or one that cannot be judged. `low` is advice."

func (p *page) ruleList(rules []*lint.Rule) {
	column := slices.Max(append(mapped(rules, func(r *lint.Rule) int { return len(r.ID) }), 0)) + 2
	for _, r := range rules {
		p.put(strong.of(fmt.Sprintf("%-*s", column, r.ID)))
		p.row(severityStyles[r.Severity].of(r.Severity.String()), column+findingColumn, plain.of(r.Summary))
	}
	p.gap()
	p.line(0, plain.of(strings.ReplaceAll(severities, "`", "")))
	p.line(0, plain.of("To read about one rule: "), strong.wholeOf("imgharden rules RULE"))
}

func (p *page) rule(r *lint.Rule) {
	const column = len("Severity  ")
	p.line(0, strong.of(r.ID+"  "), plain.of(r.Summary))
	for paragraph := range strings.SplitSeq(r.Doc, "\n\n") {
		p.gap()
		p.line(0, plain.of(strings.ReplaceAll(paragraph, "\n", " ")))
	}
	p.gap()
	p.row(strong.of("Severity"), column, plain.of("up to "), severityStyles[r.Severity].of(r.Severity.String()))
	p.row(strong.of("Judges"), column, plain.of(judged[r.Needs]))
	p.row(strong.of("fix"), column, plain.of(repairOf(r)))
	for _, e := range examplesOf(r) {
		p.gap()
		for line := range strings.SplitSeq(e.text, "\n") {
			p.row(strong.of(e.label), column, quoted.wholeOf(strings.ReplaceAll(line, "\t", "    ")))
			e.label = ""
		}
	}
}

func (s sheet) rulePage(rules []*lint.Rule) {
	s.block("# Rules")
	s.block("%s", severities)
	s.table([]string{"Rule", "Up to", "Judges", "Finds"}, mapped(rules, func(r *lint.Rule) []string {
		return []string{fmt.Sprintf("[`%s`](#%[1]s)", r.ID), r.Severity.String(), judged[r.Needs], ruleText(r.Summary)}
	}))
	for _, r := range rules {
		s.rule(r)
	}
}

func (s sheet) rule(r *lint.Rule) {
	s.block("## %s", r.ID)
	s.block("%s", ruleHelp(r))
}

var spanOrMarkup = regexp.MustCompile("`[^`]*`|[*_<\\[\\\\~]")

// ruleText turns a rule's plain text into Markdown, in which only its code spans are markup.
func ruleText(text string) string {
	return spanOrMarkup.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) > 1 {
			return match
		}
		return `\` + match
	})
}

// ruleHelp is all that a rule says, as Markdown.
func ruleHelp(r *lint.Rule) string {
	parts := []string{ruleText(r.Summary) + ".", ruleText(r.Doc), "**`fix`:** " + ruleText(repairOf(r))}
	for _, e := range examplesOf(r) {
		language := "dockerfile"
		if strings.HasPrefix(e.text, "docker ") || r.Needs == lint.NeedsLaunch {
			language = "sh"
		}
		parts = append(parts, fmt.Sprintf("%s:\n\n```%s\n%s\n```", e.label, language, e.text))
	}
	return join("\n\n", parts...)
}
