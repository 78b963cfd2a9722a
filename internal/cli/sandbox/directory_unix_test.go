//go:build unix

package sandbox

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/imgharden/imgharden/internal/agent"
)

func TestFilesAreReadableWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := filepath.Join(t.TempDir(), "state")
	a := sampleAgent()
	a.Policies[0].Files["hooks/run"] = agent.File{Executable: true}
	render(t, Options{Dir: filepath.Join(dir, "imgharden")}, a)

	seen := 0
	err := filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		want := fs.FileMode(0o755)
		if filepath.Ext(name) == ".json" {
			want = 0o644
		}
		seen++
		if err == nil && info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
		return err
	})
	if err != nil || seen != 6 {
		t.Errorf("saw %d files: %v", seen, err)
	}
}
