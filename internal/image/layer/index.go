// Package layer reads a layer once, as a stream, into an index of all that the rules need.
//
// The pass verifies both digests, records every header, scans every byte for secrets and keeps the
// small files that rules usually read. A [Store] shares indexes between images and between runs.
package layer

import (
	"archive/tar"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/tarstream"
	"github.com/imgharden/imgharden/internal/secret"
)

// Names by which a layer hides what lies below it.
const (
	WhiteoutPrefix = ".wh."
	OpaqueMarker   = ".wh..wh..opq"
)

// xattrPrefix starts the PAX record of an extended attribute.
const xattrPrefix = "SCHILY.xattr."

// Meta is what a tar header says about a file.
type Meta struct {
	Mode     fs.FileMode
	UID, GID int
	Size     int64
	// ModTime is in nanoseconds since 1970, a third of the size of a time.Time.
	ModTime int64
	// Link is the target of a symbolic link as written, or the clean path that a hard link names.
	Link   string
	Xattrs map[string]string
}

// A Kind says what an entry does to the tree.
type Kind uint8

// The kinds of entry.
const (
	Node     Kind = iota // adds a file of any type
	HardLink             // adds a name for the file at Link
	Whiteout             // hides Path in the layers below
	Opaque               // hides the content of the directory Path in the layers below
	Inert                // does nothing, as a global PAX header does
)

// An Entry is one entry of a layer's tar.
type Entry struct {
	Meta
	// Path is absolute and clean, however the tar spells it. Links in it are not resolved.
	Path string
	Kind Kind
}

// A HeaderHit is a secret outside the content of any file.
type HeaderHit struct {
	// Entry is the entry whose headers hold it, or -1 for bytes that belong to none.
	Entry int
	secret.Hit
}

// An Index is all that one pass learnt about a layer. Its maps are keyed by position in Entries.
type Index struct {
	Format     decompress.Format
	Entries    []Entry
	Scans      map[int]secret.Result
	HeaderHits []HeaderHit
}

// CleanPath returns the absolute path that a name in a tar stands for.
func CleanPath(name string) string { return path.Clean("/" + name) }

func newEntry(h tarstream.Entry) Entry {
	e := Entry{Path: CleanPath(h.Name), Meta: Meta{
		Mode: h.FileInfo().Mode() & (fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky),
		UID:  int(uint32(h.Uid)), GID: int(uint32(h.Gid)), // the kernel sees 32 bits, so 1<<32 is root
		ModTime: h.ModTime.UnixNano(),
	}}
	switch h.Typeflag {
	case tar.TypeDir:
		e.Mode |= fs.ModeDir
	case tar.TypeSymlink:
		e.Mode = fs.ModeSymlink | fs.ModePerm
		e.Link = h.Linkname
	case tar.TypeLink:
		e.Kind = HardLink
		e.Link = CleanPath(h.Linkname)
	case tar.TypeChar:
		e.Mode |= fs.ModeDevice | fs.ModeCharDevice
	case tar.TypeBlock:
		e.Mode |= fs.ModeDevice
	case tar.TypeFifo:
		e.Mode |= fs.ModeNamedPipe
	case tar.TypeXGlobalHeader:
		e.Kind = Inert
		return e
	default:
		e.Size = h.Size
	}
	e.Xattrs = XattrsOf(h.Header)
	switch dir, name := path.Split(e.Path); {
	case name == OpaqueMarker:
		e.Kind = Opaque
		e.Path = path.Clean(dir)
	case name == WhiteoutPrefix, name == WhiteoutPrefix+".", name == WhiteoutPrefix+"..":
		e.Kind = Inert
	case strings.HasPrefix(name, WhiteoutPrefix):
		e.Kind = Whiteout
		e.Path = dir + name[len(WhiteoutPrefix):]
	}
	// A PAX value is a slice of the whole record block, which must not stay in memory with it.
	e.Link = strings.Clone(e.Link)
	return e
}

// XattrsOf returns the extended attributes of a tar entry, or nil.
func XattrsOf(h *tar.Header) (xattrs map[string]string) {
	for key, value := range h.PAXRecords {
		if name, ok := strings.CutPrefix(key, xattrPrefix); ok {
			if xattrs == nil {
				xattrs = map[string]string{}
			}
			xattrs[strings.Clone(name)] = strings.Clone(value)
		}
	}
	return xattrs
}

// memorySize estimates the bytes that the entry holds in memory, beyond its fixed size.
func (e *Entry) memorySize() int64 {
	n := len(e.Path) + len(e.Link)
	for name, value := range e.Xattrs {
		n += len(name) + len(value) + 64
	}
	return int64(n)
}

// Header returns the tar header of a regular file, directory, symbolic link or pipe.
func (m *Meta) Header(name string) tar.Header {
	h := tar.Header{
		Typeflag: tar.TypeReg, Name: name, Linkname: m.Link, Mode: int64(m.Mode.Perm()), Uid: m.UID, Gid: m.GID,
		ModTime: time.Unix(0, m.ModTime), PAXRecords: map[string]string{}, Format: tar.FormatPAX,
	}
	switch m.Mode.Type() {
	case fs.ModeDir:
		h.Typeflag = tar.TypeDir
		h.Name = name + "/"
	case fs.ModeSymlink:
		h.Typeflag = tar.TypeSymlink
	case fs.ModeNamedPipe:
		h.Typeflag = tar.TypeFifo
	default:
		h.Size = m.Size
	}
	for flag, bit := range map[fs.FileMode]int64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if m.Mode&flag != 0 {
			h.Mode |= bit
		}
	}
	for name, value := range m.Xattrs {
		h.PAXRecords[xattrPrefix+name] = value
	}
	return h
}
