package targets

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

// repaired saves a file in the working directory, and returns what fix would make of it.
func repaired(t *testing.T, name, text string) string {
	lab.WriteFile(t, name, text)
	checker := Checker{Rules: rules.All(), SkipImages: true, Done: func(Outcome) {}}
	return string(checker.Repair(t.Context(), []string{name})[userfile.Canonical(name)].After)
}

func saved(text, mark, lineEnd string) string { return mark + strings.ReplaceAll(text, "\n", lineEnd) }

// A launch file is written twice, with and without some settings. The repair of the one is the other, byte for byte.
func TestALaunchEditChangesOnlyItsSpans(t *testing.T) {
	t.Chdir(t.TempDir())
	type entry struct{ open, closed string }
	formats := map[string]struct {
		start, joint, end string
		entries           []entry
	}{
		"compose.yaml": {"# é😀\nx-a: &a 'b'\nservices:\n  agent:\n    image: a   # c", "\n    ", "\n", []entry{
			{"privileged: true", ""},
			{"pid: 'host'", ""},
			{"security_opt:\n      - seccomp:unconfined", ""},
			{`cap_add: [ "SYS_ADMIN", KILL ] # é`, `cap_add: [ KILL ] # é`},
			{"volumes:\n    - /var/run/docker.sock:/s\n    # 😀\n    - '/p:/etc/codex'", "volumes:\n    # 😀\n    - '/p:/etc/codex:ro'"},
			{"hostname: *a", "hostname: *a"},
			{"command: >\n      a\n       b", "command: >\n      a\n       b"},
		}},
		"devcontainer.json": {"// é😀\n{\n\t\"image\" : \"a\" /* c */", ",\n\t", "\n}", []entry{
			{`"privileged": true`, ""},
			{"\"capAdd\": [\n\t\t\"SYS_ADMIN\"\n\t]", ""},
			{`"runArgs": ["--init", "--pid", "host"]`, `"runArgs": ["--init"]`},
			{`"mounts": ["type=bind,src=/p,dst=/etc/codex" /* é */]`, `"mounts": ["type=bind,src=/p,dst=/etc/codex,readonly" /* é */]`},
			{`"name": "\u00e9😀"`, `"name": "\u00e9😀"`},
		}},
	}
	seeded.Check(t, func(r *rapid.T) {
		name := rapid.SampledFrom([]string{"compose.yaml", "devcontainer.json"}).Draw(r, "file")
		format := formats[name]
		entries := rapid.Permutation(format.entries).Draw(r, "order")[:rapid.IntRange(3, 4).Draw(r, "entries")]
		open, closed := []string{format.start}, []string{format.start}
		for _, e := range entries {
			open, closed = append(open, e.open), append(closed, e.closed)
		}
		mark := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(r, "mark")
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(r, "line end")
		file := func(entries []string) string {
			entries = slices.DeleteFunc(entries, func(e string) bool { return e == "" })
			return saved(strings.Join(entries, format.joint)+format.end, mark, lineEnd)
		}
		before, want := file(open), file(closed)
		if got := repaired(t, name, before); got != want {
			r.Fatalf("%q became\n%q, want\n%q", before, got, want)
		}
	})
}

func TestASARIFFixGivesTheBytesOfTheDiff(t *testing.T) {
	lab.Program(t, "git")
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"Dockerfile":        "FROM a\n# é\nRUN echo 😀 && useradd a && echo 'a ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/a\nUSER a\n",
		"one.Dockerfile":    "FROM debian",
		"compose.yaml":      "{services: {agent: {hostname: é😀, privileged: true, image: a}}}\n",
		"b.compose.yaml":    "# 😀\nservices:\n  agent:\n    image: a\n    privileged: true",
		"devcontainer.json": "{\n\"name\": \"😀é\", \"image\": \"a\",\n\"privileged\": true\n}\n",
	} {
		for _, before := range []string{text, saved(text, "", "\r\n"), saved(text, "\ufeff", "\n"), saved(text, "\ufeff", "\r\n")} {
			lab.WriteFile(t, name, before)
			run := report.Run{Report: &lint.Report{FailOn: lint.Medium}}
			checker := Checker{Rules: rules.All(), SkipImages: true, Lint: lint.Options{RepairFiles: true}}
			if name == "one.Dockerfile" {
				checker.Lint.User = "nobody"
			}
			checker.Done = func(o Outcome) { run.Report.Targets = append(run.Report.Targets, o.Results...) }
			checker.Check(t.Context(), name)
			var log strings.Builder
			if err := report.Write(&log, report.SARIF, run, false); err != nil {
				t.Fatal(err)
			}
			diff := report.DiffOf(name, []byte(before), checker.Repair(t.Context(), []string{name})[userfile.Canonical(name)].After).Text
			git := exec.CommandContext(t.Context(), "git", "-c", "core.autocrlf=false", "apply", "--unidiff-zero")
			git.Stdin = strings.NewReader(diff)
			git.Env = append(os.Environ(), "GIT_CEILING_DIRECTORIES="+filepath.Dir(userfile.Canonical(".")))
			if out, err := git.CombinedOutput(); err != nil {
				t.Fatalf("%q: %v: %s", diff, err, out)
			}
			want := must.Get(os.ReadFile(name))
			if got := withFirstFix(before, log.String()); !bytes.Equal([]byte(got), want) || got == before {
				t.Errorf("the fix gives %q, and the diff %q", got, want)
			}
		}
	}
}

// withFirstFix does what a reader of SARIF would: it counts UTF-16 code units, from after a byte order mark.
func withFirstFix(file, log string) string {
	text, marked := strings.CutPrefix(file, "\ufeff")
	offset := func(line, column int) int {
		lines := strings.SplitAfter(text, "\n")
		units := utf16.Encode([]rune(lines[line-1]))
		return len(strings.Join(lines[:line-1], "")) + len(string(utf16.Decode(units[:column-1])))
	}
	results := must.Get(sarif.FromString(log)).Runs[0].Results
	i := slices.IndexFunc(results, func(r *sarif.Result) bool { return len(r.Fixes) > 0 })
	if i < 0 {
		return file
	}
	var out strings.Builder
	if marked {
		out.WriteString("\ufeff")
	}
	done := 0
	for _, r := range results[i].Fixes[0].ArtifactChanges[0].Replacements {
		region := r.DeletedRegion
		out.WriteString(text[done:offset(*region.StartLine, *region.StartColumn)] + *r.InsertedContent.Text)
		done = offset(*region.EndLine, *region.EndColumn)
	}
	return out.String() + text[done:]
}
