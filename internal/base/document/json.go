package document

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/tailscale/hujson"
)

func (d *Document) parseJSON() *SyntaxError {
	if d.Blank() && d.syntax.Blank {
		return nil
	}
	text := d.standardized()
	// encoding/json judges the text and bounds its depth, and hujson then gives the offsets.
	if err, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		offset := max(int(err.Offset)-1, 0)
		return &SyntaxError{d.line(offset), explain(err, text[:offset], text[offset:])}
	}
	value, err := hujson.Parse(text)
	if err != nil {
		return &SyntaxError{1, err.Error()}
	}
	d.Node = d.fromJSON(value)
	return nil
}

func explain(err *json.SyntaxError, before, from []byte) string {
	switch {
	case len(from) > 0 && (from[0] == '/' || from[0] == '#'):
		return "a comment is not allowed here"
	case len(from) > 0 && (from[0] == ']' || from[0] == '}') && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		return "a comma is not allowed before " + string(from[0])
	}
	return err.Error()
}

// standardized overwrites the comments and trailing commas that the syntax allows with spaces,
// so that every offset stays.
func (d *Document) standardized() []byte {
	text := bytes.Clone(d.text)
	comma := -1
	for i, quoted := 0, false; i < len(text); i++ {
		switch rest := text[i:]; {
		case quoted && rest[0] == '\\':
			i++
		case rest[0] == '"':
			quoted = !quoted
			comma = -1
		case quoted, rest[0] == ' ', rest[0] == '\t', rest[0] == '\r', rest[0] == '\n':
		case d.syntax.Comments && bytes.HasPrefix(rest, []byte("//")):
			i += blankComment(rest, "\n") - 1
		case d.syntax.Comments && bytes.HasPrefix(rest, []byte("/*")):
			i += blankComment(rest, "*/") - 1
		case d.syntax.TrailingCommas && rest[0] == ',':
			comma = i
		case comma >= 0 && (rest[0] == ']' || rest[0] == '}'):
			text[comma] = ' '
			comma = -1
		default:
			comma = -1
		}
	}
	return text
}

func blankComment(text []byte, closer string) (size int) {
	_, after, _ := bytes.Cut(text[2:], []byte(closer))
	return copy(text, bytes.Repeat([]byte(" "), len(text)-len(after)))
}

func (d *Document) fromJSON(v hujson.Value) *Node {
	line := d.line(v.StartOffset)
	n := &Node{doc: d, Line: line, ValueLine: line, entryStart: v.StartOffset, value: Span{v.StartOffset, v.EndOffset}}
	switch value := v.Value.(type) {
	case *hujson.Object:
		n.Kind = Object
		for _, m := range value.Members {
			child := d.fromJSON(m.Value)
			child.Key = m.Name.Value.(hujson.Literal).String()
			child.key = Span{m.Name.StartOffset, m.Name.EndOffset}
			child.Line = d.line(child.key.Start)
			child.entryStart = child.key.Start
			n.add(child)
		}
	case *hujson.Array:
		n.Kind = List
		for _, item := range value.Elements {
			n.add(d.fromJSON(item))
		}
	case hujson.Literal:
		n.Kind = literalKinds[value.Kind()]
		n.Text = value.String()
	}
	return n
}

var literalKinds = map[hujson.Kind]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String}
