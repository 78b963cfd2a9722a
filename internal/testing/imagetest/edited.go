package imagetest

import (
	"io/fs"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint/edit"
)

// WithFile returns a tree in which a file has exactly this content. A new one is root's, with mode 0644.
// It builds no layer, so it is quick enough for fuzzing.
func WithFile(tree *rootfs.Tree, name, content string) *rootfs.Tree {
	file := rootfs.MountedFile{Mode: 0o644}
	if old := tree.Stat(name); old != nil {
		file = rootfs.MountedFile{Mode: old.Mode, UID: old.UID, GID: old.GID}
	}
	file.Content = []byte(content)
	return withMounted(tree, name, file)
}

// Content returns the content of a file that must be there.
func Content(tree *rootfs.Tree, name string) string { return string(must.Get(tree.ReadFile(name))) }

// Edited returns a tree after the edits that splice or write a file, or make a directory. It passes over all others.
func Edited(tree *rootfs.Tree, edits []edit.Edit) *rootfs.Tree {
	splices := map[string][]edit.Splice{}
	for _, e := range edits {
		switch e := e.(type) {
		case edit.Splice:
			splices[e.Path] = append(splices[e.Path], e)
		case edit.WriteFile:
			tree = withMounted(tree, e.Path, rootfs.MountedFile{Mode: e.Mode, UID: e.UID, GID: e.GID, Content: []byte(e.Content)})
		case edit.MakeDir:
			tree = withMounted(tree, e.Path, rootfs.MountedFile{Mode: fs.ModeDir | e.Mode, UID: e.UID, GID: e.GID})
		}
	}
	for name, list := range splices {
		tree = WithFile(tree, name, string(edit.Apply(must.Get(tree.ReadFile(name)), list)))
	}
	return tree
}

func withMounted(tree *rootfs.Tree, name string, file rootfs.MountedFile) *rootfs.Tree {
	file.Name = "."
	return tree.WithMounts(false, []rootfs.Mount{{Target: name, Files: []rootfs.MountedFile{file}}})
}
