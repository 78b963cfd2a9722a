package launch

import "slices"

// A Kit is what only a kit of Docker Sandboxes says.
type Kit struct {
	// Mixin is set for one that is laid over another.
	Mixin bool
	// Daemon asks the runtime to start Docker, and to give the agent its socket.
	Daemon Setting[bool]
}

// AddKit adds all that a kit asks for.
func (c *Container) AddKit(kit *Container) {
	if c.Kit == nil || kit.Kit.Daemon.Value {
		c.Kit = kit.Kit
	}
	if kit.Privileged.Value {
		c.Privileged = kit.Privileged
	}
	c.Hooks = slices.Concat(c.Hooks, kit.Hooks)
	c.Unknown = slices.Concat(c.Unknown, kit.Unknown)
	for _, m := range kit.Mounts {
		c.Mount(m)
	}
}
