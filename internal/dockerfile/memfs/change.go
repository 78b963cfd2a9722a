package memfs

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

const (
	// MaxFileSize is the size past which a file's content counts as not known.
	MaxFileSize = 4 << 20
	// maxSpent bounds the work and the memory of one stage, in bytes.
	maxSpent = 160 << 20
	// entryCost is what a name counts for, whatever it holds.
	entryCost = 512
	// maxDepth is far beyond any real tree, and keeps a path's cost near that of an entry.
	maxDepth = 64
)

// Full reports whether the file system has stopped taking changes, since there were too many.
func (s *FS) Full() bool { return s.spent > maxSpent }

func (s *FS) touch(f *File) {
	s.changed[f] = true
	s.spent += entryCost
}

// Read returns what is known of a file's content, and whether that is all of it.
func (s *FS) Read(f *File) (content string, complete bool) {
	switch {
	case f == nil || !f.Mode.IsRegular():
		return "", false
	case f.lower == nil:
		return f.content, !f.Opaque
	case f.Size > MaxFileSize || s.Full():
		return "", false
	}
	s.spent += f.Size
	data, err := s.base.ReadFile(f.lower.Path()) // one that is pending is there in the next run
	return string(data), err == nil && !f.Opaque
}

// Create returns the file that name leads to. If there is none, it makes one with the given type,
// mode and owner, and any missing directories with that owner.
func (s *FS) Create(name string, mode fs.FileMode, owner Owner) *File {
	last, missing := s.find(name, true)
	if len(missing) == 0 {
		return last
	}
	if s.Full() || len(missing)+strings.Count(last.Path(), "/") > maxDepth {
		s.spent = maxSpent + 1
		return &File{}
	}
	if !last.IsDir() {
		last = s.add(last.parent, last.name, fs.ModeDir|0o755, last.Owner())
	}
	for _, element := range missing[:len(missing)-1] {
		last = s.add(last, element, fs.ModeDir|0o755, owner)
	}
	return s.add(last, missing[len(missing)-1], mode, owner)
}

func (s *FS) add(dir *File, name string, mode fs.FileMode, owner Owner) *File {
	if dir.Mode&fs.ModeSetgid != 0 {
		owner.GID = dir.GID
	}
	f := &File{Meta: layer.Meta{Mode: mode, UID: owner.UID, GID: owner.GID}, Origin: s.Now, name: name, parent: dir}
	dir.entries()[name] = f
	s.touch(f)
	return f
}

// MakeDir returns the directory that name leads to, and makes it if need be.
func (s *FS) MakeDir(name string, owner Owner) *File {
	f := s.Create(name, fs.ModeDir|0o755, owner)
	if f.Opaque && !f.IsDir() {
		return s.add(f.parent, f.name, fs.ModeDir|0o755, f.Owner())
	}
	return f
}

// Symlink puts a link at name, in place of whatever is there.
func (s *FS) Symlink(target, name string, owner Owner) {
	s.Remove(name)
	if f := s.Create(name, fs.ModeSymlink|0o777, owner); f.IsLink() {
		f.Link = target
	}
}

// Write replaces the content of a regular file. A line that was there before keeps its origin.
func (s *FS) Write(f *File, content string) {
	if !f.Mode.IsRegular() || f.parent == nil || s.Full() {
		return
	}
	if len(content) > MaxFileSize {
		content = ""
		f.Opaque = true
	}
	old, _ := s.Read(f)
	if content != old {
		f.Source = ""
	}
	origins := map[string]Origin{}
	for i, line := range slices.Collect(strings.Lines(old)) {
		origins[line] = f.OriginOf(i + 1)
	}
	f.lower = nil
	f.content = content
	f.lines = nil
	for line := range strings.Lines(content) {
		origin, kept := origins[line]
		if !kept {
			origin = s.Now
		}
		f.lines = append(f.lines, origin)
	}
	s.spent += int64(len(content))
	s.touch(f)
}

