package launch

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/capability"
)

// ParseCapabilities reads one name, or the list with commas that podman and nerdctl take.
func ParseCapabilities(text string, at Position) (list []Setting[capability.Capability]) {
	for name := range strings.SplitSeq(text, ",") {
		if parsed := capability.Parse(name); parsed != "" {
			list = append(list, Set(parsed, at))
		}
	}
	return list
}

// Holds reports whether root in the container has a capability, and which setting added it, if any did.
func (c *Container) Holds(wanted capability.Capability) (at Position, ok bool) {
	if c.Privileged.Value {
		return c.Privileged.At, true
	}
	_, dropped := find(c.CapDrop, wanted)
	if at, all := find(c.CapAdd, capability.All); all {
		return at, !dropped
	}
	if at, added := find(c.CapAdd, wanted); added {
		return at, true
	}
	_, droppedAll := find(c.CapDrop, capability.All)
	return Position{}, !dropped && !droppedAll && wanted.IsDefault()
}

// AmbientCapabilities returns the added capabilities that the agent has itself, and that lead to root or may do so.
func (c *Container) AmbientCapabilities() []Setting[capability.Capability] {
	return slices.DeleteFunc(slices.Clone(c.CapAdd), func(added Setting[capability.Capability]) bool {
		return !c.Ambient || added.Value.Danger() == capability.NoDanger
	})
}

func find[T comparable](list []Setting[T], value T) (Position, bool) {
	for _, s := range list {
		if s.Value == value {
			return s.At, true
		}
	}
	return Position{}, false
}
