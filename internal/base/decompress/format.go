// Package decompress recognises compressed streams by their content, and opens gzip and zstd.
package decompress

import "bytes"

// A Format is a kind of compression.
type Format uint8

// The formats. Those after Zstd are recognised, but not opened.
const (
	Plain Format = iota
	Gzip
	Zstd
	Xz
	Bzip2
	Lz4
	Lzip
	Lzop
	Lzma
	Compress
)

// SniffSize is the most bytes that [Sniff] looks at.
const SniffSize = 10

var formats = [...]struct{ name, magic string }{
	Plain:    {"plain", ""},
	Gzip:     {"gzip", "\x1f\x8b\x08"},
	Zstd:     {"zstd", "\x28\xb5\x2f\xfd"},
	Xz:       {"xz", "\xfd7zXZ\x00"},
	Bzip2:    {"bzip2", "BZh"},
	Lz4:      {"lz4", "\x04\x22\x4d\x18"},
	Lzip:     {"lzip", "LZIP\x01"},
	Lzop:     {"lzop", "\x89LZO\x00"},
	Lzma:     {"lzma", "\x5d\x00\x00\x80\x00"},
	Compress: {"compress", "\x1f\x9d\x90"},
}

func (f Format) String() string { return formats[f].name }

// Opened says whether [NewReader] gives the content of a stream in this format.
func (f Format) Opened() bool { return f <= Zstd }

// Sniff names the format of a stream that starts with head.
func Sniff(head []byte) Format {
	if isSkippableFrame(head) {
		return Zstd
	}
	for f := Gzip; int(f) < len(formats); f++ {
		magic := formats[f].magic
		if len(head) >= len(magic) && head[0] == magic[0] && string(head[:len(magic)]) == magic {
			if f == Bzip2 && !isBzip2Block(head) {
				return Plain
			}
			return f
		}
	}
	return Plain
}

func isSkippableFrame(head []byte) bool {
	return len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
}

// isBzip2Block looks past the magic, since a text or a tar's first name can start with "BZh".
func isBzip2Block(head []byte) bool {
	return len(head) >= SniffSize && bytes.Equal(head[4:SniffSize], []byte("1AY&SY"))
}
