package inspect

import (
	"github.com/imgharden/imgharden/internal/inspect/host"
	"github.com/imgharden/imgharden/internal/launch"
)

// NoLaunch is the reason why nothing is said about the host.
const NoLaunch = "only a launch decides that"

const editorForwards = "an editor that attaches to a dev container may forward the SSH and GPG agents, " +
	"git's credentials and the display by itself"

// HostReach returns the mounts of the launch that lead to the host.
func (s *Subject) HostReach() host.Reach { return s.host.reach }

// CanReachHost answers whether the agent can have the host run something, given whether it can become root.
func (s *Subject) CanReachHost(root Answer) Answer {
	c := s.Launch
	if c == nil {
		return Unknown.because(NoLaunch)
	}
	answer := Answer{Certainty: No}
	add := func(certainty Certainty, at launch.Position, what string) {
		answer = worse(answer, certainty.at(at.Location, what))
	}
	for _, route := range c.EngineRoutes() {
		add(Yes, route.At, route.Value+", and an engine mounts any file of its host")
	}
	if c.Privileged.Value {
		add(Yes, c.Privileged.At, "the container is privileged")
	}
	for _, m := range s.host.reach.Places {
		add(YesIf(m.Certain), m.At, m.Target+" shows the host's "+m.What)
	}
	for _, m := range s.host.reach.Writable {
		if m.Certain {
			add(Yes, m.At, "the host runs what the agent can write in "+m.Target)
		} else {
			add(Unknown, m.At, m.Target+" may lead there: "+m.What)
		}
	}
	for _, m := range c.Mounts {
		if m.ShowsKernel() {
			add(Unknown, m.At, "the host's /proc or /sys is mounted at "+m.Target)
		}
	}
	for _, ns := range []launch.Namespace{c.Namespace("pid"), c.Namespace("ipc"), c.NetworkOwner().Namespace("network")} {
		name, joins := ns.Joins()
		if ns.Mode == "host" {
			add(Yes, ns.At, "the container shares the host's "+ns.Kind+" namespace")
		} else if ns.Shared() && (!joins || ns.Kind == "pid" || c.Neighbour(name) == nil) {
			add(Unknown, ns.At, "the container joins a "+ns.Kind+" namespace that may lead there")
		}
	}
	answer = worse(answer, remounts(c, root))
	for _, grant := range c.Grants {
		add(Unknown, grant.At, grant.What)
	}
	for _, unknown := range c.Unknown {
		add(Unknown, unknown.At, unknown.Value)
	}
	if c.Workspace != nil {
		answer = worse(answer, Unknown.because(editorForwards))
	}
	return answer
}

// YesIf returns Yes for what is certain, and else Unknown.
func YesIf(certain bool) Certainty {
	if certain {
		return Yes
	}
	return Unknown
}
