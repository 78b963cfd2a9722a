// Package memfs is a file system in memory, on top of an image. It remembers which line of a
// Dockerfile wrote what, and turns its changes into layers.
//
// It checks no permission, since a build in which a command is refused gives no image.
package memfs

import (
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// An Origin is the cause of a change. The zero value is the base image.
type Origin struct {
	Line int
	// Doubtful says that the change depends on a condition that could not be decided.
	Doubtful bool
}

// An Owner is a file's user and group.
type Owner struct{ UID, GID int }

// A File is a file, directory or symbolic link.
type File struct {
	layer.Meta
	// Origin is what created the file, or last changed its owner or mode.
	Origin Origin
	// Opaque says that the file holds more than is known. It may even be a directory.
	Opaque bool
	// Source is the file of the build context of which this is an unchanged copy, if it is one.
	Source string

	name     string
	parent   *File
	children map[string]*File
	// lower is the file of the base that still supplies the content, or a directory's entries.
	lower   *rootfs.File
	content string
	lines   []Origin
}

// An FS is the file system of one build stage.
type FS struct {
	// Now is the origin of the changes that are being made.
	Now Origin

	root    *File
	base    *rootfs.Tree
	changed map[*File]bool
	// removed holds the paths that were deleted, and is true for those that no layer has yet.
	removed map[string]bool
	spent   int64
}

// New returns a file system that starts as base, or empty if base is nil.
func New(base *rootfs.Tree) *FS {
	s := &FS{
		base: base, root: &File{Meta: layer.Meta{Mode: fs.ModeDir | 0o755}},
		changed: map[*File]bool{}, removed: map[string]bool{},
	}
	if base != nil {
		s.root.lower = base.Root()
		s.root.Meta = *base.Root().Meta
	}
	return s
}

// Name returns the last element of the file's path.
func (f *File) Name() string { return f.name }

// Path returns the absolute path of the file, which has no links in it.
func (f *File) Path() string {
	var names []string
	for ; f.parent != nil; f = f.parent {
		names = append(names, f.name)
	}
	slices.Reverse(names)
	return "/" + strings.Join(names, "/")
}

// IsDir reports whether f is a directory. A nil File is none.
func (f *File) IsDir() bool { return f != nil && f.Mode.IsDir() }

// IsLink reports whether f is a symbolic link. A nil File is none.
func (f *File) IsLink() bool { return f != nil && f.Mode&fs.ModeSymlink != 0 }

// Owner returns the file's user and group.
func (f *File) Owner() Owner { return Owner{f.UID, f.GID} }

// FromBase reports whether the content is still that of the base image.
func (f *File) FromBase() bool { return f.lower != nil }

func (f *File) entries() map[string]*File {
	if f.children == nil && f.IsDir() {
		f.children = map[string]*File{}
		if f.lower != nil {
			for _, lower := range f.lower.Children() {
				f.children[lower.Name] = &File{Meta: *lower.Meta, name: lower.Name, parent: f, lower: lower}
			}
		}
	}
	return f.children
}

// Children lists a directory, sorted by name. It is empty for anything else, and for nil.
func (f *File) Children() []*File {
	if !f.IsDir() {
		return nil
	}
	return slices.SortedFunc(maps.Values(f.entries()), func(a, b *File) int { return strings.Compare(a.name, b.name) })
}

// Walk yields the file and all below it, without following links.
func (f *File) Walk() iter.Seq[*File] {
	return func(yield func(*File) bool) {
		for queue := []*File{f}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Children()...)
		}
	}
}

// Stat returns the file that an absolute name leads to, or nil.
func (s *FS) Stat(name string) *File { return found(s.find(name, true)) }

// Lstat is like [FS.Stat], but does not follow a link that is the last element.
func (s *FS) Lstat(name string) *File { return found(s.find(name, false)) }

func found(last *File, missing []string) *File {
	if len(missing) > 0 {
		return nil
	}
	return last
}

// find returns the last file on the way to name, and the elements that are missing below it.
func (s *FS) find(name string, lastLink bool) (last *File, missing []string) {
	const kernelLinkLimit = 40
	last = s.root
	missing = elements(name)
	for links := 0; len(missing) > 0; {
		child := last.entries()[missing[0]]
		switch {
		case child == nil:
			return last, missing
		case child.IsLink() && (lastLink || len(missing) > 1) && links < kernelLinkLimit:
			links++
			missing = elements(path.Join(rootfs.Join(last.Path(), child.Link), path.Join(missing[1:]...)))
			last = s.root
		default:
			last = child
			missing = missing[1:]
		}
	}
	return last, nil
}

func elements(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
}

// OriginOf returns what wrote one line of a file, or for line 0 what gave it its owner and mode.
func (f *File) OriginOf(line int) Origin {
	switch {
	case line > 0 && line <= len(f.lines):
		return f.lines[line-1]
	case line > 0 && f.FromBase():
		return Origin{}
	case f.Origin == Origin{} && len(f.lines) > 0:
		return slices.MaxFunc(f.lines, func(a, b Origin) int { return a.Line - b.Line })
	}
	return f.Origin
}

// Nearest returns the file that name leads to, or else the last one on the way.
func (s *FS) Nearest(name string) *File {
	last, _ := s.find(name, true)
	return last
}
