package report

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// A listed is what every format says of a finding.
type listed struct {
	rule, severity, path string
	ignored              bool
}

func (l listed) String() string {
	return fmt.Sprint(l.rule, " ", l.severity, " ", regexp.MustCompile(`:\d+$`).ReplaceAllString(l.path, ""), " ", l.ignored)
}

func listedOf(f lint.Finding) listed {
	return listed{f.Rule, f.Severity.String(), f.Path, f.Ignored != nil}
}

func readJUnit(text string) (doc junitReport) {
	must.Do(xml.Unmarshal([]byte(text), &doc))
	return doc
}

// readers get the findings back out of each format.
var readers = map[Format]func(string) []listed{
	Text: func(text string) (list []listed) {
		block := regexp.MustCompile(`(?m)^(CRITICAL|HIGH|MEDIUM|LOW|IGNORED) +(\S+) *(.*)\n +(\w+)`)
		for _, m := range block.FindAllStringSubmatch(text, -1) {
			if m[1] == "IGNORED" {
				list = append(list, listed{m[2], m[4], m[3], true})
			} else {
				list = append(list, listed{m[2], strings.ToLower(m[1]), m[3], false})
			}
		}
		return list
	},
	JSON: func(text string) []listed {
		var r lint.Report
		must.Do(json.Unmarshal([]byte(text), &r))
		return mapped(Run{Report: &r}.findings(), listedOf)
	},
	SARIF: func(text string) []listed {
		properties := parseJSON(text).(object)["runs"].([]any)[0].(object)["results"].([]any)
		return mapped(readSARIF(text).Results, func(r *sarif.Result) listed {
			severity := properties[0].(object)["properties"].(object)["severity"].(string)
			properties = properties[1:]
			return listed{*r.RuleID, severity, strings.TrimPrefix(uriOf(r), "image"), len(r.Suppressions) > 0}
		})
	},
	Markdown: func(text string) []listed {
		row := regexp.MustCompile("(?m)^\\| (critical|high|medium|low) \\| `(.*?)` \\| `?(.*?)`? \\| (.*)")
		return mapped(row.FindAllStringSubmatch(text, -1), func(m []string) listed {
			return listed{m[2], m[1], m[3], strings.Contains(m[4], "<br>ignored: ")}
		})
	},
	JUnit: func(text string) (list []listed) {
		for _, suite := range readJUnit(text).Suites {
			for _, c := range suite.Cases[1:] {
				if c.Failure != nil {
					c.Output = c.Failure.Text
				}
				rule, path, _ := strings.Cut(c.Name, " ")
				severity, _, _ := strings.Cut(c.Output, ":")
				list = append(list, listed{rule, severity, path, c.Skipped != nil})
			}
		}
		return list
	},
}

// readBack lists the findings in a report. A statement holds the JSON report.
func readBack(f Format, text string) []listed {
	if f != InToto {
		return readers[f](text)
	}
	var doc struct{ Predicate json.RawMessage }
	must.Do(json.Unmarshal([]byte(text), &doc))
	return readers[JSON](string(doc.Predicate))
}

func TestAllFormatsCarryTheSameFindings(t *testing.T) {
	sorted := func(list []listed) []string { return slices.Sorted(slices.Values(mapped(list, listed.String))) }
	runs := realRuns(t)
	open := sorted(mapped(runs["open"].findings(), listedOf))
	for _, want := range []string{"docker-group high /etc/group true", "secret high /srv/old.env false", "sudo-nopasswd critical /etc/sudoers.d/agent false"} {
		if !slices.Contains(open, want) {
			t.Fatalf("the sample lacks %s: %q", want, open)
		}
	}
	for name, run := range runs {
		run.Verbose = true
		for _, f := range Formats() {
			if diff := cmp.Diff(sorted(mapped(run.findings(), listedOf)), sorted(readBack(f, render(f, run)))); diff != "" {
				t.Errorf("%s as %s: %s", name, f, diff)
			}
		}
	}
}

