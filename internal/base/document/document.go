// Package document reads JSON and TOML settings as a given program would, and changes them
// without touching the text around the change.
package document

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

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
	// BOM allows a UTF-8 byte order mark, and UTF16 little-endian UTF-16 that starts with one.
	BOM, UTF16 bool
}

// A SyntaxError says why a program cannot read a file.
type SyntaxError struct {
	Line   int
	Reason string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// A Document is a parsed file. Its root is an object.
type Document struct {
	*Node
	syntax Syntax
	// text is the content in UTF-8, without the byte order mark of markSize bytes.
	text       []byte
	markSize   int
	wide       bool
	lineStarts []int
	// statements lists the top-level expressions of a TOML file.
	statements []statement
}

// Parse reads content, which must hold an object.
func Parse(content []byte, syntax Syntax) (*Document, *SyntaxError) {
	d := &Document{syntax: syntax}
	if reason := d.decode(content); reason != "" {
		return nil, &SyntaxError{1, reason}
	}
	for offset := 0; offset <= len(d.text); offset = d.lineEnd(offset) + 1 {
		d.lineStarts = append(d.lineStarts, offset)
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
func New(syntax Syntax) *Document { return &Document{Node: &Node{Kind: Object}, syntax: syntax} }

var utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)

func (d *Document) decode(content []byte) (reason string) {
	const mark8, mark16LE, mark16BE = "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"
	starts := func(mark string) bool { return bytes.HasPrefix(content, []byte(mark)) }
	d.text = content
	switch {
	case len(content) > maxSize:
		return "the file is larger than 1 MiB, which is too large to judge"
	case starts(mark8) && !d.syntax.BOM:
		return "the file starts with a byte order mark; save it as UTF-8 without one"
	case starts(mark8):
		d.markSize, d.text = len(mark8), content[len(mark8):]
	case starts(mark16LE) && d.syntax.UTF16:
		d.markSize, d.wide = len(mark16LE), true
		d.text, _ = utf16LE.NewDecoder().Bytes(content[d.markSize:]) // it replaces what it cannot decode
	case starts(mark16LE), starts(mark16BE), bytes.IndexByte(content[:min(len(content), 2)], 0) >= 0:
		return "the file is not UTF-8 text; save it as UTF-8"
	}
	return ""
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
	if bytes.Contains(d.text, []byte("\r\n")) {
		encoded = bytes.ReplaceAll(encoded, []byte("\n"), []byte("\r\n"))
	}
	if d.wide {
		encoded, _ = utf16LE.NewEncoder().Bytes(encoded) // any UTF-8 can be encoded
		start, end = wideSize(d.text[:start]), wideSize(d.text[:end])
	}
	return edit.Splice{Start: d.markSize + start, End: d.markSize + end, Text: string(encoded)}
}

func wideSize(text []byte) (size int) {
	for len(text) > 0 {
		r, n := utf8.DecodeRune(text)
		size, text = size+2*utf16.RuneLen(r), text[n:]
	}
	return size
}

// A Kind is the type of a value.
type Kind int

// The kinds. Absent is the kind of a nil [Node], and Other that of a TOML date or time.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	List
	Object
	Other
)

// A Node is a value in a document. Its methods accept nil, which stands for an absent value.
type Node struct {
	Kind Kind
	// Key is the node's name in its object.
	Key  string
	Line int
	// Text is the value of a string, or any other scalar as it is written.
	Text string
	// Replaces is the earlier member of the same name, which this one hides.
	Replaces *Node

	children []*Node
	byKey    map[string]*Node
	// The value is text[start:end], and its key, if it has one, begins at keyStart.
	keyStart, start, end int
}

func (n *Node) add(child *Node) *Node {
	n.children = append(n.children, child)
	if n.Kind == Object {
		if n.byKey == nil {
			n.byKey = map[string]*Node{}
		}
		child.Replaces, n.byKey[child.Key] = n.byKey[child.Key], child
	}
	return child
}

// Get returns the value under nested keys. Of two members with one name, the last counts.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if n == nil {
			break
		}
		n = n.byKey[key]
	}
	return n
}

// Is reports whether the value has one of the kinds.
func (n *Node) Is(kinds ...Kind) bool {
	if n == nil {
		return slices.Contains(kinds, Absent)
	}
	return slices.Contains(kinds, n.Kind)
}

// Equals reports whether the value is the given string or bool.
func (n *Node) Equals(value any) bool {
	if text, ok := value.(string); ok {
		return n.Is(String) && n.Text == text
	}
	return n.Is(Bool) && n.Text == fmt.Sprint(value)
}

// Children returns the items of a list, or the members of an object that count.
func (n *Node) Children() []*Node {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.children), func(c *Node) bool { return n.Kind == Object && n.byKey[c.Key] != c })
}

// Strings returns the strings in a list, and nothing for any other value.
func (n *Node) Strings() (texts []string) {
	for _, item := range n.Children() {
		if n.Kind == List && item.Kind == String {
			texts = append(texts, item.Text)
		}
	}
	return texts
}

// All yields the value and all that counts below it, in order.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for stack := []*Node{n}; n != nil && len(stack) > 0; {
			next := stack[len(stack)-1]
			if !yield(next) {
				return
			}
			children := next.Children()
			slices.Reverse(children)
			stack = append(stack[:len(stack)-1], children...)
		}
	}
}
