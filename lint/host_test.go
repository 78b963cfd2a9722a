package lint_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
)

// The analysis runs again whenever a rule asks for a file of a layer, and must see the same host each time.
func TestMountedFilesAreReadOnce(t *testing.T) {
	source := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(source, []byte("first"), 0o644); err != nil {
		t.Fatal(err)
	}
	words := []string{"docker", "run", "-v", source + ":/mounted:ro", "a"}
	launches, err := lint.ParseRunCommand(t.Context(), words, lint.Options{})
	if err != nil {
		t.Fatal(err)
	}
	runs := 0
	rule := &lint.Rule{ID: "reader", Severity: lint.Low, Run: func(p *lint.Pass) error {
		runs++
		if content, err := p.ReadFile("/mounted"); err != nil || string(content) != "first" {
			t.Errorf("run %d read %q, %v", runs, content, err)
		}
		if err := os.WriteFile(source, []byte("later"), 0o644); err != nil {
			return err
		}
		_, err := p.ReadFile("/opt/notes")
		return err
	}}
	target := lint.Target{Launch: launches[0], Image: imagetest.Image(t, "-- /opt/notes --\ntext\n")}
	if _, err := lint.Check(t.Context(), target, []*lint.Rule{rule}, lint.Options{}); err != nil || runs < 2 {
		t.Errorf("got %v after %d runs, want a second run", err, runs)
	}
}