func TestOnlyAPassedRunReadsAsOne(t *testing.T) {
	passes := map[Format]func(string) bool{
		Text:     func(s string) bool { return strings.Contains(s, "\nPassed: ") },
		Markdown: func(s string) bool { return strings.HasPrefix(s, "## imgharden: passed") },
		JSON:     func(s string) bool { return parseJSON(s).(object)["passed"].(bool) },
		InToto:   func(s string) bool { return parseJSON(s).(object)["predicate"].(object)["passed"].(bool) },
		SARIF:    func(s string) bool { return strings.Contains(s, `"passed": true`) },
		JUnit:    func(s string) bool { return readJUnit(s).Failures+readJUnit(s).Errors == 0 },
	}
	runs := realRuns(t)
	runs["broken start-up"] = fixRun(t, openImage+"-- /start 0755 --\n#!/bin/sh\nsudo mkdir /run/app\n-- config --\n{\"Entrypoint\": [\"/start\"]}")
	cleanSoFar := runs["clean"]
	cleanSoFar.Failures = runs["not done"].Failures
	runs["clean so far"] = cleanSoFar
	runs["belied"] = checkRun(t, "")
	runs["belied"].Report.Targets[0].Observed = []lint.Observation{{Probe: "sudo", Expected: "no", Seen: "yes", Fails: true}}
	for name, run := range runs {
		for _, f := range Formats() {
			if want := name == "clean" || name == "fixed"; passes[f](render(f, run)) != want {
				t.Errorf("%s as %s does not read as passed=%t", name, f, want)
			}
		}
		if got := *readSARIF(render(SARIF, run)).Invocations[0].ExecutionSuccessful; got != (len(run.Failures) == 0) {
			t.Errorf("%s: executionSuccessful is %t", name, got)
		}
	}
}

func TestEveryFormatNamesTheConfigTheNotesAndWhatFixDid(t *testing.T) {
	for name, run := range realRuns(t) {
		run.Config = "team.yaml"
		run.Notes = []string{"an ignore is unused"}
		wants := []string{"team.yaml", "an ignore is unused"}
		if run.Failures != nil {
			wants = append(wants, "gone:1", "no such image", "pull it")
		}
		if name == "fixed" {
			run.Fix.DryRun = false
			run.Fix.Written = true
			run.Fix.Output = "oci:out"
			run.Fix.Digest = "sha256:0abc"
			wants = append(wants, "oci:out", "sha256:0abc", "rotate")
		}
		for _, f := range Formats() {
			for _, want := range wants {
				if !strings.Contains(render(f, run), want) {
					t.Errorf("%s as %s lacks %q", name, f, want)
				}
			}
		}
	}
}

func TestNoFormatHoldsASecret(t *testing.T) {
	token := imagetest.Secret("github")
	name := "docker://me:" + token + "@example.com/agent"
	for kind, run := range realRuns(t) {
		run.Config = token
		run.Notes = []string{token}
		run.Failures = []Failure{{name, token, token}}
		run.FixCommands = map[string][]string{"agent:1": {"imgharden", "fix", name}}
		if run.Fix != nil {
			run.Fix.Output = name
		}
		for _, f := range Formats() {
			if strings.Contains(render(f, run), token) {
				t.Errorf("%s as %s does", kind, f)
			}
		}
	}
}

func TestJUnitCasesHaveNamesOfTheirOwn(t *testing.T) {
	f := lint.Finding{Rule: "secret", Severity: lint.High, Location: edit.Location{Path: "/a"}}
	doc := readJUnit(render(JUnit, Run{Report: &lint.Report{FailOn: lint.Medium, Targets: []lint.Result{{Findings: []lint.Finding{f, f}}}}}))
	got := mapped(doc.Suites[0].Cases, func(c junitCase) string { return c.Name })
	if want := []string{"the check finished", "secret /a", "secret /a (2)"}; !slices.Equal(got, want) || doc.Tests != 3 || doc.Failures != 2 {
		t.Errorf("got %q and %+v", got, doc.junitCounts)
	}
}
