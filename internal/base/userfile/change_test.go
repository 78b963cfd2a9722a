package userfile

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func planned(t *testing.T, names ...string) Changes {
	t.Chdir(t.TempDir())
	changes := Changes{}
	for _, name := range names {
		must.Do(os.WriteFile(name, []byte("the old text"), 0o600))
		changes[Canonical(name)] = Change{Before: []byte("the old text"), After: []byte("new")}
	}
	return changes
}

func wantContent(t *testing.T, name, want string) {
	t.Helper()
	if got := string(must.Get(os.ReadFile(name))); got != want {
		t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// The owner, the access list and the attributes belong to the file, so they stay if that does.
func TestAChangeKeepsTheFileItself(t *testing.T) {
	changes := planned(t, "a")
	before := must.Get(os.Stat("a"))
	must.Do(changes.Write())
	wantContent(t, "a", "new")
	if names := must.Get(os.ReadDir(".")); !os.SameFile(before, must.Get(os.Stat("a"))) || len(names) != 1 {
		t.Errorf("it is another file, among %v", names)
	}
}

func TestASaveInBetweenStopsEveryChange(t *testing.T) {
	for _, saved := range []string{"the new text", "the old text, and more", ""} {
		changes := planned(t, "a", "b")
		must.Do(os.WriteFile("b", []byte(saved), 0o600))
		if err := changes.Write(); !errors.Is(err, ErrChanged) {
			t.Errorf("got %v", err)
		}
		wantContent(t, "a", "the old text")
		wantContent(t, "b", saved)
	}
}

func TestNothingIsChangedThroughALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege on Windows")
	}
	changes := planned(t, "a")
	must.Do(os.Mkdir("dir", 0o700))
	must.Do(os.Rename("a", "dir/real"))
	must.Do(os.Symlink("dir/real", "a"))
	if err := changes.Write(); !errors.Is(err, ErrChanged) {
		t.Errorf("with a link that came later: %v", err)
	}
	must.Do(os.Mkdir("project", 0o700))
	must.Do(os.Symlink("../dir", "project/out"))
	if MayChange("a", ".") != nil || MayChange("project/out/real", "project") == nil {
		t.Error("only a link that leads out must be refused")
	}
	must.Do(os.Link("dir/real", "project/hard"))
	if MayChange("project/hard", "project") == nil {
		t.Error("a hard link is accepted")
	}
}

// A fullDisk takes no byte past the first few, until it has failed a number of times.
type fullDisk struct {
	*os.File
	failures int
}

func (d *fullDisk) WriteAt(p []byte, offset int64) (int, error) {
	if d.failures == 0 {
		return d.File.WriteAt(p, offset)
	}
	d.failures--
	n, _ := d.File.WriteAt(p[:2], offset)
	return n, errors.New("no space")
}

func TestAFailedWriteIsUndone(t *testing.T) {
	for _, failures := range []int{1, 2} {
		changes := planned(t, "a", "b")
		t.Setenv("TMPDIR", t.TempDir())
		change := changes[Canonical("a")]
		a := must.Get(change.open(Canonical("a")))
		b := must.Get(change.open(Canonical("b")))
		err := writeAll([]openFile{{a, Canonical("a"), change}, {&fullDisk{b, failures}, Canonical("b"), change}})
		must.Do(errors.Join(a.Close(), b.Close()))
		if err == nil {
			t.Fatal("no error")
		}
		wantContent(t, "a", "the old text")
		if _, saved, rescued := strings.Cut(err.Error(), "its old content is in "); rescued != (failures == 2) {
			t.Errorf("got %v", err)
		} else if rescued {
			wantContent(t, saved, "the old text")
		} else {
			wantContent(t, "b", "the old text")
		}
	}
}
