package devcontainer

import (
	"fmt"

	"github.com/tailscale/hujson"

	"github.com/imgharden/imgharden/internal/launch"
)

// A document is JSON that is read as JavaScript reads it: keys match exactly, and the last of two wins.
// It keeps the first fault, so that readers can ask for one property after another.
type document struct {
	locate func(offset int) launch.Position
	expand func(string) string
	err    error
}

// A node is a value in a document. One that is absent or null reads as empty.
type node struct {
	*document
	name  string
	value *hujson.Value
}

func (n node) kind() hujson.Kind {
	if n.value == nil {
		return 'n'
	}
	return n.value.Value.Kind()
}

func (n node) present() bool { return n.kind() != 'n' }

func (n node) at() launch.Position {
	if n.value == nil {
		return launch.Position{}
	}
	return n.locate(n.value.StartOffset)
}

func (n node) fail(err error) {
	if n.err == nil {
		n.err = launch.ErrorAt(n.at(), err)
	}
}

// is reports whether n has the wanted kind, and records a fault if it has another.
func (n node) is(kind hujson.Kind, wanted string) bool {
	if n.present() && n.kind() != kind {
		n.fail(fmt.Errorf("%q must be %s", n.name, wanted))
	}
	return n.kind() == kind
}

// members returns the properties of an object in order, each under its last value.
func (n node) members() (list []node) {
	if !n.is('{', "an object") {
		return nil
	}
	index := map[string]int{}
	members := n.value.Value.(*hujson.Object).Members
	for i := range members {
		member := node{n.document, members[i].Name.Value.(hujson.Literal).String(), &members[i].Value}
		if earlier, ok := index[member.name]; ok {
			list[earlier] = member
			continue
		}
		index[member.name] = len(list)
		list = append(list, member)
	}
	return list
}

func (n node) get(name string) node {
	for _, member := range n.members() {
		if member.name == name {
			return member
		}
	}
	return node{n.document, name, nil}
}

func (n node) elements() (list []node) {
	if !n.is('[', "a list") {
		return nil
	}
	elements := n.value.Value.(*hujson.Array).Elements
	for i := range elements {
		list = append(list, node{n.document, n.name, &elements[i]})
	}
	return list
}

// oneOrMany returns the elements of a list, or else the value itself.
func (n node) oneOrMany() []node {
	if n.kind() == '[' || !n.present() {
		return n.elements()
	}
	return []node{n}
}

// raw returns a string as it is written, or the spelling of a number or a boolean.
func (n node) raw() string {
	switch n.kind() {
	case '"', '0', 't', 'f':
		return n.value.Value.(hujson.Literal).String()
	}
	n.is('"', "text")
	return ""
}

func (n node) text() string { return n.expand(n.raw()) }

func (n node) setting() launch.Setting[string] { return launch.Set(n.text(), n.at()) }

// truthy follows JavaScript, for which even the text "false" is true.
func (n node) truthy() bool {
	switch n.kind() {
	case 'n', 'f':
		return false
	case '"':
		return n.text() != ""
	case '0':
		return n.value.Value.(hujson.Literal).Float() != 0
	}
	return true
}
