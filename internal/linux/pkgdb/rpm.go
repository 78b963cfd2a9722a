package pkgdb

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// RPM keeps one header for each package, in one of three kinds of store. They are read here and not
// by go-rpmdb, which needs a file on disk and a whole SQL engine, and loops on a damaged store.
var (
	rpmDirs   = []string{"/usr/lib/sysimage/rpm", "/var/lib/rpm", "/usr/share/rpm"}
	rpmStores = []struct {
		file    string
		headers func(span) iter.Seq[span]
	}{{"rpmdb.sqlite", sqliteHeaders}, {"Packages.db", ndbHeaders}, {"Packages", berkeleyHeaders}}
)

// readRPM reads the first store that lists anything. A later one is a link to it, or is left from a conversion.
func readRPM(t *rootfs.Tree) (lists checksumLists) {
	for _, dir := range rpmDirs {
		for _, store := range rpmStores {
			convert := func(content []byte) []byte { return convertRPM(store.headers(content), len(content)) }
			converted, _ := t.Condense(dir+"/"+store.file, "rpm checksums 1 "+store.file, convert)
			for pair := range slices.Chunk(bytes.Split(converted, []byte{0}), 2) {
				if len(pair) == 2 {
					lists = append(lists, newChecksumList(string(pair[0]), pair[1]))
				}
			}
			if lists != nil {
				return lists
			}
		}
	}
	return nil
}

// convertRPM returns the name and the checksum list of each package, each ended by a NUL.
func convertRPM(headers iter.Seq[span], storeSize int) (converted []byte) {
	// A hostile store can name one header, and a header one long directory, any number of times.
	unread := storeSize
	maxSize := 4 * storeSize
	for content := range headers {
		unread -= len(content)
		if unread < 0 {
			break
		}
		h := rpmHeader(content)
		name := h.strings(tagName)
		if len(name) == 0 {
			continue
		}
		converted = append(append(converted, name[0]...), 0)
		sums := h.strings(tagFileDigests)
		dirs := h.strings(tagDirNames)
		dirOf, _ := h.value(tagDirIndexes)
		for i, base := range h.strings(tagBaseNames) {
			if dir := dirOf.uint32(bigEndian, 4*i); i < len(sums) && dir < len(dirs) && len(converted) < maxSize {
				converted = appendChecksumLine(converted, sums[i], dirs[dir]+base)
			}
		}
		converted = append(converted, 0)
	}
	return converted
}

// An rpmHeader is the number of its entries, the size of their data, the entries and the data. An
// entry is a tag, a type, an offset into the data and a count.
type rpmHeader span

// The tags, from rpmtag.h.
const (
	tagName        = 1000
	tagFileDigests = 1035
	tagDirIndexes  = 1116
	tagBaseNames   = 1117
	tagDirNames    = 1118
)

// value returns the data from a tag's value on, and the number of items in the value.
func (h rpmHeader) value(tag int) (data span, count int) {
	const preamble, entrySize = 8, 16
	entries := span(h).cut(preamble, entrySize*span(h).uint32(bigEndian, 0))
	for entry := range slices.Chunk(entries, entrySize) {
		if entry.uint32(bigEndian, 0) == tag {
			return span(h).from(preamble + len(entries) + entry.uint32(bigEndian, 8)), entry.uint32(bigEndian, 12)
		}
	}
	return nil, 0
}

func (h rpmHeader) strings(tag int) (items []string) {
	const maxItems = 1 << 20
	data, count := h.value(tag)
	for item := range bytes.SplitSeq(data, []byte{0}) {
		if len(items) == min(count, maxItems) {
			break
		}
		items = append(items, string(item))
	}
	return items
}

var bigEndian, littleEndian binary.ByteOrder = binary.BigEndian, binary.LittleEndian

// A span is a part of an untrusted file. What lies outside it reads as nothing, or as zero.
type span []byte

func (s span) cut(offset, size int) span {
	if offset < 0 || size < 0 || offset > len(s) || size > len(s)-offset {
		return nil
	}
	return s[offset : offset+size : offset+size]
}

func (s span) from(offset int) span { return s.cut(offset, len(s)-offset) }

func (s span) startsWith(text string) bool { return string(s.cut(0, len(text))) == text }

func (s span) uint8(offset int) int {
	if field := s.cut(offset, 1); field != nil {
		return int(field[0])
	}
	return 0
}

func (s span) uint16(order binary.ByteOrder, offset int) int {
	if field := s.cut(offset, 2); field != nil {
		return int(order.Uint16(field))
	}
	return 0
}

func (s span) uint32(order binary.ByteOrder, offset int) int {
	if field := s.cut(offset, 4); field != nil {
		return int(order.Uint32(field))
	}
	return 0
}
