package dockerfile_test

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
	"github.com/imgharden/imgharden/rules"
)

// eachFixture unpacks an archive of testdata as one build context, and visits each NAME.Dockerfile.
func eachFixture(t *testing.T, name string, visit func(t *testing.T, path, text string)) {
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, f := range archive.Files {
		write(t, filepath.Join(dir, f.Name), imagetest.Expand(string(f.Data)))
	}
	for _, f := range archive.Files {
		if short, ok := strings.CutSuffix(f.Name, ".Dockerfile"); ok {
			t.Run(short, func(t *testing.T) { visit(t, filepath.Join(dir, f.Name), string(f.Data)) })
		}
	}
}

func write(t testing.TB, path, content string) string {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func try(t testing.TB, path string, base lint.Target) (lint.Result, error) {
	var err error
	base.Dockerfile, err = lint.ReadDockerfile(path, lint.Build{}, lint.Options{})
	if err != nil {
		return lint.Result{}, err
	}
	report, err := lint.Check(t.Context(), base, rules.All(), lint.Options{})
	if err != nil {
		return lint.Result{}, err
	}
	for _, fault := range agreement.Faults(report.Targets[0]) {
		t.Error(fault)
	}
	return report.Targets[0], nil
}

func check(t testing.TB, path string) lint.Result {
	t.Helper()
	result, err := try(t, path, lint.Target{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// wanted reads the comments "# want SEVERITY RULE", each of which is about the next other line.
func wanted(text string) (findings []string) {
	var pending []string
	for i, line := range strings.Split(text, "\n") {
		if want, ok := strings.CutPrefix(strings.TrimSpace(line), "# want "); ok {
			pending = append(pending, want)
			continue
		}
		for _, want := range pending {
			findings = append(findings, fmt.Sprintf("%d: %s", i+1, want))
		}
		pending = nil
	}
	slices.Sort(findings)
	return findings
}

// TestFixtures fails on any finding above low that a fixture does not want. The fixtures are model-labelled.
func TestFixtures(t *testing.T) {
	for _, name := range []string{"agents", "instructions"} {
		eachFixture(t, name, func(t *testing.T, path, text string) {
			var got []string
			want, result := wanted(text), check(t, path)
			for _, f := range result.Findings {
				found := fmt.Sprintf("%d: %s %s", f.Line, f.Severity, f.Rule)
				t.Log(found, f.Message)
				if f.Severity > lint.Low || slices.Contains(want, found) {
					got = append(got, found)
				}
			}
			slices.Sort(got)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("findings (-want +got):\n%s%q", diff, result.Notes)
			}
		})
	}
}
