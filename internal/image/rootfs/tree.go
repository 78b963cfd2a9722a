// Package rootfs merges layers into the tree that a container sees, and says who may read or
// change a path in it.
package rootfs

import (
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/lint/edit"
)

// A File is one name in the tree: a file of any type, a directory or a link.
type File struct {
	*layer.Meta
	Name string
	// Origin is the entry that last wrote this name, and Data the one that holds the content.
	// They differ for a hard link. The Layer of both is -1 for what a launch mounts.
	Origin, Data edit.Entry

	parent   *File
	children map[string]*File
	marks    *marks
}

// marks hold what is true of few files. One more word in File would cost 16 bytes for each of millions.
type marks struct {
	// implied marks a directory that a layer wrote into without an entry for it. Some engines keep
	// such a directory's mode, and overlay2 resets it to 0755, so both have to be assumed.
	implied bool

	// The rest is set by mounts.
	readOnly, open bool
	// point marks a mount point, and abovePoint a directory of the image that has one below it.
	point, abovePoint bool
	content           []byte
}

// mark returns the file's marks, to be changed.
func (f *File) mark() *marks {
	if f.marks == nil {
		f.marks = &marks{}
	}
	return f.marks
}

func (f *File) implied() bool { return f.marks != nil && f.marks.implied }

// Path returns the absolute path of the file, which has no links in it.
func (f *File) Path() string {
	if f.parent == nil {
		return "/"
	}
	var names []string
	for ; f != nil; f = f.parent {
		names = append(names, f.Name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// Parent returns the directory that holds the file, or nil for the root.
func (f *File) Parent() *File { return f.parent }

// IsDir reports whether the file is a directory.
func (f *File) IsDir() bool { return f.Mode.IsDir() }

// IsLink reports whether the file is a symbolic link.
func (f *File) IsLink() bool { return f.Mode&fs.ModeSymlink != 0 }

// Children lists a directory, sorted by name.
func (f *File) Children() []*File {
	return slices.SortedFunc(maps.Values(f.children), byName)
}

func byName(a, b *File) int { return strings.Compare(a.Name, b.Name) }

// Walk yields the file and all below it, in no fixed order, without following links.
func (f *File) Walk() iter.Seq[*File] {
	return func(yield func(*File) bool) { f.walk(yield) }
}

func (f *File) walk(yield func(*File) bool) bool {
	if !yield(f) {
		return false
	}
	for _, child := range f.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// A Tree is the merged file system of an image. It does not change once it is built.
type Tree struct {
	// Limits are those that the tree was merged under, for whoever parses its files.
	Limits limit.Set

	root   *File
	layers []*layer.Layer
	// shared keeps the tree whose files these are available to [Merge].
	shared *Tree
	// hardLinks holds every name that content with several names ever had.
	hardLinks map[edit.Entry][]*File
	// placed holds the real path of each entry that was written through a link.
	placed map[edit.Entry]string
	// answers maps each [*Query] to the files that it found below root.
	answers *sync.Map
}

// Root returns the directory /.
func (t *Tree) Root() *File { return t.root }

// Find returns the files that match, sorted by path.
func (t *Tree) Find(match func(*File) bool) []*File {
	var found []*File
	paths := map[*File]string{}
	for f := range t.root.Walk() {
		if match(f) {
			found = append(found, f)
			paths[f] = f.Path()
		}
	}
	slices.SortFunc(found, func(a, b *File) int { return strings.Compare(paths[a], paths[b]) })
	return found
}

// A Query is a search that every analysis of a tree makes.
type Query struct{ Match func(*File) bool }

// Select is [Tree.Find], but walks the tree only once for each query.
func (t *Tree) Select(q *Query) []*File {
	found, ok := t.answers.Load(q)
	if !ok {
		found, _ = t.answers.LoadOrStore(q, t.Find(q.Match))
	}
	return slices.Clone(found.([]*File))
}

// Stat returns the file that name leads to, or nil.
func (t *Tree) Stat(name string) *File { return t.follow(name, true, nil).file() }

// Lstat is like [Tree.Stat], but returns a link that is the last element instead of its target.
func (t *Tree) Lstat(name string) *File { return t.follow(name, false, nil).file() }

// Resolve returns name with every link resolved, as far as it exists.
func (t *Tree) Resolve(name string) string { return t.follow(name, true, nil).path() }

// ResolveParent is like [Tree.Resolve], but does not follow a link that is the last element.
func (t *Tree) ResolveParent(name string) string { return t.follow(name, false, nil).path() }

// ReadDir lists the directory that name leads to, sorted. It is empty if there is none.
func (t *Tree) ReadDir(name string) []*File {
	if dir := t.Stat(name); dir != nil {
		return dir.Children()
	}
	return nil
}

// DefaultPath is the PATH that engines and builders set if the image sets none.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// LookPath finds a program as execvp would, given a PATH and the current directory. It returns the
// path as found, with its links intact, or "".
func (t *Tree) LookPath(program, searchPath, cwd string) string {
	dirs := strings.Split(searchPath, ":")
	if strings.Contains(program, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		candidate := Join(Join(cwd, dir), program)
		if f := t.Stat(candidate); f != nil && f.Mode.IsRegular() && f.Mode&0o111 != 0 {
			return candidate
		}
	}
	return ""
}

// Join returns name as seen from the directory dir. Unlike [path.Join] it lets an absolute name win,
// and leaves ".." for the lookup, where links decide what it means.
func Join(dir, name string) string {
	if !path.IsAbs(name) {
		name = "/" + dir + "/" + name
	}
	if strings.Contains(name, "..") {
		return name
	}
	return path.Clean(name)
}

// Within reports whether the clean path name is dir or lies below it.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// Names returns the visible names of the content that an entry holds, sorted.
func (t *Tree) Names(data edit.Entry) []*File {
	if data.Layer < 0 {
		return nil
	}
	paths := []string{t.PathOf(data)}
	for _, f := range t.hardLinks[data] {
		paths = append(paths, f.Path())
	}
	slices.Sort(paths)
	var names []*File
	for _, name := range slices.Compact(paths) {
		if f := t.Lstat(name); f != nil && f.Data == data && !slices.Contains(names, f) {
			names = append(names, f)
		}
	}
	return names
}

// PathOf returns where an entry was written, whether or not it is still visible.
func (t *Tree) PathOf(e edit.Entry) string {
	if name, ok := t.placed[e]; ok {
		return name
	}
	return t.layers[e.Layer].Entries[e.Index].Path
}

// HardLinks returns the entries that gave further names to the content of an entry, in order,
// whether or not they are still visible.
func (t *Tree) HardLinks(data edit.Entry) []edit.Entry {
	var links []edit.Entry
	for _, f := range t.hardLinks[data] {
		if f.Origin != data {
			links = append(links, f.Origin)
		}
	}
	return links
}

// Linked returns the entries whose content ever had more than one name, in no fixed order.
func (t *Tree) Linked() []edit.Entry { return slices.Collect(maps.Keys(t.hardLinks)) }
