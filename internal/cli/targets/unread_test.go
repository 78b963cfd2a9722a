package targets

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/rules"
)

func TestOddNamesAndLinksStopNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the names need a file system that takes any bytes")
	}
	dir := t.TempDir()
	lab.WriteFile(t, filepath.Join(dir, "caf\xe9", "Dockerfile"), "FROM debian:12\nUSER root\n")
	must.Do(os.Symlink("nowhere", filepath.Join(dir, "Dockerfile")))
	must.Do(os.Symlink("nowhere", filepath.Join(dir, "data.yaml")))
	var found []string
	Checker{Rules: rules.All(), SkipImages: true, Done: func(o Outcome) {
		must.Do(o.Err)
		found = append(found, o.Results[0].Findings[0].Rule)
	}}.Check(t.Context(), dir)
	if got := strings.Join(found, " "); got != "unread root-user" {
		t.Errorf("found %s", got)
	}
}

func TestALockFileIsNotHeldInMemory(t *testing.T) {
	name := filepath.Join(t.TempDir(), "package-lock.json")
	lab.WriteFile(t, name, "{"+strings.Repeat(`"node_modules/@scope/services": {"version": "1.0.0"},`+"\n", 100_000)+`"": {}}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	kind, err := identify(name, nil)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; kind != otherFile || err != nil || used > 1<<20 {
		t.Errorf("got kind %d and %v with %d bytes", kind, err, used)
	}
}
