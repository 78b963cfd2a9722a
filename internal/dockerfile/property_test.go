package dockerfile_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint"
)

var instructions = []string{
	"RUN echo 'agent ALL=(ALL) NOPASSWD:ALL' \\\n >>/etc/sudoers", "RUN sed -i /NOPASSWD/d /etc/sudoers",
	"RUN groupadd -f docker && usermod -aG docker agent", "RUN gpasswd -d agent docker || true",
	"RUN chmod u+s /usr/bin/env", "RUN chmod u-s /usr/bin/env", "ENV MODE=666", "RUN chmod ${MODE:-644} /etc/passwd",
}

func TestSpellingAndOtherStagesChangeNoFinding(t *testing.T) {
	path := filepath.Join(t.TempDir(), "Dockerfile")
	findings := func(text string) (found []string) {
		for _, f := range check(t, write(t, path, text)).Findings {
			found = append(found, fmt.Sprint(f.Severity, f.Rule, f.Fingerprint))
		}
		slices.Sort(found)
		return found
	}
	stage := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(instructions), 0, 5), func(lines []string) string {
		return "FROM debian\nRUN useradd agent\n" + strings.Join(lines, "\n") + "\nUSER agent\n"
	})
	seeded.Check(t, func(t *rapid.T) {
		final := stage.Draw(t, "final")
		ending := rapid.SampledFrom([]string{"\n", "\r\n", "\n# why\n", " \n"}).Draw(t, "ending")
		saved := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "start") + strings.ReplaceAll(stage.Draw(t, "unused")+final, "\n", ending)
		if got, want := findings(saved), findings(final); !slices.Equal(got, want) {
			t.Fatalf("%q gives %q, want %q", saved, got, want)
		}
	})
}

func FuzzCheck(f *testing.F) {
	for _, file := range must.Get(txtar.ParseFile("testdata/instructions.txtar")).Files {
		f.Add(string(file.Data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		result, err := try(t, write(t, filepath.Join(t.TempDir(), "Dockerfile"), text), lint.Target{})
		if err != nil {
			return
		}
		if result.Verdict.CanBecomeRoot == lint.No {
			t.Errorf("a Dockerfile gives the verdict %+v", result.Verdict)
		}
		for _, finding := range result.Findings {
			if finding.Line < 1 || finding.Line > strings.Count(text, "\n")+1 {
				t.Errorf("%s is at line %d", finding.Rule, finding.Line)
			}
		}
	})
}
