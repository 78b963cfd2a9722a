package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
)

// A schema keeps the first value that an agent refuses. A value that is absent passes every test.
type schema struct{ err *document.SyntaxError }

func (s *schema) require(n *document.Node, holds bool, wanted string) {
	if n != nil && !holds && s.err == nil {
		s.err = &document.SyntaxError{Line: n.Line, Reason: fmt.Sprintf("%s must be %s", cmp.Or(n.Key, "this entry"), wanted)}
	}
}

var kindNames = map[document.Kind]string{
	document.Bool: "true or false", document.String: "a string", document.List: "a list", document.Object: "a table",
}

func (s *schema) kind(n *document.Node, kind document.Kind) {
	s.require(n, n.Is(kind), kindNames[kind])
}

func (s *schema) oneOf(n *document.Node, values ...string) {
	s.require(n, n.Is(document.String) && slices.Contains(values, n.Text), "one of "+strings.Join(values, ", "))
}

func (s *schema) listOf(n *document.Node, values ...string) {
	s.kind(n, document.List)
	for _, item := range n.Children() {
		s.oneOf(item, values...)
	}
}

func (s *schema) stringOrStrings(n *document.Node) {
	s.require(n, n.Is(document.String) || n.Is(document.List) &&
		len(n.Strings()) == len(n.Children()), "a string or a list of strings")
}

func (s *schema) has(table *document.Node, keys ...string) {
	for _, key := range keys {
		s.require(table, table.Get(key) != nil, "a table with a "+key)
	}
}
