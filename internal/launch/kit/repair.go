package kit

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

// TypesAt returns the types of the capabilities that go if the item at a position does.
func TypesAt(at launch.Position) (types []string) {
	if at.Node == nil || at.Node.Parent == nil {
		return nil
	}
	for _, q := range requests(at.Node.Parent) {
		if q.item == at.Node && slices.Contains(removable, strings.TrimPrefix(q.typeName(), namespace)) {
			types = append(types, q.typeName())
		}
	}
	return types
}

// removable are the requests that only open the sandbox.
var removable = []string{"privileged@1", "dockerd@1", "ssh-agent@1"}

// Without returns a descriptor less its requests of some types. A group goes as a whole, as the runtime would refuse it.
func Without(descriptor string, types []string) string {
	return patched(descriptor, func(root *document.Node) (changes []document.Change) {
		var items []*document.Node
		for _, q := range requests(root.Get("capabilities")) {
			if slices.Contains(types, q.typeName()) && !slices.Contains(items, q.item) {
				items = append(items, q.item)
			}
		}
		if len(items) > 0 && len(items) == len(root.Get("capabilities").Children()) {
			items = []*document.Node{root.Get("capabilities")}
		}
		for _, item := range items {
			changes = append(changes, document.Remove(item))
		}
		return changes
	})
}

// Types returns the value of [TypesAnnotation] for a descriptor.
func Types(descriptor string) string {
	var types []string
	patched(descriptor, func(root *document.Node) []document.Change {
		for _, q := range requests(root.Get("capabilities")) {
			types = append(types, q.typeName())
		}
		return nil
	})
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(types))), ",")
}

// patched leaves a descriptor as it is if it cannot be changed. The check of the result then fails.
func patched(descriptor string, plan func(root *document.Node) []document.Change) string {
	var parsed *document.Document
	if json.Valid([]byte(descriptor)) {
		parsed, _ = document.Parse([]byte(descriptor), document.Syntax{})
	} else if documents, _ := document.ParseYAML([]byte(descriptor)); len(documents) == 1 {
		parsed = documents[0]
	}
	if parsed == nil {
		return descriptor
	}
	splices, err := parsed.Patch(plan(parsed.Node))
	if err != nil {
		return descriptor
	}
	return string(edit.Apply([]byte(descriptor), splices))
}
