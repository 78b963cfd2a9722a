package secret

import (
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/imgharden/imgharden/internal/base/decompress"
)

// A format is a way to hold other files.
type format uint8

const (
	noContainer format = iota
	compressedFormat
	tarFormat
	zipFormat
	zlibFormat
	// packageFormat is a .deb or an .rpm, whose compressed parts are found as openings.
	packageFormat
	unopenedFormat
)

type container struct {
	format format
	name   string
}

// unopened lists the containers that are known by their first bytes, beside those of package decompress.
var unopened = []struct{ name, magic string }{
	{"git pack", "PACK\x00\x00\x00"},
	{"git bundle", "# v2 git bundle\n"},
	{"git bundle", "# v3 git bundle\n"},
	{"7z", "7z\xbc\xaf\x27\x1c"},
	{"rar", "Rar!\x1a\x07"},
	{"squashfs", "hsqs"},
	{"cab", "MSCF\x00\x00\x00\x00"},
}

const zipMagic = "PK\x03\x04"

// containerOf recognises a stream that is a container from its first byte on.
func containerOf(path string, head []byte) container {
	const tarMagicAt = 257
	switch compression := decompress.Sniff(head); {
	case compression != decompress.Plain && compression.Opened():
		return container{compressedFormat, compression.String()}
	case compression != decompress.Plain:
		return container{unopenedFormat, compression.String()}
	case hasAt(head, 0, zipMagic), hasAt(head, 0, "JM\x01\x00"+zipMagic):
		return container{zipFormat, "zip"}
	case hasAt(head, tarMagicAt, "ustar\x00"), hasAt(head, tarMagicAt, "ustar  \x00"):
		return container{tarFormat, "tar"}
	case hasAt(head, 0, "\x78\x01"), hasAt(head, 0, "\x78\x9c"), hasAt(head, 0, "\x78\xda"): // as in git's loose objects
		return container{zlibFormat, "zlib"}
	case hasAt(head, 0, "!<arch>\ndebian-binary"), hasAt(head, 0, "\xed\xab\xee\xdb"):
		return container{packageFormat, "package"}
	case strings.HasSuffix(path, ".br") && !printable.all(head[:min(len(head), 64)]):
		return container{unopenedFormat, "brotli"}
	}
	for _, u := range unopened {
		if hasAt(head, 0, u.magic) {
			return container{unopenedFormat, u.name}
		}
	}
	return container{}
}

// An opening is the start of a zip entry or a compressed stream. It can be anywhere in a file: after
// a script, in a program, in a .deb or after the end of another archive.
type opening struct {
	offset int64
	container
}

// archive notes an opening, if a mark is one.
func (s *search) archive(mark int) {
	if s.depth > 0 {
		return
	}
	if c := s.text[mark]; c != 'P' && c != 0x1f {
		mark-- // zstd and xz are marked at their second byte
	}
	if mark < 0 {
		return
	}
	head := s.text[mark:]
	switch compression := decompress.Sniff(head); {
	case isZipEntry(head):
		s.openings = append(s.openings, opening{int64(mark), container{zipFormat, "zip"}})
	case compression == decompress.Gzip && isGzipHeader(head), compression == decompress.Zstd:
		s.openings = append(s.openings, opening{int64(mark), container{compressedFormat, compression.String()}})
	case compression == decompress.Xz && len(head) >= 12 && crc32.ChecksumIEEE(head[6:8]) == binary.LittleEndian.Uint32(head[8:]):
		s.openings = append(s.openings, opening{int64(mark), container{unopenedFormat, compression.String()}})
	}
}

// isGzipHeader checks the flags, the level and the system, which chance rarely gets right.
func isGzipHeader(head []byte) bool {
	return len(head) >= 18 && head[3] < 32 && head[8]&^6 == 0 && (head[9] <= 19 || head[9] == 255)
}
