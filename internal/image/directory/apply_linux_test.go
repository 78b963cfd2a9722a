package directory

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// layerOf takes names: those with a final slash are directories, and the others hold "new".
func layerOf(names ...string) io.Reader {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range names {
		h := &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, Size: 3, Uid: os.Getuid(), Gid: os.Getgid()}
		if strings.HasSuffix(name, "/") {
			h.Typeflag = tar.TypeDir
			h.Mode = 0o755
			h.Size = 0
		}
		must.Do(w.WriteHeader(h))
		must.Get(w.Write([]byte("new")[:h.Size]))
	}
	must.Do(w.Close())
	return &archive
}

func treeOf(t *testing.T, names ...string) (string, *Directory) {
	top := t.TempDir()
	for _, name := range names {
		lab.WriteFile(t, filepath.Join(top, name), "old")
	}
	must.Do(os.Symlink("passwd", filepath.Join(top, "etc/link")))
	return top, must.Get(Read(t.Context(), top, Options{}))
}

func contents(top string) map[string]string {
	files := map[string]string{}
	must.Do(filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name[len(top)+1:]] = string(must.Get(os.ReadFile(name)))
		}
		return err
	}))
	return files
}

func TestARunThatIsCutShortCanBeRepeated(t *testing.T) {
	old := []string{"etc/passwd", "etc/shadow", "etc/gone/a/b", "etc/opaque/a/b", "etc/now-a-file/a"}
	changes := []string{
		"etc/", "etc/.wh.gone", "etc/link/", "etc/link/a", "etc/new", "etc/now-a-file",
		"etc/opaque/", "etc/opaque/.wh..wh..opq", "etc/opaque/a/", "etc/opaque/a/c", "etc/passwd", "etc/shadow",
	}
	want := map[string]string{
		"etc/link/a": "new", "etc/new": "new", "etc/now-a-file": "new", "etc/opaque/a/c": "new", "etc/passwd": "new", "etc/shadow": "new",
	}
	for done, total := 0, 0; done <= total; done++ {
		top, d := treeOf(t, old...)
		steps := must.Get(d.stage(layerOf(changes...))).steps()
		total = len(steps)
		for _, step := range steps[:done] {
			must.Do(step())
		}
		now := contents(top)
		if now["etc/passwd"] == "new" && now["etc/shadow"] != "new" || !slices.Contains([]string{"old", "new"}, now["etc/passwd"]) {
			t.Errorf("after %d steps: %v", done, now)
		}
		must.Do(must.Get(Read(t.Context(), top, Options{})).Apply(layerOf(changes...)))
		if diff := cmp.Diff(want, contents(top)); diff != "" {
			t.Errorf("repeated after %d steps (-want +got):\n%s", done, diff)
		}
	}
}

func TestAChangeSinceTheListingStopsAllWrites(t *testing.T) {
	for name, change := range map[string]func(top, outside string){
		"a link in place of a directory": func(top, outside string) {
			must.Do(os.RemoveAll(filepath.Join(top, "home")))
			must.Do(os.Symlink(outside, filepath.Join(top, "home")))
		},
		"a new file": func(top, _ string) { lab.WriteFile(t, filepath.Join(top, "home/file"), "old") },
	} {
		top, d := treeOf(t, "etc/passwd", "home/other")
		outside := t.TempDir()
		change(top, outside)
		before := contents(top)
		err := d.Apply(layerOf("etc/", "etc/passwd", "home/", "home/file"))
		if err == nil || len(contents(outside)) > 0 || !cmp.Equal(before, contents(top)) {
			t.Errorf("%s gives %v, and leaves %v and %v outside", name, err, contents(top), contents(outside))
		}
	}
}

func TestARemovalFollowsNoLink(t *testing.T) {
	top, d := treeOf(t, "etc/passwd", "opt/a")
	outside := t.TempDir()
	lab.WriteFile(t, filepath.Join(outside, "kept"), "old")
	must.Do(os.Symlink(outside, filepath.Join(top, "opt/link")))
	if err := d.Apply(layerOf(".wh.opt")); err != nil || len(contents(outside)) != 1 || len(contents(top)) != 1 {
		t.Errorf("got %v, and %v outside", err, contents(outside))
	}
}
