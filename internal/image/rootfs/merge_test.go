package rootfs_test

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

// entry reads "dir/", "file", "file=content", "link->target" or "name=>target", for a hard link.
func entry(text string) imagetest.Entry {
	e := imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeReg, Mode: 0o644}}
	switch {
	case strings.Contains(text, "->"):
		e.Name, e.Linkname, _ = strings.Cut(text, "->")
		e.Typeflag = tar.TypeSymlink
	case strings.Contains(text, "=>"):
		e.Name, e.Linkname, _ = strings.Cut(text, "=>")
		e.Typeflag = tar.TypeLink
	case strings.HasSuffix(text, "/"):
		e.Name = text
		e.Typeflag = tar.TypeDir
		e.Mode = 0o755
	default:
		e.Name, e.Content, _ = strings.Cut(text, "=")
	}
	return e
}

// stack builds an image with exactly these entries. Layers are separated by "|".
func stack(text string) v1.Image {
	var layers [][]imagetest.Entry
	for part := range strings.SplitSeq(text, "|") {
		var entries []imagetest.Entry
		for word := range strings.FieldsSeq(part) {
			entries = append(entries, entry(word))
		}
		layers = append(layers, entries)
	}
	return imageOf(layers)
}

func imageOf(layers [][]imagetest.Entry) v1.Image {
	b, _ := imagetest.Parse("-- scratch --")
	for _, entries := range layers {
		b.AddLayer(imagetest.Layer(imagetest.Tar(entries...), "plain"), "")
	}
	return b.Image()
}

