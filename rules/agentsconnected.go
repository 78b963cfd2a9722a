package rules

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
)

const keepApart = "give each agent a network and directories of its own, as imgharden sandbox does"

var agentsConnected = &lint.Rule{
	ID:      "agents-connected",
	Summary: "With --deny peers, agents share a network, a namespace or files",
	Doc: "Agents that can talk can pass on what one of them read or was told. A published port counts, and so " +
		"does a volume that either can write. The engine's default network is `medium`, since any container " +
		"may be on it. A network that is defined elsewhere, or a service that two agents use, is `low`.",
	Bad:      "docker run agent",
	Good:     "docker run --network none agent",
	Severity: lint.High,
	Needs:    lint.NeedsLaunch,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		if !s.Deny.Has(deny.Peers) {
			return nil
		}
		c := s.Started()
		peers := c.Peers()
		if c.Replicas.Value > 1 {
			twin := *c
			twin.Name = "its replicas"
			peers = append(peers, &twin)
		}
		for _, peer := range peers {
			for _, channel := range c.Channels(peer) {
				reportSetting(p, channel.At, lint.Finding{Message: "the agent " + channel.Value, Advice: keepApart})
			}
		}
		reportStrangers(p, c)
		reportGoBetweens(p, c)
		return nil
	},
}

// reportStrangers reports the networks whose members are not all known.
func reportStrangers(p *lint.Pass, c *launch.Container) {
	owner := c.NetworkOwner()
	if ns := owner.Namespace("network"); ns.Shared() {
		reportSetting(p, ns.At, lint.Finding{
			Severity: lint.Medium, Message: "the network " + ns.Mode + " is shared with whatever else runs there", Advice: keepApart,
		})
	}
	for _, n := range owner.Networks {
		if n.Crowded && !n.Isolated {
			reportSetting(p, n.At, lint.Finding{
				Severity: lint.Medium, Message: "every container that names no network shares the agent's", Advice: keepApart,
			})
		} else if n.Reach == launch.Undeclared {
			reportSetting(p, n.At, lint.Finding{
				Severity: lint.Low, Message: "the network " + n.Name + " is defined elsewhere, so its members are not known",
				Advice: "check the running container, with container:NAME",
			})
		}
	}
}

// reportGoBetweens reports the services that are on the networks of two agents which are otherwise apart.
func reportGoBetweens(p *lint.Pass, c *launch.Container) {
	apart := slices.DeleteFunc(c.Peers(), func(peer *launch.Container) bool { return len(c.Channels(peer)) > 0 })
	for _, service := range c.Neighbours {
		network, shared := c.SharedNetwork(service)
		if service.Agent || !shared {
			continue
		}
		for _, peer := range apart {
			if _, ok := peer.SharedNetwork(service); ok {
				reportSetting(p, network.At, lint.Finding{
					Severity: lint.Low, Message: fmt.Sprintf("the agent and %s both reach %s", peer.Name, service.Name),
					Advice: "make sure that it passes nothing between them, or give each its own",
				})
			}
		}
	}
}
