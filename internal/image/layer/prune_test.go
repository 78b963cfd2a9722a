package layer

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestPruneKeepsWhatWasUsedLast(t *testing.T) {
	c := diskCache{dir: t.TempDir(), maxSize: 25}
	for age, name := range []string{"new.layer", "recent.layer", "old.layer", "not-ours"} {
		file := filepath.Join(c.dir, name)
		if err := os.WriteFile(file, make([]byte, 10), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(file, time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	c.prune()
	var left []string
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	if !slices.Equal(left, []string{"new.layer", "not-ours", "recent.layer"}) {
		t.Errorf("left: %v", left)
	}
}
