package lint

import (
	"iter"
	"slices"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
)

// A Namespace is a choice of --pid, --ipc, --uts, --userns, --cgroupns or --network, which Kind
// names. Its value is the mode, such as host or container:NAME.
type Namespace struct {
	Setting
	Kind string
	// Shared says that it is not the container's own, and Joined that it is another container's.
	Shared, Joined bool
}

// A Network is one that a container is attached to. Its value is the name.
type Network struct {
	Setting
	// LeadsOut is Unknown for a network that is defined elsewhere.
	LeadsOut Answer
	// Crowded says that containers which are no part of the launch can talk to its members.
	Crowded bool
	// Why says what lets a pod out, as a whole statement. It is empty for any other container.
	Why string
}

// Namespaces returns the choices that the launch makes. A container that joins a neighbour's
// network has that neighbour's mode.
func (l *Launch) Namespaces() []Namespace {
	return convert(l.facts().Namespaces, func(ns launch.Namespace) Namespace {
		if ns.Kind == "network" {
			ns.Mode = l.facts().NetworkOwner().Namespace(ns.Kind).Mode
		}
		_, joined := ns.Joins()
		return Namespace{Setting{ns.Mode, ns.At}, ns.Kind, ns.Shared(), joined}
	})
}

// Networks returns those that the container is on, itself or through a neighbour that it joins.
func (l *Launch) Networks() []Network { return convert(l.facts().NetworkOwner().Networks, networkOf) }

// RouteOut returns a network that leads out, or may do so.
func (l *Launch) RouteOut() (Network, bool) {
	n, ok := l.facts().RouteOut()
	return networkOf(n), ok
}

// RoutesToHost returns the internal networks on which the host itself has an address, with a name as each value.
func (l *Launch) RoutesToHost() (networks []Setting) {
	for _, n := range l.facts().RoutesToHost() {
		networks = append(networks, Setting{n.Name, n.At})
	}
	return networks
}

// OnPodman reports whether podman is known to start the container.
func (l *Launch) OnPodman() bool { return l.facts().Engine.Podman }

// Neighbours returns the other containers that start along with this one.
func (l *Launch) Neighbours() []*Launch {
	// Each of many agents asks this, so they are made in one piece.
	launches := make([]Launch, len(l.facts().Neighbours))
	neighbours := make([]*Launch, len(launches))
	for i, c := range l.facts().Neighbours {
		inspect.SetLaunch(&launches[i], c)
		neighbours[i] = &launches[i]
	}
	return neighbours
}

// Replica returns another copy of the container, if several run.
func (l *Launch) Replica() (*Launch, bool) {
	twin := *l.facts()
	twin.Name = "its replicas"
	return launchOf(&twin), twin.Replicas.Value > 1
}

// IsProxy reports whether the container is the proxy that the sandbox command sets up.
func (l *Launch) IsProxy() bool { return l.facts().Labels[launch.RoleLabel] == launch.RoleProxy }

// SharedNetwork returns a network on which the container can talk to other.
func (l *Launch) SharedNetwork(other *Launch) (Network, bool) {
	n, ok := l.facts().SharedNetwork(other.facts())
	return networkOf(n), ok
}

// A Channel is a way in which a container can talk to others, such as a network. It compares
// equal for all the others that share it.
type Channel struct{ channel launch.Channel }

// Setting returns the setting that opens the channel.
func (c Channel) Setting() Setting { return Setting{at: c.channel.At} }

// To describes the channel to the named others, in words that follow the container's own name.
func (c Channel) To(others string) string { return c.channel.To(others) }

// Channels returns each way in which the container can talk to other.
func (l *Launch) Channels(other *Launch) []Channel {
	return convert(l.facts().Channels(other.facts()), func(c launch.Channel) Channel { return Channel{c} })
}

// Sharers yields each channel that the container has to any of some others, with the names of those who share it.
func (l *Launch) Sharers(others []*Launch) iter.Seq2[Channel, []string] {
	var channels, found []launch.Channel
	var names [][]string
	for _, other := range others {
		found = l.facts().AppendChannels(found[:0], other.facts())
		for _, channel := range found {
			i := slices.Index(channels, channel)
			if i < 0 {
				i = len(channels)
				channels = append(channels, channel)
				names = append(names, nil)
			}
			names[i] = append(names[i], other.Name())
		}
	}
	return func(yield func(Channel, []string) bool) {
		for i, channel := range channels {
			if !yield(Channel{channel}, names[i]) {
				return
			}
		}
	}
}

var leadsOut = map[launch.Reach]Answer{launch.Outside: Yes, launch.Internal: No, launch.Undeclared: Unknown}

func networkOf(n launch.Network) Network {
	return Network{Setting{n.Name, n.At}, leadsOut[n.Reach], n.Crowded && !n.Isolated, n.Why}
}
