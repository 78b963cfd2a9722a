package spool

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func useDir(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestReadersAreIndependentAndNothingIsLeft(t *testing.T) {
	dir := t.TempDir()
	useDir(t, dir)
	f, err := New()
	if err != nil {
		t.Fatal(err)
	}
	must.Get(io.WriteString(f, "first "))
	early, _ := f.Open()
	must.Get(io.WriteString(f, "second"))
	late, _ := f.Open()
	for reader, want := range map[io.Reader]string{early: "first ", late: "first second"} {
		if err := iotest.TestReader(reader, []byte(want)); err != nil {
			t.Error(err)
		}
	}
	if runtime.GOOS == "windows" {
		f.Close()
	}
	defer f.Close()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the directory holds %v", left)
	}
}

func TestUnusableDirGetsAHint(t *testing.T) {
	useDir(t, filepath.Join(t.TempDir(), "missing"))
	if _, err := New(); !strings.Contains(fault.Hint(err), "TMPDIR") {
		t.Errorf("got %v with the hint %q", err, fault.Hint(err))
	}
}
