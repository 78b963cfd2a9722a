package launch

import (
	"slices"
	"strings"
)

// A Capability is a Linux capability in upper case and without its prefix, such as SYS_ADMIN.
type Capability string

// AllCapabilities stands for every capability in --cap-add and --cap-drop.
const AllCapabilities Capability = "ALL"

// defaultCapabilities is Docker's default set. Podman's is a part of it.
var defaultCapabilities = []Capability{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE",
	"NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

// ParseCapabilities reads one name, or the list with commas that podman and nerdctl take.
func ParseCapabilities(text string, at Position) (list []Setting[Capability]) {
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "CAP_")
		if name != "" {
			list = append(list, Setting[Capability]{Capability(name), at})
		}
	}
	return list
}

// Holds reports whether root in the container has a capability, and which setting added it, if any did.
func (c *Container) Holds(capability Capability) (at Position, ok bool) {
	if c.Privileged.Value {
		return c.Privileged.At, true
	}
	_, dropped := find(c.CapDrop, capability)
	if at, all := find(c.CapAdd, AllCapabilities); all {
		return at, !dropped
	}
	if at, added := find(c.CapAdd, capability); added {
		return at, true
	}
	_, droppedAll := find(c.CapDrop, AllCapabilities)
	return Position{}, !dropped && !droppedAll && slices.Contains(defaultCapabilities, capability)
}

var (
	// rootCapabilities let any account become root, and nearRootCapabilities may, depending on the image.
	rootCapabilities     = []Capability{AllCapabilities, "CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SYS_ADMIN", "SYS_MODULE"}
	nearRootCapabilities = []Capability{"DAC_READ_SEARCH", "SETFCAP", "SETGID", "SYS_PTRACE", "SYS_RAWIO"}
)

// GivesRoot reports whether an ordinary account that has the capability can become root.
func (c Capability) GivesRoot() bool { return slices.Contains(rootCapabilities, c) }

// AmbientCapabilities returns the added capabilities that the agent has itself, and that lead to root or may do so.
func (c *Container) AmbientCapabilities() []Setting[Capability] {
	return slices.DeleteFunc(slices.Clone(c.CapAdd), func(added Setting[Capability]) bool {
		return !c.Ambient || !added.Value.GivesRoot() && !slices.Contains(nearRootCapabilities, added.Value)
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
