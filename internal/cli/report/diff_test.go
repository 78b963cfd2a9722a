package report_test

import (
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/cli/report"
)

func TestDiffShowsNoSecret(t *testing.T) {
	value := strings.Repeat("x7Q", 4)
	secret := "RUN echo 'agent:" + value + "' | chpasswd\n"
	for between, wantApplies := range map[string]bool{"RUN a\n": true, "": false} {
		diff, applies := report.Diff("Dockerfile", []byte(secret+between+"RUN b\n"), []byte(secret+between))
		if strings.Contains(diff, value) || !strings.Contains(diff, "-RUN b\n") || applies != wantApplies {
			t.Errorf("with %q between: applies is %v for\n%s", between, applies, diff)
		}
	}
}
