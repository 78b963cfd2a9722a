package document

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A TOMLVersion is an edition of the TOML specification.
type TOMLVersion int

// The editions that agents read.
const (
	TOML05 TOMLVersion = iota + 1
	TOML11
)

// A statement is a table header or an assignment, at text[start:end].
type statement struct {
	// top is the member of the root that it defines or adds to.
	top        string
	start, end int
	// inRoot marks an assignment that comes before every header.
	inRoot bool
	// opened is the table of a header.
	opened *Node
}

type tomlReader struct {
	*Document
	parser unstable.Parser
	// tooNew is the first construct that TOML 0.5 lacks.
	tooNew *SyntaxError
}

func (d *Document) parseTOML() *SyntaxError {
	if err := toml.Unmarshal(d.text, new(map[string]any)); err != nil {
		line := 1
		if positioned, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = positioned.Position()
		}
		return &SyntaxError{line, strings.TrimPrefix(err.Error(), "toml: ")}
	}
	r := tomlReader{Document: d}
	r.parser.Reset(d.text)
	for table, top := d.Node, ""; r.parser.NextExpression(); {
		e := r.parser.Expression()
		first := e.Key()
		first.Next()
		if e.Kind != unstable.KeyValue || table == d.Node {
			top = string(first.Node().Data)
		}
		s := statement{top: top, start: int(first.Node().Raw.Offset), end: int(first.Node().Raw.Offset)}
		if e.Kind == unstable.KeyValue {
			s.end = spanOf(e).End
			s.inRoot = table == d.Node
			r.assign(table, e)
		} else {
			table = r.header(e)
			s.opened = table
		}
		d.statements = append(d.statements, s)
	}
	if d.syntax.TOML == TOML05 {
		return r.tooNew
	}
	return nil
}

// descend follows a dotted key from a table, and returns the node at its end, creating what is missing.
func (r *tomlReader) descend(table *Node, key unstable.Iterator) *Node {
	for key.Next() {
		if table.Kind == List {
			table = table.children[len(table.children)-1]
		}
		r.checkEscapes(key.Node())
		name := string(key.Node().Data)
		if table.Get(name) == nil {
			table.add(&Node{Kind: Object, Key: name, Line: r.lineOf(key.Node()), key: spanOf(key.Node())})
		}
		table = table.Get(name)
	}
	return table
}

func (r *tomlReader) header(e *unstable.Node) *Node {
	table := r.descend(r.Node, e.Key())
	if e.Kind == unstable.Table {
		return table
	}
	table.Kind = List
	return table.add(&Node{Kind: Object, Line: r.lineOf(e.Child())})
}

func (r *tomlReader) assign(table *Node, e *unstable.Node) {
	r.fill(r.descend(table, e.Key()), e.Value())
}

var tomlKinds = map[unstable.Kind]Kind{unstable.String: String, unstable.Bool: Bool, unstable.Integer: Number, unstable.Float: Number}

func (r *tomlReader) fill(n *Node, value *unstable.Node) {
	n.value = spanOf(value)
	switch value.Kind {
	case unstable.Array:
		n.Kind = List
		for items := value.Children(); items.Next(); {
			item := n.add(&Node{Line: max(n.Line, r.lineOf(items.Node()))})
			r.fill(item, items.Node())
			r.needsNewer(items.Node().Kind != value.Child().Kind, item.Line, "a list of mixed types")
		}
	case unstable.InlineTable:
		n.Kind = Object
		gap := n.value.Start + 1
		for members := value.Children(); members.Next(); {
			member := members.Node()
			r.assign(n, member)
			r.needsNewer(bytes.ContainsRune(r.text[gap:member.Raw.Offset], '\n'), n.Line, "a line break in an inline table")
			gap = spanOf(member).End
		}
		r.needsNewer(!bytes.HasPrefix(bytes.TrimLeft(r.text[gap:], " \t"), []byte("}")), n.Line, "a line break or comma at the end of an inline table")
	default:
		n.Text = string(value.Data)
		n.Kind = tomlKinds[value.Kind]
		if n.Kind == Absent {
			n.Kind = Other
			r.needsNewer(timeWithoutSeconds.MatchString(n.Text), n.Line, "a time without seconds")
		}
		r.checkEscapes(value)
	}
}

var (
	timeWithoutSeconds = regexp.MustCompile(`(^|[Tt ])\d\d:\d\d($|[^:])`)
	newEscape          = regexp.MustCompile(`^"([^\\]|\\[^ex])*\\[ex]`)
)

func (r *tomlReader) checkEscapes(value *unstable.Node) {
	r.needsNewer(newEscape.Match(r.parser.Raw(value.Raw)), r.lineOf(value), `the escape \e or \x`)
}

func (r *tomlReader) needsNewer(found bool, line int, construct string) {
	if found && r.tooNew == nil {
		r.tooNew = &SyntaxError{line, construct + " is not allowed in TOML 0.5"}
	}
}

func (r *tomlReader) lineOf(n *unstable.Node) int { return r.line(int(n.Raw.Offset)) }

func spanOf(n *unstable.Node) Span { return Span{int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)} }
