package rewrite

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint/edit"
)

const changeableMode = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// A fileEditor makes one batch of edits in an overlay.
type fileEditor struct {
	overlay
	// tree is the image as the edits' authors saw it.
	tree *rootfs.Tree
	// unread holds the nodes whose content is still in a lower layer.
	unread  map[*node]edit.Entry
	changed bool
	err     error
}

type stasher func(context.Context, []edit.Entry) (map[edit.Entry]*io.SectionReader, error)

// apply makes the edits that concern visible files, and reports whether there were any.
func (o overlay) apply(ctx context.Context, image *inspect.Image, edits []edit.Edit, stash stasher) (bool, error) {
	f := &fileEditor{overlay: o, tree: image.Tree, unread: map[*node]edit.Entry{}}
	splices := map[*node][]edit.Splice{}
	for _, e := range only[edit.Splice](edits) {
		if n := f.lift(f.tree.Resolve(e.Path)); n != nil && n.Mode.IsRegular() {
			splices[n] = append(splices[n], e)
		}
	}
	// What is created comes first, so that its owner and mode can be changed in the same batch.
	each(edits, f.replaceLink)
	each(edits, f.makeDir)
	each(edits, f.writeFile)
	each(edits, f.chown)
	each(edits, f.chmod)
	each(edits, f.removeXattr)
	each(edits, f.remove)
	if f.err != nil {
		return false, f.err
	}

	contents, err := stash(ctx, slices.Collect(maps.Values(f.unread)))
	if err != nil {
		return false, err
	}
	for n, entry := range f.unread {
		n.content = contents[entry]
	}
	for n, list := range splices {
		content, err := io.ReadAll(n.open())
		if err != nil {
			return false, err
		}
		n.setContent(string(edit.Apply(content, list)))
	}
	return f.changed, nil
}

func each[E edit.Edit](edits []edit.Edit, apply func(E)) {
	for _, e := range only[E](edits) {
		apply(e)
	}
}

// lift returns the node of name, copying it up from the lower layers under all its names.
// It returns nil if there is no such file.
func (f *fileEditor) lift(name string) *node {
	if n := f.nodes[name]; n != nil {
		f.changed = true
		return n
	}
	file := f.tree.Lstat(name)
	if file == nil || f.covers(name) {
		return nil
	}
	n := f.copyOf(file)
	f.put(name, n)
	if !file.IsDir() {
		for _, other := range f.tree.Names(file.Data) {
			if name := other.Path(); f.nodes[name] == nil && !f.covers(name) {
				f.put(name, n)
			}
		}
	}
	return n
}

func (f *fileEditor) copyOf(file *rootfs.File) *node {
	n := &node{Meta: *file.Meta}
	if own := f.nodes[file.Path()]; own != nil {
		*n = *own
		if entry, ok := f.unread[own]; ok {
			f.unread[n] = entry
		}
	} else if file.Mode.IsRegular() && file.Size > 0 {
		f.unread[n] = file.Data
	}
	if file.Mode&fs.ModeDevice != 0 {
		f.err = fmt.Errorf("%s is a device, which fix cannot change", file.Path())
	}
	n.Xattrs = maps.Clone(n.Xattrs)
	return n
}

// put sets the node of name, after those of its parents.
func (f *fileEditor) put(name string, n *node) {
	f.liftParent(name)
	f.nodes[name] = n
	f.changed = true
}

func (f *fileEditor) liftParent(name string) {
	if dir := path.Dir(name); dir != "/" {
		if parent := f.lift(dir); parent == nil || !parent.Mode.IsDir() {
			f.put(dir, f.newNode(fs.ModeDir|0o755, 0, 0))
		}
	}
}

func (f *fileEditor) newNode(mode fs.FileMode, uid, gid int) *node {
	return &node{Meta: layer.Meta{Mode: mode, UID: uid, GID: gid, ModTime: f.now.UnixNano()}}
}

func (f *fileEditor) writeFile(e edit.WriteFile) {
	name := f.tree.ResolveParent(e.Path)
	n := f.newNode(e.Mode&changeableMode, e.UID, e.GID)
	n.setContent(e.Content)
	f.hide(name)
	f.put(name, n)
}

func (f *fileEditor) makeDir(e edit.MakeDir) {
	name := f.tree.ResolveParent(e.Path)
	if target := f.tree.Stat(name); target != nil && target.IsDir() && !f.hidden[name] {
		name = target.Path()
	}
	mode := fs.ModeDir | e.Mode&changeableMode
	if old := f.tree.Lstat(name); f.nodes[name] != nil || old != nil && old.IsDir() {
		if n := f.lift(name); n != nil && n.Mode.IsDir() {
			n.Mode = mode
			n.UID = e.UID
			n.GID = e.GID
			return
		}
	}
	f.put(name, f.newNode(mode, e.UID, e.GID))
}

func (f *fileEditor) remove(e edit.Remove) {
	name := f.tree.ResolveParent(e.Path)
	if name != "/" && (f.nodes[name] != nil || f.tree.Lstat(name) != nil && !f.covers(name)) {
		f.liftParent(name)
		f.hide(name)
		f.changed = true
	}
}

func (f *fileEditor) chown(e edit.Chown) {
	n := f.lift(f.tree.ResolveParent(e.Path))
	if n != nil && e.UID >= 0 {
		n.UID = e.UID
	}
	if n != nil && e.GID >= 0 {
		n.GID = e.GID
	}
}

func (f *fileEditor) chmod(e edit.Chmod) {
	if n := f.lift(f.tree.Resolve(e.Path)); n != nil {
		n.Mode = n.Mode&^(e.Clear&changeableMode) | e.Set&changeableMode
	}
}

func (f *fileEditor) removeXattr(e edit.RemoveXattr) {
	if n := f.lift(f.tree.Resolve(e.Path)); n != nil {
		delete(n.Xattrs, e.Name)
	}
}

func (f *fileEditor) replaceLink(e edit.ReplaceLink) {
	link := f.tree.Lstat(e.Path)
	target := f.tree.Stat(e.Path)
	if link == nil || !link.IsLink() || target == nil {
		return
	}
	for file := range target.Walk() {
		n := f.copyOf(file)
		n.UID = 0
		n.GID = 0
		n.Xattrs = nil
		switch {
		case file.IsLink():
			n.Link = rootfs.Join(file.Parent().Path(), file.Link) // it must lead where it did
		case file.IsDir(), file.Mode&0o111 != 0:
			n.Mode = n.Mode.Type() | 0o755
		default:
			n.Mode = n.Mode.Type() | 0o644
		}
		f.put(path.Join(link.Path(), strings.TrimPrefix(file.Path(), target.Path())), n)
	}
}
