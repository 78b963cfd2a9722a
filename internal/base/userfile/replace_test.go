package userfile

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestOnlyAnAbandonedStageIsRemoved(t *testing.T) {
	dir := t.TempDir()
	live := must.Get(NewStage(dir))
	killed := must.Get(NewStage(dir))
	for _, stage := range []*Stage{live, killed} {
		if err := os.MkdirAll(filepath.Join(stage.Path, "blobs"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	killed.lock.Close() // as the kernel does
	must.Get(NewStage(dir)).Close()
	if _, err := os.Stat(live.Path); err != nil {
		t.Errorf("a stage in use is gone: %v", err)
	}
	live.Close()
	if left := must.Get(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestReplaceKeepsLinkAndMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	t.Chdir(t.TempDir())
	if os.WriteFile("file", []byte("old"), 0o640) != nil || os.Symlink("file", "link") != nil {
		t.Fatal("cannot prepare the files")
	}
	if err := Replace("link", []byte("new")); err != nil {
		t.Fatal(err)
	}
	content := string(must.Get(os.ReadFile("file")))
	mode := must.Get(os.Stat("file")).Mode()
	if names := must.Get(os.ReadDir(".")); content != "new" || mode != 0o640 || len(names) != 2 {
		t.Errorf("the file holds %q with mode %v, among %v", content, mode, names)
	}
}
