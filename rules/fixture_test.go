package rules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/imgharden/imgharden/internal/testing/agreement"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// A fixture is an image in the form of package imagetest, with the expected outcome above it:
//
//	# a comment
//	want SEVERITY RULE [PATH[:LINE]]    one line per finding; any other finding fails the test
//	root yes|no|unknown                 the verdicts
//	policy yes|no|unknown
//	says TEXT                           some message, reason or note holds TEXT
//	user NAME, deny WORDS, protect PATH, fail-on LEVEL     options of check and fix
//	fix-user NAME, remove PATH          options of fix alone
//	fix refuses|breaks                  findings remain; start-up would break. Otherwise fix must pass
//	fixed PATH MODE UID:GID             after fix; or "fixed PATH absent"
//	fixed-root ANSWER, fixed-policy ANSWER
//
// A section "-- fixed PATH --" gives a file's content after fix.
type fixture struct {
	lines map[string][]string
	image string
	fixed map[string]string
}

var fixtureWords = strings.Fields("want root policy says user deny protect fail-on fix-user remove fix fixed fixed-root fixed-policy")

func TestFixtures(t *testing.T) {
	for _, name := range fixtureFiles(t) {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			t.Parallel()
			f := readFixture(t, name)
			target := lint.Target{Image: imagetest.Image(t, f.image)}
			f.check(t, target)
			f.fix(t, target)
		})
	}
}

func fixtureFiles(t *testing.T) []string {
	names, err := filepath.Glob("../testdata/rules/*.txtar")
	if err != nil || len(names) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	return names
}

func readFixture(t *testing.T, name string) fixture {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	archive := txtar.Parse(text)
	f := fixture{lines: map[string][]string{}, fixed: map[string]string{}}
	for line := range strings.Lines(string(archive.Comment)) {
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if word != "" && word != "#" && !slices.Contains(fixtureWords, word) {
			t.Fatalf("%s: unknown line %q", name, line)
		}
		f.lines[word] = append(f.lines[word], rest)
	}
	archive.Files = slices.DeleteFunc(archive.Files, func(file txtar.File) bool {
		path, expected := strings.CutPrefix(file.Name, "fixed ")
		if expected {
			f.fixed[path] = imagetest.Expand(string(file.Data))
		}
		return expected
	})
	f.image = string(txtar.Format(archive))
	return f
}

func (f fixture) value(word string) string { return strings.Join(f.lines[word], ",") }

func (f fixture) options(t *testing.T) lint.Options {
	o := lint.Options{User: f.value("user"), Deny: f.lines["deny"], Protect: f.lines["protect"]}
	if level := f.value("fail-on"); level != "" {
		if err := o.FailOn.UnmarshalText([]byte(level)); err != nil {
			t.Fatal(err)
		}
	}
	return o
}

func (f fixture) check(t *testing.T, target lint.Target) {
	report, err := lint.Check(t.Context(), target, rules.All(), f.options(t))
	if err != nil {
		t.Fatal(err)
	}
	result := report.Targets[0]
	var got []string
	lines := []string{fmt.Sprintln(result.Verdict, result.Notes, result.CodingAgents)}
	for _, finding := range result.Findings {
		line := strings.TrimSpace(fmt.Sprint(finding.Severity, " ", finding.Rule, " ", finding.Path))
		if finding.Line > 0 {
			line += fmt.Sprint(":", finding.Line)
		}
		got = append(got, line)
		lines = append(lines, fmt.Sprintln(line, finding.Message, finding.Advice))
	}
	said := strings.Join(lines, "")
	if diff := cmp.Diff(slices.Sorted(slices.Values(f.lines["want"])), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("findings (-want +got):\n%s\n%s", diff, said)
	}
	for _, text := range f.lines["says"] {
		if !strings.Contains(said, text) {
			t.Errorf("the report does not say %q:\n%s", text, said)
		}
	}
	f.checkVerdict(t, "", result)
}

func (f fixture) checkVerdict(t *testing.T, prefix string, result lint.Result) {
	for _, fault := range agreement.Faults(result) {
		t.Error(prefix, fault)
	}
	v := result.Verdict
	for word, got := range map[string]lint.Answer{prefix + "root": v.CanBecomeRoot, prefix + "policy": v.CanChangePolicy} {
		if want := f.value(word); want != "" && want != string(got) {
			t.Errorf("%s is %s, want %s: %+v", word, got, want, v)
		}
	}
}

func (f fixture) fix(t *testing.T, target lint.Target) {
	options := rewrite.Options{Options: f.options(t), Remove: f.lines["remove"]}
	if user := f.value("fix-user"); user != "" {
		options.User = user
	}
	result, err := rewrite.Harden(t.Context(), target, rules.All(), options)
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	var outcome string
	switch {
	case !result.After.Passed():
		outcome = "refuses"
	case result.BreaksStartUp():
		outcome = "breaks"
	}
	if want := f.value("fix"); outcome != want || (result.Image == nil) != (want != "") {
		t.Errorf("fix gives %q, want %q\nleft: %+v\nbreaks: %q", outcome, want, result.After.Targets[0].Findings, result.Plans[0].Breaks)
	}
	f.checkVerdict(t, "fixed-", result.After.Targets[0])

	tree := imagetest.TreeOf(t, result.Plans[0].Repaired)
	for path, want := range f.fixed {
		if got, err := tree.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("after fix, %s (-want +got): %v\n%s", path, err, cmp.Diff(want, string(got)))
		}
	}
	for _, line := range f.lines["fixed"] {
		path, want, _ := strings.Cut(line, " ")
		got := "absent"
		if file := tree.Lstat(path); file != nil {
			got = fmt.Sprintf("%04o %d:%d", file.Header("").Mode, file.UID, file.GID)
		}
		if got != want {
			t.Errorf("after fix, %s is %s, want %s", path, got, want)
		}
	}
}

func TestEachRuleHasAFixture(t *testing.T) {
	for _, rule := range rules.All() {
		if names, err := filepath.Glob("../testdata/*/" + rule.ID + "*.txtar"); err != nil || len(names) == 0 {
			t.Errorf("%s has none: %v", rule.ID, err)
		}
	}
}
