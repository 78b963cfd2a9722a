package lint

import "github.com/imgharden/imgharden/internal/launch"

// A Namespace is a choice of --pid, --ipc, --uts, --userns, --cgroupns or --network, which Kind
// names. Its value is the mode, such as host or container:NAME.
type Namespace struct {
	Setting
	Kind string
	// Shared says that it is not the container's own.
	Shared bool
}

// A Network is one that a container is attached to. Its value is the name.
type Network struct {
	Setting
	// LeadsOut is Unknown for a network that is defined elsewhere.
	LeadsOut Answer
}

// Namespaces returns the choices that the launch makes. A container that joins a neighbour's
// network has that neighbour's mode.
func (l *Launch) Namespaces() []Namespace {
	return convert(l.facts().EffectiveNamespaces(), func(ns launch.Namespace) Namespace {
		return Namespace{Setting{ns.Mode, ns.At}, ns.Kind, ns.Shared()}
	})
}

var leadsOut = map[launch.Reach]Answer{launch.Outside: Yes, launch.Internal: No, launch.Undeclared: Unknown}

// Networks returns those that the container is on, itself or through a neighbour that it joins.
func (l *Launch) Networks() []Network {
	return convert(l.facts().NetworkOwner().Networks, func(n launch.Network) Network {
		return Network{Setting{n.Name, n.At}, leadsOut[n.Reach]}
	})
}
