package compose

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

// A yamlNode is a value in a compose file. The zero yamlNode is absent.
type yamlNode struct {
	*yaml.Node
	// at is the line of the key, or of the entry in a list.
	at launch.Position
	// dir is the directory at which relative paths start.
	dir string
}

func (n yamlNode) child(value *yaml.Node, line int) yamlNode {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	return yamlNode{value, launch.Position{Location: edit.Location{Path: n.at.Path, Line: line}}, n.dir}
}

// pairs calls yield for each key of a mapping, and then for those that it merges in with "<<".
func (n yamlNode) pairs(seen map[*yaml.Node]bool, yield func(key string, value yamlNode)) {
	if n.Node == nil || n.Kind != yaml.MappingNode || seen[n.Node] {
		return
	}
	seen[n.Node] = true
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Value != "<<":
			yield(key.Value, n.child(value, key.Line))
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, value := range merged {
		n.child(value, value.Line).pairs(seen, yield)
	}
}

func (n yamlNode) get(name string) (found yamlNode) {
	n.pairs(map[*yaml.Node]bool{}, func(key string, value yamlNode) {
		if key == name && found.Node == nil {
			found = value
		}
	})
	return found
}

// entries returns the elements of a list, the values of a mapping, or a scalar itself.
func (n yamlNode) entries() (list []yamlNode) {
	switch {
	case n.Node == nil:
	case n.Kind == yaml.SequenceNode:
		for _, element := range n.Content {
			list = append(list, n.child(element, element.Line))
		}
	case n.Kind == yaml.MappingNode:
		n.pairs(map[*yaml.Node]bool{}, func(_ string, value yamlNode) { list = append(list, value) })
	default:
		list = append(list, n)
	}
	return list
}

// findCycle returns the line of an alias inside its own anchor, on which the loader would spend minutes.
func findCycle(n *yaml.Node, enclosing map[*yaml.Node]bool) (line int, ok bool) {
	if n.Kind == yaml.AliasNode {
		return n.Line, enclosing[n.Alias]
	}
	enclosing[n] = true
	defer delete(enclosing, n)
	for _, child := range n.Content {
		if line, ok := findCycle(child, enclosing); ok {
			return line, true
		}
	}
	return 0, false
}
