package report

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// finished names the case that every target has, since CI servers take an empty suite for a fault.
const finished = "the check finished"

func writeJUnit(out *bytes.Buffer, run Run) error {
	doc := junitReport{junitCounts: junitCounts{Name: "imgharden"}}
	for i, t := range run.Report.Targets {
		cases := []junitCase{{Name: finished, Output: safeLines(run.summary(i)...)}}
		for _, f := range t.Findings {
			cases = append(cases, findingCase(f, run.Report.FailOn))
		}
		if cause := run.strictFailure(t); cause != "" {
			name := "every answer is no"
			if failedObservation(t) != "" {
				name = "every probe agrees"
			}
			cases = append(cases, junitCase{Name: name, Failure: &junitProblem{Message: Safe(cause)}})
		}
		for _, cause := range run.plan(i).Breaks {
			cases = append(cases, breakCase(cause, run.stoppedByBreak()))
		}
		doc.add(title(t), cases...)
	}
	for _, f := range run.Failures {
		problem := &junitProblem{Message: Safe(f.Error), Text: Safe(f.Hint)}
		doc.add(cmp.Or(f.Target, doc.Name), junitCase{Name: finished, Error: problem, Output: safeLines(run.allNotes()...)})
	}
	out.WriteString(xml.Header)
	encoder := xml.NewEncoder(out)
	encoder.Indent("", "  ")
	err := encoder.Encode(doc)
	out.WriteByte('\n')
	return err
}

func (doc *junitReport) add(name string, cases ...junitCase) {
	suite := junitSuite{junitCounts: junitCounts{Name: Safe(name)}}
	seen := map[string]int{}
	for _, c := range cases {
		// GitLab shows only one of the cases that share a name.
		seen[c.Name]++
		if seen[c.Name] > 1 {
			c.Name += fmt.Sprintf(" (%d)", seen[c.Name])
		}
		c.Class = suite.Name
		suite.Cases = append(suite.Cases, c)
		suite.count(c)
		doc.count(c)
	}
	doc.Suites = append(doc.Suites, suite)
}

func (n *junitCounts) count(c junitCase) {
	n.Tests++
	switch {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}

// findingCase fails with the gate, is skipped if the finding is ignored, and passes otherwise.
func findingCase(f lint.Finding, gate lint.Severity) junitCase {
	c := junitCase{Name: Safe(join(" ", f.Rule, f.Place()))}
	text := safeLines(append(append([]string{f.Severity.String() + ": " + f.Message}, details(f)...), "fingerprint "+f.Fingerprint)...)
	switch {
	case f.Fails(gate):
		c.Failure = &junitProblem{Message: Safe(f.Message), Type: f.Severity.String(), Text: text}
	case f.Ignored != nil:
		c.Skipped = &junitProblem{Message: Safe(ignoredNote(f))}
		c.Output = text
	default:
		c.Output = text
	}
	return c
}

func breakCase(cause string, stopped bool) junitCase {
	c := junitCase{Name: "start-up survives the repair"}
	if stopped {
		c.Failure = &junitProblem{Message: Safe(cause)}
	} else {
		c.Skipped = &junitProblem{Message: Safe("accepted with --force: " + cause)}
	}
	return c
}

// summary lists what is known of a target besides its findings.
func (run Run) summary(target int) []string {
	t := run.Report.Targets[target]
	facts := mapped(questions(t.Verdict), func(q question) string { return join(": ", q.label, string(q.answer), q.reason) })
	if answer, reason := reach(t); answer != "" {
		facts = append(facts, join(": ", reachLabel, answer, reason))
	}
	for _, agent := range t.CodingAgents {
		facts = append(facts, agent.Name+": "+strings.Join(mapped(agent.Tools, toolState), "; "))
	}
	for _, c := range run.plan(target).Changes {
		facts = append(facts, join(": ", join(" ", c.Rule, c.Place()), "fix "+c.Summary))
	}
	if run.Fix != nil {
		facts = append(facts, mapped(run.fixSteps(), step.String)...)
	}
	for _, notes := range [][]string{{gaps(t)}, t.Notes, run.warnings(), run.allNotes()} {
		facts = append(facts, notes...)
	}
	return facts
}

func safeLines(texts ...string) string { return join("\n", mapped(texts, Safe)...) }
