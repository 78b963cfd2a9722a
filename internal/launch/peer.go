package launch

import (
	"maps"
	"slices"
	"strings"
)

// RoleLabel marks the services of a compose file that the sandbox command wrote.
const RoleLabel = "imgharden.role"

// The values of [RoleLabel].
const (
	RoleAgent = "agent"
	RoleProxy = "proxy"
)

// DenyLabel records what a sandbox was made to deny. As a pod's label takes no comma and only 63
// characters, dots part the words, and a long list goes on in labels with a number after this name.
const DenyLabel = "imgharden.deny"

// Denials returns the words under [DenyLabel].
func (c *Container) Denials() (words []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		if name == DenyLabel || strings.HasPrefix(name, DenyLabel+".") {
			words = append(words, strings.Split(c.Labels[name], ".")...)
		}
	}
	return words
}

// ChooseAgents marks the agents among containers that start together: those that are named, else
// those labelled as agents, else those for which mayHoldAgent is true, else all. That may be nil.
func ChooseAgents(containers []*Container, named []string, mayHoldAgent func(*Container) bool) {
	isNamed := func(c *Container) bool { return slices.ContainsFunc(named, c.IsNamed) }
	isLabelled := func(c *Container) bool { return c.Labels[RoleLabel] == RoleAgent }
	seems := func(c *Container) bool { return len(containers) > 1 && mayHoldAgent != nil && mayHoldAgent(c) }
	for _, isAgent := range []func(*Container) bool{isNamed, isLabelled, seems, func(*Container) bool { return true }} {
		for _, c := range containers {
			c.Agent = isAgent(c)
		}
		if len(Agents(containers)) > 0 {
			return
		}
	}
}

// IsNamed reports whether --service picks c. In a pod, the name of the container alone is enough.
func (c *Container) IsNamed(name string) bool {
	return name == c.Name || c.Pod != nil && name == c.Alias
}

// Agents returns the containers that are marked as agents.
func Agents(containers []*Container) []*Container {
	return slices.DeleteFunc(slices.Clone(containers), func(c *Container) bool { return !c.Agent })
}

// A Channel is a way in which a container can talk to others. It is the same for all that share it.
type Channel struct {
	At Position
	// The name of what is shared stands between verb and link, and after follows the others' names.
	verb, name, link, after string
}

// To describes the channel to the named others, in words that follow the container's own name.
func (c Channel) To(others string) string { return c.verb + c.name + c.link + others + c.after }

// Channels returns each way in which c can talk to other.
func (c *Container) Channels(other *Container) []Channel { return c.AppendChannels(nil, other) }

// AppendChannels is [Container.Channels] for a caller that asks about many, and so reuses a list.
func (c *Container) AppendChannels(channels []Channel, other *Container) []Channel {
	add := func(at Position, verb, name, link, after string) {
		channels = append(channels, Channel{at, verb, name, link, after})
	}
	if network, ok := c.SharedNetwork(other); ok {
		add(network.At, "shares the network ", network.Name, " with ", "")
	}
	for _, kind := range []string{"network", "pid", "ipc"} {
		if len(c.Namespaces) == 0 {
			break
		}
		mine := c.Namespace(kind)
		name, joins := mine.Joins()
		if joins && c.Neighbour(name) == other || mine.Shared() && mine.Mode == other.Namespace(kind).Mode {
			add(mine.At, "shares a ", kind, " namespace with ", "")
		}
	}
	theirs := other.NetworkOwner()
	if host := c.NetworkOwner().Namespace("network"); host.Mode == "host" && len(theirs.Networks) > 0 {
		add(host.At, "reaches ", "", "", " from the host's network")
	}
	if len(theirs.Ports) > 0 {
		if route, out := c.RouteOut(); out {
			add(route.At, "reaches a port that ", "", "", " publishes")
		}
	}
	if m, ok := c.sharedMount(other); ok {
		add(m.At, "shares the files at ", m.Target, " with ", "")
	}
	return channels
}

// sharedMount returns a mount of c that has files in common with other, which one of them can write.
func (c *Container) sharedMount(other *Container) (Mount, bool) {
	for _, mine := range c.Mounts {
		if mine.Supplied != nil && mine.Supplied.PerPod && !c.isBeside(other) {
			continue
		}
		for _, theirs := range other.Mounts {
			if (!mine.ReadOnly || !theirs.ReadOnly) && (mine.Contains(theirs) || theirs.Contains(mine)) {
				return mine, true
			}
		}
	}
	return Mount{}, false
}

// Names returns the name of each container.
func Names(containers []*Container) []string {
	names := make([]string, len(containers))
	for i, c := range containers {
		names[i] = c.Name
	}
	return names
}

// Neighbour returns the neighbour with a service or container name, or nil.
func (c *Container) Neighbour(name string) *Container {
	for _, other := range c.Neighbours {
		if other.Name == name || other.Alias == name {
			return other
		}
	}
	return nil
}
