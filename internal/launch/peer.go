package launch

import (
	"slices"

	"github.com/imgharden/imgharden/lint/edit"
)

// LabelledAgent reports whether the sandbox command marked c as an agent.
func (c *Container) LabelledAgent() bool { return c.Labels[RoleLabel] == RoleAgent }

// Peers returns the other agents that start along with c.
func (c *Container) Peers() []*Container {
	return slices.DeleteFunc(slices.Clone(c.Neighbours), func(other *Container) bool { return !other.Agent })
}

// Channels describes each way in which c can talk to other, in words that follow the name of c.
func (c *Container) Channels(other *Container) (channels []Setting[string]) {
	add := func(at edit.Location, text string) { channels = append(channels, Setting[string]{text, at}) }
	if network, ok := c.SharedNetwork(other); ok {
		add(network.At, "shares the network "+network.Name+" with "+other.Name)
	}
	for _, kind := range []string{"network", "pid", "ipc"} {
		mine, theirs := c.Namespace(kind), other.Namespace(kind)
		name, joins := mine.Joins()
		if joins && c.Neighbour(name) == other || mine.Shared() && mine.Mode == theirs.Mode {
			add(mine.At, "shares a "+kind+" namespace with "+other.Name)
		}
	}
	if host := c.NetworkOwner().Namespace("network"); host.Mode == "host" && len(other.NetworkOwner().Networks) > 0 {
		add(host.At, "reaches "+other.Name+" from the host's network")
	}
	if route, out := c.RouteOut(); out && len(other.NetworkOwner().Ports) > 0 {
		add(route.At, "reaches a port that "+other.Name+" publishes")
	}
	if m, ok := c.sharedMount(other); ok {
		add(m.At, "shares the files at "+m.Target+" with "+other.Name)
	}
	return channels
}

// sharedMount returns a mount of c that has files in common with other, which one of them can write.
func (c *Container) sharedMount(other *Container) (Mount, bool) {
	for _, mine := range c.Mounts {
		for _, theirs := range other.Mounts {
			if (!mine.ReadOnly || !theirs.ReadOnly) && (mine.Contains(theirs) || theirs.Contains(mine)) {
				return mine, true
			}
		}
	}
	return Mount{}, false
}
