package launch

import (
	"slices"
	"strings"
)

// A Namespace is a choice of --pid, --ipc, --uts, --userns, --cgroupns or --network.
type Namespace struct {
	// Kind is the flag's name, and Mode its value, such as "host" or "container:NAME".
	Kind, Mode string
	At         Position
}

// SetNamespace replaces any earlier choice for the same kind.
func (c *Container) SetNamespace(kind, mode string, at Position) {
	c.Namespaces = slices.DeleteFunc(c.Namespaces, func(n Namespace) bool { return n.Kind == kind })
	if mode != "" {
		c.Namespaces = append(c.Namespaces, Namespace{kind, mode, at})
	}
}

// Namespace returns the choice for one kind of namespace, with an empty Mode if there is none.
func (c *Container) Namespace(kind string) Namespace {
	if i := slices.IndexFunc(c.Namespaces, func(n Namespace) bool { return n.Kind == kind }); i >= 0 {
		return c.Namespaces[i]
	}
	return Namespace{Kind: kind}
}

// Shared reports whether the namespace is the host's or another container's.
func (n Namespace) Shared() bool {
	_, joins := n.Joins()
	return joins || n.Mode == "host" || strings.HasPrefix(n.Mode, "ns:")
}

// Joins returns the name of the container whose namespace this one is, if it is another's.
func (n Namespace) Joins() (name string, ok bool) {
	kind, name, _ := strings.Cut(n.Mode, ":")
	return name, kind == "container" || kind == "service"
}
