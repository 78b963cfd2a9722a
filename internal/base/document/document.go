// Package document reads JSON, YAML and TOML into one kind of tree, and changes them in place.
//
// Programs disagree on comments, commas and encodings, so a [Syntax] says what one program accepts.
// Each [Node] knows its line and its bytes. A file is never printed anew: [Document.Patch] turns
// each [Change] into splices, and so the comments, order, quoting and line ends around it stay.
package document

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/imgharden/imgharden/lint/edit"
)

// maxSize keeps the tree of a hostile file small. Real policies have a few kilobytes.
const maxSize = 1 << 20

// A Syntax is what one program's parser accepts. The zero value is strict JSON in UTF-8.
type Syntax struct {
	// TOML is the version of TOML, or 0 for JSON.
	TOML TOMLVersion
	// Comments and TrailingCommas allow them in JSON, and Blank lets a file with no value stand for {}.
	Comments, TrailingCommas, Blank bool
	// BOM allows a UTF-8 byte order mark, and UTF16 and UTF16BE little- and big-endian UTF-16 with one.
	BOM, UTF16, UTF16BE bool

	yaml bool
}

// A SyntaxError says why a program cannot read a file.
type SyntaxError struct {
	// Line is 0 where the YAML parser names none.
	Line   int
	Reason string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// A Document is a parsed file, or one of the documents of a YAML file.
type Document struct {
	*Node
	syntax Syntax
	// text is the content in UTF-8, without the byte order mark of markSize bytes.
	content, text []byte
	markSize      int
	wide          encoding.Encoding // nil for UTF-8
	lineStarts    []int
	// statements lists the top-level expressions of a TOML file.
	statements []statement
	// blockTexts holds the values of the block scalars in all the documents of a YAML file.
	blockTexts map[string]bool
}

// Parse reads a file of settings, which must be small and hold an object.
func Parse(content []byte, syntax Syntax) (*Document, *SyntaxError) {
	if len(content) > maxSize {
		return nil, &SyntaxError{1, "the file is larger than 1 MiB, which is too large to judge"}
	}
	d, err := ParseValue(content, syntax)
	if err == nil && d.Kind != Object {
		return nil, &SyntaxError{d.Line, "the file must hold one JSON object"}
	}
	return d, err
}

// ParseValue reads any value. The caller bounds its size.
func ParseValue(content []byte, syntax Syntax) (*Document, *SyntaxError) {
	d, err := decode(content, syntax)
	if err != nil {
		return nil, err
	}
	parse := d.parseJSON
	if syntax.TOML != 0 {
		parse = d.parseTOML
	}
	if err := parse(); err != nil {
		return nil, err
	}
	return d, nil
}

// New returns the document of a file that does not exist yet.
func New(syntax Syntax) *Document {
	d := &Document{syntax: syntax}
	d.Node = &Node{Kind: Object, doc: d}
	return d
}

func decode(content []byte, syntax Syntax) (*Document, *SyntaxError) {
	const mark8, mark16LE, mark16BE = "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"
	starts := func(mark string) bool { return bytes.HasPrefix(content, []byte(mark)) }
	d := New(syntax)
	switch {
	case starts(mark8) && !syntax.BOM:
		return nil, &SyntaxError{1, "the file starts with a byte order mark; save it as UTF-8 without one"}
	case starts(mark8):
		d.markSize = len(mark8)
	case starts(mark16LE) && syntax.UTF16:
		d.markSize = len(mark16LE)
		d.wide = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts(mark16BE) && syntax.UTF16BE:
		d.markSize = len(mark16BE)
		d.wide = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case starts(mark16LE), starts(mark16BE), bytes.IndexByte(content[:min(len(content), 2)], 0) >= 0:
		return nil, &SyntaxError{1, "the file is not UTF-8 text; save it as UTF-8"}
	}
	d.content = content
	d.text = content[d.markSize:]
	if d.wide != nil {
		d.text, _ = d.wide.NewDecoder().Bytes(d.text) // it replaces what it cannot decode
	}
	for offset := 0; offset <= len(d.text); offset = d.lineEnd(offset) + 1 {
		d.lineStarts = append(d.lineStarts, offset)
	}
	d.Line = 1
	return d, nil
}

// Blank reports whether the file holds nothing but white space.
func (d *Document) Blank() bool { return len(bytes.TrimSpace(d.text)) == 0 }

func (d *Document) line(offset int) int {
	index, exact := slices.BinarySearch(d.lineStarts, offset)
	if exact {
		return index + 1
	}
	return max(index, 1)
}

// margin returns what stands before an offset on its line.
func (d *Document) margin(offset int) []byte { return d.text[d.lineStarts[d.line(offset)-1]:offset] }

// lineEnd returns the offset of the line feed at or after offset, or the end of the text.
func (d *Document) lineEnd(offset int) int {
	if i := bytes.IndexByte(d.text[offset:], '\n'); i >= 0 {
		return offset + i
	}
	return len(d.text)
}

// splice replaces a range of the decoded text, in the file's own encoding and line ends.
func (d *Document) splice(start, end int, text string) edit.Splice {
	encoded := []byte(text)
	if strings.Contains(text, "\n") && bytes.Contains(d.text, []byte("\r\n")) {
		encoded = bytes.ReplaceAll(encoded, []byte("\n"), []byte("\r\n"))
	}
	if d.wide != nil {
		encoded, _ = d.wide.NewEncoder().Bytes(encoded) // any UTF-8 can be encoded
	}
	at := d.inFile(Span{start, end})
	return edit.Splice{Start: at.Start, End: at.End, Text: string(encoded)}
}

// inFile turns offsets in the decoded text into those in the file.
func (d *Document) inFile(at Span) Span {
	if d.wide != nil {
		at = Span{wideSize(d.text[:at.Start]), wideSize(d.text[:at.End])}
	}
	return Span{d.markSize + at.Start, d.markSize + at.End}
}

func wideSize(text []byte) (size int) {
	for len(text) > 0 {
		r, n := utf8.DecodeRune(text)
		size += 2 * utf16.RuneLen(r)
		text = text[n:]
	}
	return size
}
