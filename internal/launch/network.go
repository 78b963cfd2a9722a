package launch

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Reach says where a network leads.
type Reach int

// The zero Reach is the cautious one.
const (
	// Undeclared is the reach of a network that is defined somewhere else.
	Undeclared Reach = iota
	// Outside is the reach of a network with a route out.
	Outside
	// Internal is the reach of a network that leads only to its members.
	Internal
)

// A Network is a network that the container is attached to. With --network none there is none.
type Network struct {
	Name  string
	Reach Reach
	// Implied is set if the launch names no network, and gets this one by default.
	Implied bool
	// Isolated is set if the network's members cannot talk to one another.
	Isolated bool
	// Crowded is set if containers that are no part of the launch are members, or become so by default.
	Crowded bool
	// HidesHost is set if Docker gives the host no address on the network. Podman drops those options.
	HidesHost bool
	// Why says what gives a pod its Reach, as a whole statement.
	Why string
	At  Position
}

// DefaultNetwork is the network of a container that names none.
const DefaultNetwork = "bridge"

// Attach reads one value of --network or network_mode.
func (c *Container) Attach(mode string, at Position) {
	for field := range strings.SplitSeq(mode, ",") {
		if name, ok := strings.CutPrefix(field, "name="); ok {
			mode = name
		}
	}
	switch kind, _, _ := strings.Cut(mode, ":"); kind {
	case "none":
	case "host", "container", "service", "ns":
		c.SetNamespace("network", mode, at)
	case "", "default", "podman", DefaultNetwork:
		c.Networks = append(c.Networks, Network{Name: DefaultNetwork, Reach: Outside, Crowded: true, At: at})
	case "private", "slirp4netns", "pasta":
		c.Networks = append(c.Networks, Network{Name: kind, Reach: Outside, Isolated: true, At: at})
	default:
		c.Networks = append(c.Networks, Network{Name: kind, At: at})
	}
}

// MembersTalkOption is the option of a bridge network that lets its members talk to one another.
const MembersTalkOption = "com.docker.network.bridge.enable_icc"

// HideHostOption is the option of a bridge network that gives the host no IPv4 address on it.
const HideHostOption = "com.docker.network.bridge.inhibit_ipv4"

// A NetworkDefinition is what a compose file or an engine's record says of a network.
type NetworkDefinition struct {
	Driver               string
	Internal, EnableIPv6 bool
	Options              map[string]string
}

// DeclaredNetwork describes a network whose definition is known.
func DeclaredNetwork(name string, d NetworkDefinition, at Position) Network {
	n := Network{Name: name, Reach: Outside, At: at}
	options := d.Options
	switch {
	case !d.Internal:
	case d.Driver == "" || d.Driver == "bridge" || d.Driver == "overlay":
		n.Reach = Internal
	default: // Such as macvlan, which lies on the host's own link and passes by its firewall.
		n.Reach = Undeclared
	}
	const bridge = "com.docker.network.bridge."
	hidesIPv4 := IsTrue(options[HideHostOption]) || options[bridge+"gateway_mode_ipv4"] == "isolated"
	hidesIPv6 := !d.EnableIPv6 || options[bridge+"gateway_mode_ipv6"] == "isolated"
	n.HidesHost = d.Driver == "overlay" || hidesIPv4 && hidesIPv6
	open, err := strconv.ParseBool(options[MembersTalkOption])
	n.Isolated = err == nil && !open
	return n
}

// Publish records a published port, unless only the host itself can connect to it.
func (c *Container) Publish(hostAddress string, at Position) {
	if address, err := netip.ParseAddr(strings.Trim(hostAddress, "[]")); err != nil || !address.IsLoopback() {
		c.Ports = append(c.Ports, at)
	}
}

// NetworkOwner returns the container whose network namespace c uses. That is c itself unless it
// joins a neighbour.
func (c *Container) NetworkOwner() *Container {
	if len(c.Namespaces) == 0 { // Each agent asks this of each neighbour.
		return c
	}
	owner := c
	for range c.Neighbours { // A chain that is any longer is a cycle.
		name, joins := owner.Namespace("network").Joins()
		if !joins || owner.Neighbour(name) == nil {
			break
		}
		owner = owner.Neighbour(name)
	}
	return owner
}

// SharedNetwork returns a network on which c can talk to other.
func (c *Container) SharedNetwork(other *Container) (Network, bool) {
	switch {
	case c.isBeside(other):
		return Network{Name: "of the pod", At: c.At.Near()}, true
	case c.Pod != nil:
		return c.Pod.Network, c.Pod.Reaches(other.Pod)
	}
	mine := c.NetworkOwner()
	theirs := other.NetworkOwner()
	for _, a := range mine.Networks {
		for _, b := range theirs.Networks {
			if a.Name == b.Name && !a.Isolated {
				return a, true
			}
		}
	}
	return Network{}, false
}

// RouteOut returns a network that leads out, or may do so.
func (c *Container) RouteOut() (Network, bool) {
	owner := c.NetworkOwner()
	if ns := owner.Namespace("network"); ns.Mode == "host" {
		return Network{Name: ns.Mode, Reach: Outside, At: ns.At}, true
	} else if ns.Mode != "" {
		return Network{Name: ns.Mode, At: ns.At}, true
	}
	for _, reach := range []Reach{Outside, Undeclared} {
		for _, n := range owner.Networks {
			if n.Reach == reach {
				return n, true
			}
		}
	}
	return Network{}, false
}

// EffectiveNamespaces is Namespaces, with the network mode of the neighbour that c joins, if it joins one.
func (c *Container) EffectiveNamespaces() []Namespace {
	namespaces := slices.Clone(c.Namespaces)
	for i, ns := range namespaces {
		if ns.Kind == "network" {
			namespaces[i].Mode = c.NetworkOwner().Namespace(ns.Kind).Mode
		}
	}
	return namespaces
}