// Claim makes the current change the origin of one line of a file.
func (s *FS) Claim(f *File, line int) {
	if content, complete := s.Read(f); complete && f.FromBase() {
		s.Write(f, content)
	}
	if line <= len(f.lines) {
		f.lines[line-1] = s.Now
	}
}

// SetMode sets the permissions of a file, with its setuid, setgid and sticky bits.
func (s *FS) SetMode(f *File, mode fs.FileMode) {
	mode = f.Mode.Type() | mode&^fs.ModeType
	if mode != f.Mode && !f.IsLink() {
		// Closing a file is not what made it dangerous.
		if mode&^f.Mode&(0o022|fs.ModeSetuid|fs.ModeSetgid) != 0 || f.Origin.Line == 0 || f.Mode&^mode&0o004 != 0 && f.UID == 0 {
			f.Origin = s.Now
		}
		f.Mode = mode
		s.touch(f)
	}
}

// SetOwner gives a file to another owner.
func (s *FS) SetOwner(f *File, owner Owner) {
	if owner != f.Owner() {
		f.UID = owner.UID
		f.GID = owner.GID
		f.Origin = s.Now
		s.touch(f)
	}
}

// SetXattr sets an extended attribute.
func (s *FS) SetXattr(f *File, name, value string) {
	attributes := map[string]string{}
	maps.Copy(attributes, f.Xattrs)
	attributes[name] = value
	f.Xattrs = attributes
	f.Origin = s.Now
	s.touch(f)
}

// Remove deletes name and all below it.
func (s *FS) Remove(name string) {
	if f := s.Lstat(name); f != nil && f.parent != nil {
		s.removed[f.Path()] = true
		delete(f.parent.children, f.name)
	}
}

// WasRemoved reports whether a file at name was ever deleted.
func (s *FS) WasRemoved(name string) bool {
	_, was := s.removed[name]
	return was
}

// Cover hides name, as a mount does, until uncover is called. What is written there meanwhile is lost.
func (s *FS) Cover(name string) (uncover func()) {
	dir := s.MakeDir(path.Dir(name), Owner{})
	base := path.Base(name)
	if !dir.IsDir() {
		return func() {}
	}
	hidden := dir.entries()[base]
	delete(dir.children, base)
	return func() {
		maps.DeleteFunc(s.removed, func(name string, _ bool) bool { return rootfs.Within(name, path.Join(dir.Path(), base)) })
		delete(dir.children, base)
		if hidden != nil {
			dir.children[base] = hidden
		}
	}
}

// Copy puts a file of another or the same file system at name, with its mode. A directory is merged
// with the one that is there. The copies keep their owners if owner is nil.
func (s *FS) Copy(from *FS, source *File, name string, owner *Owner) (copies []*File) {
	return s.CopyOnly(func(string) bool { return true }, from, source, name, owner)
}

// CopyOnly is like [FS.Copy] for the files whose paths below source are wanted.
func (s *FS) CopyOnly(wanted func(string) bool, from *FS, source *File, name string, owner *Owner) (copies []*File) {
	top := source.Path()
	for _, f := range slices.Collect(source.Walk()) { // the copy may lie inside the source
		below := strings.TrimPrefix(strings.TrimPrefix(f.Path(), top), "/")
		target := path.Join(name, below)
		to := f.Owner()
		if owner != nil {
			to = *owner
		}
		switch {
		case !wanted(cmp.Or(below, f.name)):
		case f.IsLink():
			s.Symlink(f.Link, target, to)
		case f.IsDir() && f == source && s.Stat(target).IsDir():
		case f.IsDir():
			copies = append(copies, s.like(f, s.MakeDir(target, to), to))
		default:
			content, complete := from.Read(f)
			file := s.Create(target, 0o644, to)
			file.Opaque = !complete
			s.Write(file, content)
			file.Source = f.Source
			copies = append(copies, s.like(f, file, to))
		}
	}
	return copies
}

func (s *FS) like(original, f *File, owner Owner) *File {
	s.SetOwner(f, owner)
	s.SetMode(f, original.Mode)
	for name, value := range original.Xattrs {
		s.SetXattr(f, name, value)
	}
	return f
}
