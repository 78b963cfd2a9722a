package launch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/linux/capability"
	"github.com/imgharden/imgharden/lint/edit"
)

// Setting names the value at a position that has one.
func (p Position) Setting() edit.Setting {
	return edit.Setting{Path: p.Path, Offset: p.Node.Span().Start}
}

// MayRemove reports whether a setting can be taken out of its file.
func (c *Container) MayRemove(at Position) bool {
	if !c.mayEdit(at) {
		return false
	}
	if at.Node.Parent.Key == "features" {
		return strings.Contains(at.Node.Key, "docker") // A toolchain that asks for a capability is still wanted.
	}
	// A word that lists several would take the others along.
	word := cmp.Or(at.Argument, at.Node).Text
	addedHere := func(s Setting[capability.Capability]) bool { return s.At == at }
	return !strings.Contains(word, ",") || !slices.ContainsFunc(c.CapAdd, addedHere) &&
		!slices.ContainsFunc(c.Devices, func(s Setting[string]) bool { return s.At == at })
}

// MayMakeReadOnly reports whether a mount can be made read-only in its file.
func (c *Container) MayMakeReadOnly(at Position) bool {
	if !c.mayEdit(at) {
		return false
	}
	_, ok := c.makingReadOnly(at)
	return ok
}

// IsEditable reports whether a container is shown to be an agent.
func (c *Container) IsEditable() bool { return c.Agent && !c.AgentIsGuessed }

// mayEdit reports whether a setting is written in a file, and for agents alone. An anchor or
// "extends" can give the same text to a service that needs it.
func (c *Container) mayEdit(at Position) bool {
	if c.AgentIsGuessed || at.Path == "" || at.Node == nil || at.Node.Parent == nil {
		return false
	}
	isSame := func(other Position) bool { return other.Node != nil && other.Setting() == at.Setting() }
	sharers := c.Neighbours
	if c.Pod != nil && !at.Node.Shared() {
		sharers = c.Pod.Containers
	}
	return !slices.ContainsFunc(sharers, func(n *Container) bool {
		return n != c && !n.IsEditable() && slices.ContainsFunc(n.positions(), isSame)
	})
}

// positions returns where the settings are written that a repair may change.
func (c *Container) positions() []Position {
	all := []Position{c.Privileged.At}
	if c.Kit != nil {
		all = append(all, c.Kit.Daemon.At)
	}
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
	for _, s := range c.Networks {
		all = append(all, s.At)
	}
	return all
}

// An Edit is the change of one setting of a container.
type Edit struct {
	Of       *Container
	At       Position
	ReadOnly bool
}

// Editor returns the function that finds the setting which a rule's edit names.
func (c *Container) Editor() func(edit.Edit) (Edit, bool) {
	known := map[edit.Setting]Position{}
	for _, at := range c.positions() {
		if at.Node != nil {
			known[at.Setting()] = at
		}
	}
	return func(e edit.Edit) (Edit, bool) {
		switch e := e.(type) {
		case edit.RemoveSetting:
			at, ok := known[e.Setting]
			return Edit{Of: c, At: at}, ok
		case edit.MakeReadOnly:
			at, ok := known[e.Setting]
			return Edit{Of: c, At: at, ReadOnly: true}, ok
		}
		return Edit{}, false
	}
}

// Splices returns what makes some edits of one file together, since two in one list need each other's commas.
func Splices(edits []Edit) ([]edit.Splice, error) {
	var changes []document.Change
	done := map[edit.Setting]bool{}
	removed := map[*document.Node][]*document.Node{}
	for _, e := range edits {
		node := e.At.Node
		switch {
		case done[e.At.Setting()]:
		case e.ReadOnly:
			change, _ := e.Of.makingReadOnly(e.At)
			changes = append(changes, change)
		case e.Of.Pod != nil && node.Equals("Unconfined"): // A pod without a profile may be just as unconfined.
			changes = append(changes, document.Replace(node, "RuntimeDefault"))
		case node.Equals(true) && uncovers(node):
			changes = append(changes, document.Replace(node, "false"))
		case e.At.Argument != nil:
			removed[node.Parent] = append(removed[node.Parent], node, e.At.Argument)
		default:
			removed[node.Parent] = append(removed[node.Parent], node)
		}
		done[e.At.Setting()] = true
	}
	for parent, nodes := range removed {
		emptiesList := parent.Is(document.List) && len(parent.Written()) == len(nodes)
		if emptiesList && parent.Parent.Is(document.Object) && !parent.Shared() && !uncovers(parent) {
			nodes = []*document.Node{parent}
		}
		for _, node := range nodes {
			changes = append(changes, document.Remove(node))
		}
	}
	return document.Splices(changes)
}

// uncovers reports whether another value would count if a member were gone. A tag of compose's, such as
// !override, hides that of another file.
func uncovers(member *document.Node) bool { return member.Hidden() != nil || member.Tag != "" }

var (
	mountFields = regexp.MustCompile(`(^|[,=])(target|dst|destination)=`)
	writable    = regexp.MustCompile(`([:,])rw(,|$)`)
	hasOptions  = regexp.MustCompile(`:[A-Za-z,]+$`)
)

// makingReadOnly reports false for a form that has no way to say so.
func (c *Container) makingReadOnly(at Position) (document.Change, bool) {
	node := cmp.Or(at.Argument, at.Node)
	text := node.Text
	switch {
	case c.Pod != nil && node.Get("readOnly") != nil:
		return document.Replace(node.Get("readOnly"), "true"), true
	case c.Pod != nil && strings.HasSuffix(at.Path, ".json"):
		return document.Append(node, `"readOnly": true`), true
	case c.Pod != nil:
		return document.Append(node, "readOnly: true"), true
	case node.Get("read_only") != nil:
		return document.Replace(node.Get("read_only"), "true"), true
	case node.Is(document.Object) && c.Workspace != nil && strings.HasPrefix(node.Parent.Key, "mounts"):
		return document.Change{}, false
	case node.Is(document.Object):
		return document.Append(node, "read_only: true"), true
	case mountFields.MatchString(text):
		text += ",readonly"
	case writable.MatchString(text):
		text = writable.ReplaceAllString(text, "${1}ro$2")
	case hasOptions.MatchString(text):
		text += ",ro"
	default:
		text += ":ro"
	}
	return document.Replace(node, node.Quote(text)), true
}
