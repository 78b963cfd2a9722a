package devcontainer

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
)

// A source is JSON that is read as the tools read it. It keeps the first fault, so that readers
// can ask for one property after another.
type source struct {
	locate func(*document.Node) launch.Position
	expand func(string) string
	err    error
}

// A node is a value in a source. One that is absent or null reads as empty.
type node struct {
	*source
	*document.Node
}

func (n node) present() bool { return !n.Is(document.Absent, document.Null) }

func (n node) at() launch.Position {
	if n.Node == nil {
		return launch.Position{}
	}
	return n.locate(n.Node)
}

func (n node) fail(err error) {
	if n.err == nil {
		n.err = launch.ErrorAt(n.at(), err)
	}
}

// expect reports whether n has one of the kinds, and records a fault if it has another.
func (n node) expect(wanted string, kinds ...document.Kind) bool {
	if n.present() && !n.Is(kinds...) {
		n.fail(fmt.Errorf("%q must be %s", cmp.Or(n.Key, cmp.Or(n.Parent, n.Node).Key, "an entry"), wanted))
	}
	return n.Is(kinds...)
}

func (n node) children(wanted string, kind document.Kind) (list []node) {
	if n.expect(wanted, kind) {
		for _, child := range n.Children() {
			list = append(list, node{n.source, child})
		}
	}
	return list
}

func (n node) members() []node  { return n.children("an object", document.Object) }
func (n node) elements() []node { return n.children("a list", document.List) }

func (n node) get(name string) node {
	n.expect("an object", document.Object)
	return node{n.source, n.Get(name)}
}

// oneOrMany returns the elements of a list, or else the value itself.
func (n node) oneOrMany() []node {
	if n.Is(document.List) || !n.present() {
		return n.elements()
	}
	return []node{n}
}

// raw returns a string as it is written, or the spelling of a number or a boolean.
func (n node) raw() string {
	if !n.expect("text", document.String, document.Number, document.Bool) {
		return ""
	}
	return n.Text
}

func (n node) text() string { return n.expand(n.raw()) }

func (n node) setting() launch.Setting[string] { return launch.Set(n.text(), n.at()) }

// truthy follows JavaScript, for which even the text "false" is true.
func (n node) truthy() bool {
	if n.Is(document.Number) {
		number, _ := strconv.ParseFloat(n.Text, 64)
		return number != 0
	}
	return n.present() && !n.Equals(false) && (!n.Is(document.String) || n.text() != "")
}
