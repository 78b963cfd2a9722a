package config

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

func in2030(month time.Month, day int) time.Time {
	return time.Date(2030, month, day, 0, 0, 0, 0, time.UTC)
}

func finding(rule, path string) lint.Finding {
	return lint.Finding{Rule: rule, Severity: lint.High, Location: edit.Location{Path: path}}
}

func acceptor(text string, now time.Time) *Acceptor {
	return must.Get(NewAcceptor(must.Get(parseText(text)), "", now))
}

func TestWhatAGlobMatches(t *testing.T) {
	for _, c := range []struct {
		glob    string
		yes, no []string
	}{
		{"/opt/a", []string{"/opt/a"}, []string{"/opt/ab", "/opt/a/b", "/x/opt/a", ""}},
		{"/opt/*", []string{"/opt/a", "/opt/.env"}, []string{"/opt/a/b"}},
		{"/opt/**", []string{"/opt/a/b"}, []string{"/optional/a"}},
		{"/opt/", []string{"/opt/a/b"}, []string{"/optional/a"}},
		{"**/testdata/*.{pem,key}", []string{"/testdata/a.pem", "/a/b/testdata/a.key"}, []string{"/a/testdata/a.env"}},
		{"/app/[id].js", []string{"/app/[id].js"}, []string{"/app/x.js"}},
		{"**", []string{"/a"}, []string{""}},
	} {
		a := acceptor("ignore: [{rule: secret, reason: why, path: '"+c.glob+"'}]", time.Time{})
		for _, path := range slices.Concat(c.yes, c.no) {
			if got := a.Ignore(finding("secret", path)) != nil; got != slices.Contains(c.yes, path) {
				t.Errorf("%s matches %q: %t", c.glob, path, got)
			}
			if a.Ignore(finding("setuid", path)) != nil {
				t.Errorf("%s matches another rule", c.glob)
			}
		}
	}
}

func TestAUsersFileIsNamedFromTheConfigsDir(t *testing.T) {
	file := must.Get(parse("ci/c.yaml", []byte("ignore: [{rule: secret, path: ./agent/Dockerfile, reason: why}]"), someRules))
	a := must.Get(NewAcceptor(file, "", time.Time{}))
	for path, want := range map[string]bool{
		"ci/agent/Dockerfile": true, "./ci//agent/Dockerfile": true, must.Get(filepath.Abs("ci/agent/Dockerfile")): true, "agent/Dockerfile": false,
	} {
		f := finding("secret", path)
		f.Local = true
		if got := a.Ignore(f) != nil; got != want {
			t.Errorf("%s is ignored: %t", path, got)
		}
	}
}

func TestAnIgnoreAppliesThroughItsLastDay(t *testing.T) {
	west := time.FixedZone("west", -8*3600)
	for now, want := range map[time.Time]bool{
		in2030(1, 30): true, time.Date(2030, 1, 31, 23, 59, 0, 0, west): true, in2030(2, 1): false,
	} {
		a := acceptor("ignore: [{rule: secret, reason: why, expires: 2030-01-31}]", now)
		if got := a.Ignore(finding("secret", "/a")) != nil; got != want {
			t.Errorf("at %v it applies: %t", now, got)
		}
	}
}

func TestNotesOnExpiredAndUnusedEntries(t *testing.T) {
	a := acceptor(`ignore:
- {rule: secret, reason: old, expires: 2020-01-01}
- {fingerprint: 0123456789ABCDEF0123456789ABCDEF, reason: first}
- {rule: secret, reason: second}
- {rule: setuid, path: /a, reason: gone}`, in2030(1, 1))
	f := finding("secret", "/a")
	f.Fingerprint = "0123456789abcdef0123456789abcdef"
	if diff := cmp.Diff(&lint.Ignored{Reason: "first"}, a.Ignore(f)); diff != "" {
		t.Error(diff)
	}
	want := []string{
		"c.yaml:2: the ignore of secret expired on 2020-01-01, and no longer applies",
		"c.yaml:5: the ignore of setuid at /a is unused: it matched no finding",
	}
	if diff := cmp.Diff(want, a.Notes(true)) + cmp.Diff(want[:1], a.Notes(false)); diff != "" {
		t.Error(diff)
	}
}

func withBaseline(t *testing.T, text string) (*Acceptor, error) {
	path := filepath.Join(t.TempDir(), "b.json")
	lab.WriteFile(t, path, text)
	return NewAcceptor(&File{}, path, time.Time{})
}

func TestAStoredBaselineAcceptsWhatIsNeitherNewNorWorse(t *testing.T) {
	const dockerGroup = "8ea50755a485500f3eaa3c14f32ed32e" // which is high there
	forms := asSaved(read(storedBaseline))
	forms["as it is"] = read(storedBaseline)
	forms["with later fields"] = strings.ReplaceAll(read(storedBaseline), `"rule":`, `"later": [{}], "rule":`)
	for form, text := range forms {
		a := must.Get(withBaseline(t, text))
		for severity, want := range map[lint.Severity]bool{lint.Low: true, lint.High: true, lint.Critical: false} {
			if got := a.Ignore(lint.Finding{Fingerprint: dockerGroup, Severity: severity}); (got != nil && got.Baseline) != want {
				t.Errorf("%s: a %v finding gives %+v", form, severity, got)
			}
		}
		if a.Ignore(lint.Finding{Fingerprint: strings.Repeat("0", 32), Severity: lint.Low}) != nil {
			t.Errorf("%s: a new finding is accepted", form)
		}
	}
}

func TestABaselineMustBeAReport(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "is not JSON",
		read(storedBaseline)[:500]:           "is cut short, at byte 500",
		"hunter2":                            "is not JSON",
		`{"version": "2.1.0", "runs": []}`:   "is not a JSON report",
		`{"schema": 1}`:                      "is not a JSON report",
		`{"schema": 2, "targets": {"a": 1}}`: "is of schema 2, and this release reads up to 1; upgrade",

		`{"schema": 1, "targets": [{"findings": [{"severity": "low"}]}]}`:                         "is not a JSON report",
		`{"schema": 1, "targets": [{"findings": [{"fingerprint": "a", "severity": "hunter2"}]}]}`: "is not a JSON report",
	} {
		if _, err := withBaseline(t, text); !strings.Contains(said(err), want) || strings.Contains(said(err), "hunter2") {
			t.Errorf("%q gives %q", text, said(err))
		}
	}
	a := must.Get(withBaseline(t, `{"schema": 1, "targets": [], "errors": [{"target": "a"}]}`))
	if notes := a.Notes(true); len(notes) != 1 || !strings.Contains(notes[0], "did not finish") {
		t.Errorf("an unfinished baseline gives %q", notes)
	}
}

func FuzzBaseline(f *testing.F) {
	f.Add([]byte(`{"schema": 1, "errors": [], "targets": [{"findings": [{"fingerprint": "a", "severity": "low"}]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		b, err := parseBaseline("b.json", text)
		if err != nil && fault.Hint(err) == "" || err == nil && (!json.Valid(text) || b.accepts(lint.Finding{Severity: lint.Low})) {
			t.Fatalf("got %+v, %v", b, err)
		}
	})
}
