//go:build linux

package rootfs_test

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
)

// randomStack draws layers over a few names, so that entries often collide. It merges as it goes,
// to draw only what a builder could have written: parents that are directories, links to real files.
func randomStack(t *testing.T, rng *rand.Rand) [][]imagetest.Entry {
	var layers [][]imagetest.Entry
	for range 2 + rng.IntN(4) {
		layers = append(layers, nil)
		for range 1 + rng.IntN(10) {
			top := &layers[len(layers)-1]
			*top = append(*top, randomEntry(rng, imagetest.TreeOf(t, imageOf(layers))))
		}
	}
	return layers
}

func randomEntry(rng *rand.Rand, tree *rootfs.Tree) imagetest.Entry {
	pick := func(files []*rootfs.File) *rootfs.File { return files[rng.IntN(len(files))] }
	// A link to a directory counts as a parent too.
	parent := pick(tree.Find(func(f *rootfs.File) bool { target := tree.Stat(f.Path()); return target != nil && target.IsDir() })).Path()
	name := string(rune('a' + rng.IntN(3)))
	e := imagetest.Entry{Header: tar.Header{
		Typeflag: tar.TypeReg, Uid: rng.IntN(3), Gid: rng.IntN(3), Mode: []int64{0o644, 0o700, 0o4755, 0o1777}[rng.IntN(4)],
	}}
	replaced := tree.ResolveParent(path.Join(parent, name))
	files := tree.Find(func(f *rootfs.File) bool { return f.Mode.IsRegular() && !rootfs.Within(f.Path(), replaced) })
	switch kind := rng.IntN(12); {
	case kind < 4:
		e.Typeflag = tar.TypeDir
	case kind < 6:
		e.Typeflag = tar.TypeSymlink
		e.Linkname = []string{"/a", "/b/a", "../b", "c", "/"}[rng.IntN(5)]
	case kind == 6 && len(files) > 0:
		target := pick(files)
		e.Header = target.Header("")
		e.Typeflag = tar.TypeLink
		e.Linkname = target.Path()[1:]
	case kind == 7:
		name = ".wh." + name
	case kind == 8:
		name = ".wh..wh..opq"
	default:
		e.Content = fmt.Sprint(rng.Uint32())
	}
	e.Name = []string{"", "/", "./"}[rng.IntN(3)] + path.Join(parent, name)[1:]
	return e
}

func describe(mode fs.FileMode, uid, gid int, content string) string {
	return fmt.Sprintf("%v %d:%d %s", mode, uid, gid, content)
}

func TestUmociAgrees(t *testing.T) {
	umoci := lab.Program(t, "umoci")
	if os.Geteuid() != 0 {
		lab.Missing(t, "only root can unpack owners")
	}
	for seed := range uint64(200) {
		layers := randomStack(t, rand.New(rand.NewPCG(seed, 0)))
		image := imageOf(layers)
		dir := t.TempDir()
		store, err := layout.Write(filepath.Join(dir, "image"), empty.Index)
		if err == nil {
			err = store.AppendImage(image, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "x"}))
		}
		if err != nil {
			t.Fatal(err)
		}
		lab.Output(t, exec.Command(umoci, "raw", "unpack", "--image", filepath.Join(dir, "image:x"), filepath.Join(dir, "root")))

		tree := imagetest.TreeOf(t, image)
		got := map[string]string{}
		for _, f := range tree.Find(func(f *rootfs.File) bool { return f.Parent() != nil }) {
			content := []byte(f.Link)
			if f.Mode.IsRegular() {
				content, _ = tree.ReadFile(f.Path())
				content = fmt.Append(slices.Clone(content), " names ", len(tree.Names(f.Data)))
			}
			got[f.Path()] = describe(f.Mode, f.UID, f.GID, string(content))
		}
		if diff := cmp.Diff(unpacked(t, filepath.Join(dir, "root")), got); diff != "" {
			for i, entries := range layers {
				for _, e := range entries {
					t.Logf("layer %d: %c %s %s", i, e.Typeflag, e.Name, e.Linkname)
				}
			}
			t.Fatalf("seed %d (-umoci +ours):\n%s", seed, diff)
		}
	}
}

func unpacked(t *testing.T, root string) map[string]string {
	files := map[string]string{}
	err := filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == root {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		content, _ := os.Readlink(name)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(name)
			if err != nil {
				return err
			}
			content = fmt.Sprint(string(data), " names ", stat.Nlink)
		}
		files[name[len(root):]] = describe(info.Mode(), int(stat.Uid), int(stat.Gid), content)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
