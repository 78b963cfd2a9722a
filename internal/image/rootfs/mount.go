package rootfs

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Mount is what a launch puts over one path of the image.
type Mount struct {
	Target   string
	ReadOnly bool
	// Open says that any account can change what shows there, whatever its owners and modes.
	Open bool
	// Files is what shows there, parents first. With none, the image's own files stay, as they do
	// in a new volume.
	Files []MountedFile
}

// A MountedFile is a file, directory or link that comes from the host.
type MountedFile struct {
	// Name is relative to the mount's target, which itself is ".".
	Name     string
	Mode     fs.FileMode
	UID, GID int
	Link     string
	Content  []byte
}

// ReadOnly reports whether the file lies on a read-only mount.
func (f *File) ReadOnly() bool {
	for ; f != nil; f = f.parent {
		if f.marks != nil && f.marks.point {
			return f.marks.readOnly
		}
	}
	return false
}

// onOpenMount reports whether the file's owner and mode keep nobody out.
func (f *File) onOpenMount() bool { return f.marks != nil && f.marks.open }

// pinned reports whether even root cannot move the file away. A mount point is busy, and overlayfs
// cannot rename a directory of the image, which leaves only copying and deleting, mount point and all.
func (f *File) pinned() bool { return f.marks != nil && (f.marks.point || f.marks.abovePoint) }

// WithMounts returns the tree as a launch presents it. The receiver stays as it is.
func (t *Tree) WithMounts(readOnlyRoot bool, mounts []Mount) *Tree {
	if !readOnlyRoot && len(mounts) == 0 {
		return t
	}
	launched := *t
	launched.root = t.root.clone(nil)
	launched.answers = new(sync.Map)
	launched.root.mark().point = true
	launched.root.mark().readOnly = readOnlyRoot
	// Engines mount the shortest target first, so that no mount hides a deeper one.
	for _, m := range slices.SortedStableFunc(slices.Values(mounts), func(a, b Mount) int {
		return cmp.Compare(strings.Count(path.Clean(a.Target), "/"), strings.Count(path.Clean(b.Target), "/"))
	}) {
		launched.mount(m)
	}
	return &launched
}

func (f *File) clone(parent *File) *File {
	twin := *f
	twin.parent = parent
	twin.children = nil
	if f.marks != nil {
		twin.marks = new(*f.marks)
	}
	for _, child := range f.children {
		twin.adopt(child.clone(&twin))
	}
	return &twin
}

func (t *Tree) mount(m Mount) {
	target := t.Resolve(m.Target)
	point := t.makeMounted(target)
	for _, file := range m.Files {
		f := t.makeMounted(path.Join(target, layer.CleanPath(file.Name)))
		f.Meta = &layer.Meta{Mode: file.Mode, UID: file.UID, GID: file.GID, Link: file.Link, Size: int64(len(file.Content))}
		f.Origin = fromLaunch
		f.Data = fromLaunch
		f.children = nil
		f.marks = &marks{content: file.Content}
	}
	if m.Open || point.onOpenMount() {
		for f := range point.Walk() {
			f.mark().open = m.Open
		}
		point.mark().open = m.Open
	}
	point.mark().point = true
	point.mark().readOnly = m.ReadOnly
	for above := point.parent; above != nil; above = above.parent {
		above.mark().abovePoint = above.Origin.Layer >= 0
	}
}

var fromLaunch = edit.Entry{Layer: -1, Index: -1}

// makeMounted returns the file at a path without links, creating directories as an engine does.
func (t *Tree) makeMounted(name string) *File {
	f := t.root
	for element := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' }) {
		if f.children[element] == nil {
			f.adopt(&File{Meta: plainDir, Name: element, Origin: fromLaunch, Data: fromLaunch})
		}
		f = f.children[element]
	}
	return f
}