// listing spells a tree in the notation of entry.
func listing(tree *rootfs.Tree) string {
	var words []string
	for _, f := range tree.Find(func(f *rootfs.File) bool { return f.Parent() != nil }) {
		word := f.Path()[1:]
		switch content, _ := tree.ReadFile(f.Path()); {
		case f.IsDir():
			word += "/"
		case f.IsLink():
			word += "->" + f.Link
		case len(content) > 0:
			word += "=" + string(content)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct{ layers, want string }{
		"a whiteout hides a tree":               {"d/ d/a e | .wh.d", "e"},
		"an opaque directory hides lower files": {"d/ d/a | d/ d/.wh..wh..opq d/b", "d/ d/b"},
		"wherever its marker stands":            {"d/ d/a d/s/ d/s/x | d/ d/b d/s/ d/.wh..wh..opq", "d/ d/b d/s/"},
		"a marker in the only layer is no file": {"d/ d/.wh..wh..opq d/f", "d/ d/f"},
		"an empty opaque directory exists":      {"a | d/ d/.wh..wh..opq", "a d/"},
		"a whiteout spares its own layer":       {"a=1 | a=2 .wh.a", "a=2"},
		"a removed directory stays empty":       {"d/ d/a | .wh.d | d/", "d/"},
		"a link takes a directory's place":      {"d/ d/a | .wh.d | d->/new", "d->/new"},
		"a file takes a directory's place":      {"d/ d/a | d=1 | d/", "d/"},
		"spellings name one file":               {"./ ./e/ ./e/g=1 | /e/g=2 | e//x/../g=3", "e/ e/g=3"},
		"no name climbs above the root":         {"../../a=1 l->../../.. | l/b=2", "a=1 b=2 l->../../.."},
		"the last of two entries wins":          {"a=1 a=2", "a=2"},
		"an entry follows a linked parent":      {"usr/ usr/bin/ bin->usr/bin | bin/x=1", "bin->usr/bin usr/ usr/bin/ usr/bin/x=1"},
		"so does a whiteout":                    {"u/ u/x bin->/u | bin/.wh.x", "bin->/u u/"},
		"a real directory replaces a link":      {"u/ u/x lib->u | lib/ lib/y", "lib/ lib/y u/ u/x"},
		"a link changed within a layer":         {"a/ b/ l->a l/x l->b l/y", "a/ a/x b/ b/y l->b"},
		"missing parents are made":              {"a/b/c=1", "a/ a/b/ a/b/c=1"},
		"a hard link outlives its target":       {"a=1 b=>a | .wh.a", "b=1"},
		"a hard link keeps the old content":     {"a=1 b=>./a | a=2", "a=2 b=1"},
		"a hard link reaches a lower layer":     {"a=1 | b=>a", "a=1 b=1"},
		"a whiteout cannot name its parent":     {"d/ d/a | d/.wh.. d/.wh... d/.wh.", "d/ d/a"},
	} {
		if got := listing(imagetest.TreeOf(t, stack(c.layers))); got != c.want {
			t.Errorf("%s: %s gives %q, want %q", name, c.layers, got, c.want)
		}
	}
}

func merge(t testing.TB, image v1.Image, limits limit.Set) (*rootfs.Tree, error) {
	layers, err := layer.NewStore("").Load(t.Context(), imagetest.Blobs(image), nil, nil)
	if err != nil {
		return nil, err
	}
	return rootfs.Merge(layers, limits)
}

func TestMergeRefusesWhatNoEngineUnpacks(t *testing.T) {
	if _, err := merge(t, stack("a=>missing"), nil); err == nil {
		t.Error("a hard link to nothing is accepted")
	}
	for text, want := range map[string]limit.Name{"a->b b->a a/x": limit.LinkDepth, "a/b/c/d/e/f": limit.Entries} {
		_, err := merge(t, stack(text), limit.Set{limit.Entries: 3})
		if exceeded, ok := errors.AsType[*limit.Error](err); !ok || exceeded.Name != want {
			t.Errorf("%s: got %v, want the limit %s", text, err, want)
		}
	}
}

func TestHardLinkHeaderChangesEveryName(t *testing.T) {
	tree := imagetest.Tree(t, "-- /opt/a 0755 --\nx\n-- hardlink /opt/b /opt/a 4755 7:7 --")
	a := tree.Stat("/opt/a")
	if a.Mode != fs.ModeSetuid|0o755 || a.UID != 7 || len(tree.Names(a.Data)) != 2 {
		t.Errorf("/opt/a is %v %d with %d names", a.Mode, a.UID, len(tree.Names(a.Data)))
	}
}

func TestLookup(t *testing.T) {
	tree := imagetest.TreeOf(t, stack("usr/ usr/lib/ usr/lib/x lib->/usr/lib loop->loop gone->/no/where"))
	got := map[string]string{}
	want := map[string]string{
		"/lib/x": "/usr/lib/x true", "/lib/../lib/x": "/usr/lib/x true", "/../../lib": "/usr/lib true",
		"/lib/new/y": "/usr/lib/new/y false", "/gone": "/no/where false", "/loop": "/loop false", "/lib/x/y": "/usr/lib/x/y false",
	}
	for name := range want {
		got[name] = fmt.Sprint(tree.Resolve(name), " ", tree.Stat(name) != nil)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// FuzzMerge checks that any stack gives an error, or a tree in which every path finds its own file.
func FuzzMerge(f *testing.F) {
	f.Add("d/ d/a l->d h=>d/a | l/.wh.a l/b/c d/.wh..wh..opq | .wh.l x->../x x/y")
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 400 || slices.ContainsFunc([]byte(text), func(b byte) bool { return b < ' ' || b > '~' }) || strings.Contains(text, "/=") || strings.Contains(text, "/->") {
			t.Skip("no tar can be written from it")
		}
		for word := range strings.FieldsSeq(strings.ReplaceAll(text, "|", " ")) {
			if e := entry(word); e.Typeflag == tar.TypeDir && e.Content != "" {
				t.Skip("no tar can be written from it")
			}
		}
		tree, err := merge(t, stack(text), nil)
		if err != nil {
			return
		}
		for file := range tree.Root().Walk() {
			if tree.Lstat(file.Path()) != file {
				t.Fatalf("%s does not lead to itself", file.Path())
			}
			tree.Openings(rootfs.Credentials{}, file.Path())
		}
	})
}
