package rules

import (
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
)

var egressOpen = &lint.Rule{
	ID:      "egress-open",
	Summary: "With --deny egress, the container has a route out",
	Doc: "A policy takes away the agent's web tools, but not `curl`. Only the network can. A network that is " +
		"defined elsewhere cannot be judged, and is `medium`. A neighbour that has a route out and could " +
		"relay is `low`, unless it is the proxy that `sandbox` sets up.",
	Bad:      "docker run agent",
	Good:     "docker run --network none agent",
	Severity: lint.High,
	Needs:    lint.NeedsLaunch,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		if !s.Deny.Has(deny.Egress) {
			return nil
		}
		c := s.Started()
		if route, ok := c.RouteOut(); ok && route.Reach == launch.Outside {
			reportSetting(p, route.At, lint.Finding{
				Message: "the network " + route.Name + " has a route out",
				Advice:  "use no network or an internal one; imgharden sandbox --allow-host keeps the model's API in reach",
			})
		} else if ok {
			reportSetting(p, route.At, lint.Finding{
				Severity: lint.Medium, Message: "the network " + route.Name + " is defined elsewhere, and may have a route out",
				Advice: "check the running container, with container:NAME",
			})
		} else {
			reportRelays(p, c)
		}
		return nil
	},
}

func reportRelays(p *lint.Pass, c *launch.Container) {
	for _, other := range c.Neighbours {
		network, shared := c.SharedNetwork(other)
		if _, out := other.RouteOut(); shared && out && other.Labels[launch.RoleLabel] != launch.RoleProxy {
			reportSetting(p, network.At, lint.Finding{
				Severity: lint.Low, Message: other.Name + " is on the agent's network and has a route out",
				Advice: "make sure that it relays only what you allow",
			})
		}
	}
}
