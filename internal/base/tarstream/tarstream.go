// Package tarstream walks a tar and accounts for every byte of it.
//
// archive/tar drops padding and raw headers, where a secret can hide, and expands the holes of a
// sparse file, which a few bytes can declare to be petabytes. This reader has archive/tar parse
// the headers, and hands out the bytes as they are stored.
package tarstream

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
)

// BlockSize is the unit in which a tar is laid out.
const BlockSize = 512

// maxFraming bounds the headers of one entry, which archive/tar would let repeat without end.
const maxFraming = 8 << 20

// ErrFraming reports an entry whose headers are larger than any real one.
var ErrFraming = errors.New("the headers of one tar entry exceed 8 MiB")

// An Entry is a parsed header and its place in the stream.
type Entry struct {
	*tar.Header
	// Offset is where the entry's first header block starts.
	Offset int64
	// Stored is the number of content bytes in the stream. It is less than Size for a sparse file.
	Stored int64
	// Sparse says that the stored bytes are the file's fragments, without its holes.
	Sparse bool
}

// A Reader reads the entries of one tar. It does no buffering of its own.
type Reader struct {
	source  io.Reader
	offset  int64
	left    int64
	framing []byte
	// padded is how much of framing is the previous entry's padding.
	padded int
}

// NewReader returns a Reader at the start of source.
func NewReader(source io.Reader) *Reader { return &Reader{source: source} }

// Framing returns the bytes that the last call of Next read outside any file's content: the
// previous entry's padding, then the headers or the end marker. They are valid until the next call.
func (r *Reader) Framing() []byte { return r.framing }

// Headers returns the part of [Reader.Framing] that belongs to the current entry.
func (r *Reader) Headers() []byte { return r.framing[r.padded:] }

// Offset returns how many bytes were read from the source.
func (r *Reader) Offset() int64 { return r.offset }

// Next advances to the next entry. At the end it returns [io.EOF], and leaves whatever follows
// the end marker unread in the source.
func (r *Reader) Next() (Entry, error) {
	r.framing = r.framing[:0]
	if r.left > 0 {
		if _, err := io.Copy(io.Discard, r); err != nil {
			return Entry{}, err
		}
	}
	var padding [BlockSize]byte
	r.padded = int(-r.offset & (BlockSize - 1))
	if _, err := io.ReadFull((*recorder)(r), padding[:r.padded]); err != nil {
		// Some builders stop after the last file's content, and engines accept that.
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = io.EOF
		}
		return Entry{}, err
	}
	entry := Entry{Offset: r.offset}
	header, err := tar.NewReader((*recorder)(r)).Next()
	if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
		return Entry{}, err
	}
	entry.Header = header
	entry.Sparse = isSparse(header)
	switch {
	case header.Typeflag == tar.TypeXGlobalHeader:
		// archive/tar has read its records, so only padding is left.
	case entry.Sparse:
		entry.Stored = storedSize(header, r.Headers())
		if entry.Stored < 0 {
			return Entry{}, tar.ErrHeader
		}
	case !isHeaderOnly(header.Typeflag):
		entry.Stored = header.Size
	}
	r.left = entry.Stored
	return entry, nil
}

// Read reads the stored content of the current entry.
func (r *Reader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.source.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) && r.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// A recorder reads from the source and keeps what it read as framing.
type recorder Reader

func (r *recorder) Read(p []byte) (int, error) {
	if len(r.framing) > maxFraming {
		return 0, ErrFraming
	}
	n, err := r.source.Read(p)
	r.framing = append(r.framing, p[:n]...)
	r.offset += int64(n)
	return n, err
}

func isHeaderOnly(flag byte) bool {
	return bytes.IndexByte([]byte{tar.TypeLink, tar.TypeSymlink, tar.TypeChar, tar.TypeBlock, tar.TypeDir, tar.TypeFifo}, flag) >= 0
}

// isSparse recognises the sparse formats that archive/tar does.
func isSparse(h *tar.Header) bool {
	if h.Typeflag == tar.TypeGNUSparse {
		return true
	}
	if len(h.PAXRecords) == 0 || isHeaderOnly(h.Typeflag) {
		return false
	}
	switch version := h.PAXRecords["GNU.sparse.major"] + "." + h.PAXRecords["GNU.sparse.minor"]; version {
	case "0.0", "0.1", "1.0":
		return true
	default:
		return version == "." && h.PAXRecords["GNU.sparse.map"] != ""
	}
}

// storedSize recovers from the raw headers the size that archive/tar replaced with the file's full size.
func storedSize(h *tar.Header, raw []byte) int64 {
	const typeflagAt = 156
	for len(raw) >= BlockSize {
		size := sizeField(raw)
		flag := raw[typeflagAt]
		raw = raw[BlockSize:]
		switch flag {
		case tar.TypeXHeader, tar.TypeGNULongName, tar.TypeGNULongLink:
			raw = raw[min(int64(len(raw)), (size+BlockSize-1)&^(BlockSize-1)):]
			continue
		}
		if pax, err := strconv.ParseInt(h.PAXRecords["size"], 10, 64); err == nil {
			size = pax
		}
		if flag == tar.TypeGNUSparse {
			return size
		}
		// In format 1.0 the map of holes counts as content, and has been read.
		return size - int64(len(raw))
	}
	return -1
}

// sizeField reads the size of a header block that archive/tar has accepted.
func sizeField(block []byte) int64 {
	field := block[124:136]
	if field[0]&0x80 == 0 {
		digits, _, _ := strings.Cut(strings.Trim(string(field), " \x00"), "\x00")
		size, _ := strconv.ParseInt(digits, 8, 64)
		return size
	}
	var size int64
	for _, b := range field[4:] {
		size = size<<8 | int64(b)
	}
	return size
}
