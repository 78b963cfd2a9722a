package secret

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
)

// A zip is read by its local headers, as it streams by. That needs no spool, finds entries that
// the directory leaves out, and cannot be made to inflate one entry many times.
type zipHeader [30]byte

const (
	zipStored, zipDeflated      = 0, 8
	zipEncrypted, zipSizeAtEnd  = 1 << 0, 1 << 3
	zipDescriptor, zipMaxMethod = "PK\x07\x08", 99
)

func (h *zipHeader) field(at int) int { return int(binary.LittleEndian.Uint16(h[at:])) }
func (h *zipHeader) flags() int       { return h.field(6) }
func (h *zipHeader) method() int      { return h.field(8) }
func (h *zipHeader) size() int64      { return int64(binary.LittleEndian.Uint32(h[18:])) }
func (h *zipHeader) nameSize() int    { return h.field(26) }
func (h *zipHeader) extraSize() int   { return h.field(28) }

// isZipEntry tells a local header from the constant in a program that reads them.
func isZipEntry(head []byte) bool {
	if !hasAt(head, 0, zipMagic) || len(head) <= len(zipHeader{}) {
		return false
	}
	h := (*zipHeader)(head)
	rest := head[len(zipHeader{}):]
	name := rest[:min(len(rest), h.nameSize(), 256)]
	return h.method() <= zipMaxMethod && len(name) > 0 && !slices.Contains(name, 0)
}

func (st *stream) openZipEntry(source *bufio.Reader) error {
	var h zipHeader
	if _, err := io.ReadFull(source, h[:]); err != nil {
		return err
	}
	fields := make([]byte, h.nameSize()+h.extraSize())
	if _, err := io.ReadFull(source, fields); err != nil {
		return err
	}
	name := string(fields[:h.nameSize()])
	size := h.size()
	if size == math.MaxUint32 {
		size = zip64Size(fields[h.nameSize():])
	}
	switch {
	case h.flags()&zipEncrypted != 0:
		st.scanner.addGap(st.memberName(name), "an encrypted zip entry is not opened")
	case size == 0 && h.flags()&zipSizeAtEnd == 0:
	case h.method() == zipDeflated:
		return st.scanMember(name, st.level.inflater.Open(source), true)
	case h.method() != zipStored:
		st.scanner.addGap(st.memberName(name), fmt.Sprintf("zip method %d is not opened", h.method()))
	case size == 0:
		return st.scanMember(name, &untilDescriptor{source: source}, false)
	default:
		content := &io.LimitedReader{R: source, N: size}
		if err := st.scanMember(name, content, false); err != nil || content.N > 0 {
			return io.ErrUnexpectedEOF
		}
	}
	return nil
}

// zip64Size returns the compressed size from an entry's extra fields, or 0.
func zip64Size(extra []byte) int64 {
	const zip64, compressedAt = 1, 12
	for len(extra) >= compressedAt+8 {
		if binary.LittleEndian.Uint16(extra) == zip64 {
			return int64(binary.LittleEndian.Uint64(extra[compressedAt:]) & math.MaxInt64)
		}
		extra = extra[min(len(extra), 4+int(binary.LittleEndian.Uint16(extra[2:]))):]
	}
	return 0
}

// untilDescriptor reads a stored entry whose size follows it, in a descriptor that must agree.
type untilDescriptor struct {
	source *bufio.Reader
	read   uint32
}

func (u *untilDescriptor) Read(p []byte) (int, error) {
	const sizeAt, needed = 8, 12
	if _, err := u.source.Peek(needed); err != nil {
		if n, _ := u.source.Read(p); n > 0 {
			return n, nil
		}
		return 0, io.ErrUnexpectedEOF
	}
	ahead, _ := u.source.Peek(u.source.Buffered())
	if hasAt(ahead, 0, zipDescriptor) && binary.LittleEndian.Uint32(ahead[sizeAt:]) == u.read {
		return 0, io.EOF
	}
	safe := bytes.Index(ahead[1:], []byte(zipDescriptor)) + 1
	if safe == 0 {
		safe = len(ahead) - len(zipDescriptor) + 1
	}
	n, err := u.source.Read(p[:min(len(p), safe)])
	u.read += uint32(n)
	return n, err
}
