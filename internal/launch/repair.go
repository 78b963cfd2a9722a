package launch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/lint/edit"
)

// Removal returns the splices that take a setting out of its file, or nil if none can.
func (c *Container) Removal(at Position) []edit.Splice {
	if !c.mayEdit(at) {
		return nil
	}
	if c.Pod != nil && at.Node.Equals("Unconfined") { // A pod without a profile may be just as unconfined.
		return patch(at, document.Replace(at.Node, "RuntimeDefault"))
	}
	nodes, parent := []*document.Node{at.Node}, at.Node.Parent
	if parent.Key == "features" && !strings.Contains(at.Node.Key, "docker") {
		return nil // A toolchain that asks for a capability is still wanted.
	}
	if at.Argument != nil {
		nodes = append(nodes, at.Argument)
	}
	emptiesList := parent.Is(document.List) && len(parent.Written()) == len(nodes)
	if emptiesList && parent.Parent.Is(document.Object) && !parent.Shared() {
		nodes = []*document.Node{parent}
	}
	var changes []document.Change
	for _, node := range nodes {
		changes = append(changes, document.Remove(node))
	}
	return patch(at, changes...)
}

var (
	mountFields = regexp.MustCompile(`(^|[,=])(target|dst|destination)=`)
	writable    = regexp.MustCompile(`([:,])rw(,|$)`)
	hasOptions  = regexp.MustCompile(`:[A-Za-z,]+$`)
)

// MakingReadOnly returns the splices that make a mount read-only, or nil if none can.
func (c *Container) MakingReadOnly(at Position) []edit.Splice {
	if !c.mayEdit(at) {
		return nil
	}
	node := at.Node
	if at.Argument != nil {
		node = at.Argument
	}
	text := node.Text
	switch {
	case c.Pod != nil && node.Get("readOnly") != nil:
		return patch(at, document.Replace(node.Get("readOnly"), "true"))
	case c.Pod != nil && strings.HasSuffix(at.Path, ".json"):
		return patch(at, document.Append(node, `"readOnly": true`))
	case c.Pod != nil:
		return patch(at, document.Append(node, "readOnly: true"))
	case node.Get("read_only") != nil:
		return patch(at, document.Replace(node.Get("read_only"), "true"))
	case node.Is(document.Object) && c.Workspace != nil && strings.HasPrefix(node.Parent.Key, "mounts"):
		return nil // That form of a dev container's mount has no such field.
	case node.Is(document.Object):
		return patch(at, document.Append(node, "read_only: true"))
	case mountFields.MatchString(text):
		text += ",readonly"
	case writable.MatchString(text):
		text = writable.ReplaceAllString(text, "${1}ro$2")
	case hasOptions.MatchString(text):
		text += ",ro"
	default:
		text += ":ro"
	}
	return patch(at, document.Replace(node, node.Quote(text)))
}

// mayEdit reports whether a setting is written in a file, and for agents alone. An anchor or
// "extends" can give the same text to a service that needs it.
func (c *Container) mayEdit(at Position) bool {
	if c.Presumed || at.Path == "" || at.Node == nil || at.Node.Parent == nil {
		return false
	}
	isSame := func(other Position) bool {
		return other.Path == at.Path && other.Node != nil && other.Node.Span() == at.Node.Span()
	}
	return !slices.ContainsFunc(c.Neighbours, func(n *Container) bool {
		return (!n.Agent || n.Presumed) && (at.Node.Shared() || slices.ContainsFunc(n.positions(), isSame))
	})
}

// positions returns where the settings are written that a repair may change.
func (c *Container) positions() []Position {
	all := []Position{c.Privileged.At}
	for _, s := range c.CapAdd {
		all = append(all, s.At)
	}
	for _, s := range slices.Concat(c.Devices, c.DeviceRules) {
		all = append(all, s.At)
	}
	for _, s := range c.SecurityOptions {
		all = append(all, s.At)
	}
	for _, s := range c.Namespaces {
		all = append(all, s.At)
	}
	for _, s := range c.Mounts {
		all = append(all, s.At)
	}
	for _, s := range c.Env {
		all = append(all, s.At)
	}
	return all
}

func patch(at Position, changes ...document.Change) []edit.Splice {
	splices, err := at.Node.Document().Patch(changes)
	if err != nil {
		return nil
	}
	for i := range splices {
		splices[i].Path = at.Path
	}
	return splices
}
