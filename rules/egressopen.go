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
		"relay is `low`. So is an internal network on which the host has an address, as it always has under " +
		"podman. The proxy that `sandbox` sets up passes if its list holds only host names.",
	Bad:      "docker run agent",
	Good:     "docker run --network none agent",
	Severity: lint.High,
	Needs:    lint.NeedsLaunch,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		if !s.Deny.Has(deny.Egress) {
			return nil
		}
		if route, open := s.Started().RouteOut(); open {
			reportRoute(p, route)
			return nil
		}
		reportHost(p, s.Started())
		reportRelays(p, s.Started())
		inspect.ReportAll(p, inspect.EgressOpen)
		return nil
	},
}

const checkContainer = "check the running container, with container:NAME"

func reportRoute(p *lint.Pass, route launch.Network) {
	severity := inspect.Medium
	message := "the network " + route.Name + " is defined elsewhere, and may have a route out"
	advice := checkContainer
	if route.Reach == launch.Outside {
		severity = inspect.High
		message = "the network " + route.Name + " has a route out"
		advice = "use no network or an internal one; imgharden sandbox --allow-host keeps the model's API in reach"
	}
	if route.Why != "" { // Only a pod has a reason.
		message = route.Why
		advice = "deny all egress with a NetworkPolicy, and allow only a proxy"
	}
	reportSetting(p, severity, route.At, message, advice)
}

func reportHost(p *lint.Pass, c *launch.Container) {
	advice := `set the network's driver option com.docker.network.bridge.inhibit_ipv4 to "true", and leave IPv6 off`
	if c.Engine.Podman {
		advice = "podman drops Docker's inhibit_ipv4; use no network, or close the bridge in the host's firewall"
	}
	for _, network := range c.RoutesToHost() {
		message := "the network " + network.Name + " is internal, but the host's services answer at its gateway"
		reportSetting(p, inspect.Low, network.At, message, advice)
	}
}

func reportRelays(p *lint.Pass, c *launch.Container) {
	for _, other := range c.Neighbours {
		network, shared := c.SharedNetwork(other)
		_, out := other.RouteOut()
		if shared && out && other.Labels[launch.RoleLabel] != launch.RoleProxy {
			message := other.Name + " is on the agent's network and has a route out"
			reportSetting(p, inspect.Low, network.At, message, "make sure that it relays only what you allow")
		}
	}
}
