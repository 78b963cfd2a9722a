package lint

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/inspect/host"
)

// A HostMount is a bind that leads to the host, or may.
type HostMount struct {
	Mount
	// What says what it gives the agent, without naming the source.
	What string
	// ReachesHost is Yes or Unknown.
	ReachesHost Answer
}

// HostMounts returns the mounts of the host's own directories, credentials and sockets.
// One that only shows credentials is Unknown.
func (p *Pass) HostMounts() []HostMount {
	return convert(inspect.Of(p).HostReach().Places, hostMountOf)
}

// HostRuns returns the other mounts in which the agent can write what the host runs by itself.
// What lists those files, or else says why they are not known.
func (p *Pass) HostRuns() []HostMount {
	return convert(inspect.Of(p).HostReach().Writable, hostMountOf)
}

func hostMountOf(m host.Mount) HostMount {
	return HostMount{mountOf(m.Mount), m.What, answers[inspect.YesIf(m.Certain)]}
}
