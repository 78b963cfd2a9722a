package document

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// A Kind is the type of a value.
type Kind int

// The kinds. Absent is the kind of a nil [Node], and Other that of a date or time.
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
	Key string
	// Line is that of the key, if there is one. In JSON and YAML, ValueLine is that of the value.
	Line, ValueLine int
	// Text is the value of a string, or any other scalar as it is written.
	Text string
	// Tag is a YAML tag that is not one of the standard's, such as "!reset".
	Tag string
	// Replaces is the earlier member of the same name, which this one hides.
	Replaces *Node
	// Parent is the list or object in which the node is written, and Index its place there.
	Parent *Node
	Index  int

	doc *Document
	// children are written in the node, and merged are those that a YAML merge key adds.
	children, merged []*Node
	byKey            map[string]*Node
	// key and value are offsets in doc.text. The entry begins at entryStart, with its key or dash.
	key, value Span
	entryStart int
	// block marks a YAML list or object that has no brackets. An alias has the children of its
	// anchor, which is then aliased.
	block, alias, aliased bool
	// merges marks the value of a merge key.
	merges bool
}

// A Span is the bytes [Start, End) of a file.
type Span struct{ Start, End int }

// Span returns where the value is written, with its quotes or brackets but without a YAML anchor
// or tag. For an alias it is the "*name". Of TOML values, only scalars have one.
func (n *Node) Span() Span { return n.doc.inFile(n.value) }

// KeySpan returns where the key is written, with its quotes.
func (n *Node) KeySpan() Span { return n.doc.inFile(n.key) }

// EntrySpan returns where a member or item of JSON or YAML is written, with its key or dash.
func (n *Node) EntrySpan() Span { return n.doc.inFile(Span{n.entryStart, n.value.End}) }

// Document returns the document that holds the node.
func (n *Node) Document() *Document { return n.doc }

// Shared reports whether a YAML alias repeats the node, so that a change to it shows elsewhere too.
func (n *Node) Shared() bool { return n != nil && (n.aliased || n.Parent.Shared()) }

// Hidden returns the member that would count in place of the node if that were gone: an earlier one
// of the same name, or one that a YAML merge key brings.
func (n *Node) Hidden() *Node {
	if n.Replaces != nil || n.Parent == nil || n.Parent.Kind != Object {
		return n.Replaces
	}
	for _, written := range n.Parent.children {
		if !written.merges {
			continue
		}
		for _, source := range append([]*Node{written}, written.children...) {
			if member := source.Get(n.Key); member != nil && (source == written || written.Kind == List) {
				return member
			}
		}
	}
	return nil
}

// Value returns what a node stands for, as package json would decode it, but with each scalar as its text.
func (n *Node) Value() any {
	switch {
	case n.Is(Object):
		members := map[string]any{}
		for _, member := range n.Children() {
			members[member.Key] = member.Value()
		}
		return members
	case n.Is(List):
		items := []any{}
		for _, item := range n.Children() {
			items = append(items, item.Value())
		}
		return items
	case n == nil:
		return nil
	}
	return n.Text
}

func (n *Node) add(child *Node) *Node {
	child.Parent = n
	child.Index = len(n.children)
	child.doc = n.doc
	n.children = append(n.children, child)
	if n.Kind == Object {
		if n.byKey == nil {
			n.byKey = map[string]*Node{}
		}
		child.Replaces = n.byKey[child.Key]
		n.byKey[child.Key] = child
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
	return n.Is(Bool) && strings.EqualFold(n.Text, fmt.Sprint(value))
}

// Written returns the entries as the file has them, with repeated keys and merge keys.
func (n *Node) Written() []*Node {
	if n == nil {
		return nil
	}
	return n.children
}

// Children returns the items of a list, or the members of an object that count: its own, and then
// those that it merges in.
func (n *Node) Children() []*Node {
	if n == nil {
		return nil
	}
	hidden := func(c *Node) bool { return n.Kind == Object && n.byKey[c.Key] != c }
	return slices.DeleteFunc(slices.Concat(n.children, n.merged), hidden)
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
