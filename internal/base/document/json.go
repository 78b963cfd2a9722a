package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"

	"github.com/tailscale/hujson"
)

func (d *Document) parseJSON() *SyntaxError {
	text := d.text
	if d.syntax.Comments {
		text = blankComments(text)
	}
	if d.syntax.TrailingCommas {
		text = stringOrTrailingComma.ReplaceAllFunc(text, func(match []byte) []byte {
			if match[0] == ',' {
				return append([]byte(" "), match[1:]...)
			}
			return match
		})
	}
	if d.Blank() && d.syntax.Blank {
		d.Node = &Node{Kind: Object, Line: 1}
		return nil
	}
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
	if d.Kind != Object {
		return &SyntaxError{d.Line, "the file must hold one JSON object"}
	}
	return nil
}

var stringOrTrailingComma = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|,\s*[\]}]`)

func explain(err *json.SyntaxError, before, from []byte) string {
	switch {
	case len(from) > 0 && (from[0] == '/' || from[0] == '#'):
		return "a comment is not allowed here"
	case len(from) > 0 && (from[0] == ']' || from[0] == '}') && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		return "a comma is not allowed before " + string(from[0])
	}
	return err.Error()
}

// blankComments overwrites comments with spaces, so that every offset stays.
func blankComments(text []byte) []byte {
	text = bytes.Clone(text)
	for i, quoted := 0, false; i < len(text); i++ {
		var closer string
		switch rest := text[i:]; {
		case quoted && rest[0] == '\\':
			i++
		case rest[0] == '"':
			quoted = !quoted
		case !quoted && bytes.HasPrefix(rest, []byte("//")):
			closer = "\n"
		case !quoted && bytes.HasPrefix(rest, []byte("/*")):
			closer = "*/"
		}
		if closer != "" {
			_, after, _ := bytes.Cut(text[i+2:], []byte(closer))
			end := len(text) - len(after)
			copy(text[i:], bytes.Repeat([]byte(" "), end-i))
			i = end - 1
		}
	}
	return text
}

func (d *Document) fromJSON(v hujson.Value) *Node {
	n := &Node{Line: d.line(v.StartOffset), keyStart: v.StartOffset, start: v.StartOffset, end: v.EndOffset}
	switch value := v.Value.(type) {
	case *hujson.Object:
		n.Kind = Object
		for _, m := range value.Members {
			child := d.fromJSON(m.Value)
			child.Key, child.keyStart, child.Line = d.fromJSON(m.Name).Text, m.Name.StartOffset, d.line(m.Name.StartOffset)
			n.add(child)
		}
	case *hujson.Array:
		n.Kind = List
		for _, item := range value.Elements {
			n.add(d.fromJSON(item))
		}
	case hujson.Literal:
		n.Kind, n.Text = literalKinds[value.Kind()], value.String()
	}
	return n
}

var literalKinds = map[hujson.Kind]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String}
