package rules

import "github.com/imgharden/imgharden/lint"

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
		switch route, open := p.Launch().RouteOut(); {
		case !p.Denies("egress"):
		case !open:
			reportHost(p)
			reportRelays(p)
			p.ReportFacts("egress-open")
		case route.Why != "":
			f := lint.Finding{Message: route.Why, Advice: "deny all egress with a NetworkPolicy, and allow only a proxy"}
			if route.LeadsOut != lint.Yes {
				f.Severity = lint.Medium
			}
			p.ReportSetting(route.Setting, f)
		case route.LeadsOut == lint.Yes:
			p.ReportSetting(route.Setting, lint.Finding{
				Message: "the network " + route.Value + " has a route out",
				Advice:  "use no network or an internal one; imgharden sandbox --allow-host keeps the model's API in reach",
			})
		default:
			p.ReportSetting(route.Setting, lint.Finding{
				Severity: lint.Medium, Message: "the network " + route.Value + " is defined elsewhere, and may have a route out",
				Advice: "check the running container, with container:NAME",
			})
		}
		return nil
	},
}

func reportHost(p *lint.Pass) {
	advice := `set the network's driver option com.docker.network.bridge.inhibit_ipv4 to "true", and leave IPv6 off`
	if p.Launch().OnPodman() {
		advice = "podman drops Docker's inhibit_ipv4; use no network, or close the bridge in the host's firewall"
	}
	for _, network := range p.Launch().RoutesToHost() {
		p.ReportSetting(network, lint.Finding{
			Severity: lint.Low, Advice: advice,
			Message: "the network " + network.Value + " is internal, but the host's services answer at its gateway",
		})
	}
}

func reportRelays(p *lint.Pass) {
	for _, other := range p.Launch().Neighbours() {
		network, shared := p.Launch().SharedNetwork(other)
		if _, out := other.RouteOut(); shared && out && !other.IsProxy() {
			p.ReportSetting(network.Setting, lint.Finding{
				Severity: lint.Low, Message: other.Name() + " is on the agent's network and has a route out",
				Advice: "make sure that it relays only what you allow",
			})
		}
	}
}
