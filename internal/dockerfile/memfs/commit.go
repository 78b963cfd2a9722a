package memfs

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/image/layer"
)

// Program is the content of a program of which only the name is known.
func Program(name string) string { return "\x7fELF\x00" + path.Base(name) }

// Commit returns the changes since the last call as a layer's tar, or nil if there are none.
func (s *FS) Commit() ([]byte, error) {
	entries := s.pending()
	if len(entries) == 0 {
		return nil, nil
	}
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		header, content := entryOf(name[1:], entries[name])
		if err := w.WriteHeader(&header); err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		if _, err := io.WriteString(w, content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	s.spent += int64(out.Len())
	return out.Bytes(), err
}

// pending takes the entries of the next layer. That of a whiteout is nil.
func (s *FS) pending() map[string]*File {
	entries := map[string]*File{}
	withParents := func(f *File) {
		for ; f.parent != nil && entries[f.Path()] == nil; f = f.parent {
			entries[f.Path()] = f
		}
	}
	for name, recent := range s.removed {
		s.removed[name] = false
		if dir := s.Lstat(path.Dir(name)); recent && dir.IsDir() && dir.Path() == path.Dir(name) {
			entries[path.Join(dir.Path(), layer.WhiteoutPrefix+path.Base(name))] = nil
			withParents(dir)
		}
	}
	for f := range s.changed {
		if s.Lstat(f.Path()) == f {
			withParents(f)
		}
	}
	clear(s.changed)
	return entries
}

func entryOf(name string, f *File) (header tar.Header, content string) {
	if f == nil {
		return tar.Header{Typeflag: tar.TypeReg, Name: name}, ""
	}
	header = f.Header(name)
	content = f.content
	switch {
	case header.Typeflag != tar.TypeReg:
	case f.FromBase():
		// A hard link to itself changes the owner and mode, and leaves the content where it is.
		header.Typeflag = tar.TypeLink
		header.Linkname = name
	case f.Opaque && f.Mode&0o111 != 0:
		content = Program(name)
	case f.Opaque && content == "" && path.Ext(name) == ".json":
		content = "{}" // a policy that is not known is not a broken one
	}
	header.Size = int64(len(content))
	return header, content
}
