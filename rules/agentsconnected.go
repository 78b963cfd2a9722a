package rules

import (
	"fmt"
	"slices"
	"strings"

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
		var peers, services []*launch.Container
		for _, other := range c.Neighbours {
			if other.Agent {
				peers = append(peers, other)
			} else {
				services = append(services, other)
			}
		}
		for _, peer := range peers {
			if len(services) > 0 && len(c.Channels(peer)) == 0 {
				reportGoBetweens(p, c, peer, services)
			}
		}
		if c.Replicas.Value > 1 {
			replica := *c
			replica.Name = "its replicas"
			peers = append(peers, &replica)
		}
		for _, shared := range sharedChannels(c, peers) {
			reportChannel(p, shared)
		}
		reportOpenNetworks(p, c)
		return nil
	},
}

// A sharedChannel is a way to talk, with the names of all agents that it leads to.
type sharedChannel struct {
	launch.Channel
	names []string
}

func sharedChannels(c *launch.Container, peers []*launch.Container) (all []sharedChannel) {
	var channels []launch.Channel
	for _, peer := range peers {
		channels = c.AppendChannels(channels[:0], peer)
		for _, channel := range channels {
			i := slices.IndexFunc(all, func(known sharedChannel) bool { return known.Channel == channel })
			if i < 0 {
				i = len(all)
				all = append(all, sharedChannel{Channel: channel, names: make([]string, 0, len(peers))})
			}
			all[i].names = append(all[i].names, peer.Name)
		}
	}
	return all
}

// reportChannel reports a shared thing once, however many agents share it.
func reportChannel(p *lint.Pass, shared sharedChannel) {
	const named = 3
	others := strings.Join(shared.names[:min(len(shared.names), named)], ", ")
	if len(shared.names) > named {
		others += fmt.Sprintf(" and %d more", len(shared.names)-named)
	}
	before, after, _ := strings.Cut("the agent "+shared.To("\x00"), "\x00")
	inspect.Report(p, inspect.Fact{
		Severity: inspect.High, Setting: &shared.At, Message: before + others + after, Advice: keepApart,
		Parts: &inspect.Parts{Before: before, After: after, Names: shared.names},
	})
}

// reportGoBetweens reports the services that are on the networks of two agents which are otherwise apart.
func reportGoBetweens(p *lint.Pass, c, peer *launch.Container, services []*launch.Container) {
	for _, service := range services {
		network, mine := c.SharedNetwork(service)
		if _, theirs := peer.SharedNetwork(service); mine && theirs {
			reportSetting(p, inspect.Low, network.At, "the agent and "+peer.Name+" both reach "+service.Name,
				"make sure that it passes nothing between them, or give each its own")
		}
	}
}

// reportOpenNetworks reports the networks whose members are not all known.
func reportOpenNetworks(p *lint.Pass, c *launch.Container) {
	for _, ns := range c.EffectiveNamespaces() {
		if ns.Kind == "network" && ns.Shared() {
			reportSetting(p, inspect.Medium, ns.At, "the network "+ns.Mode+" is shared with whatever else runs there", keepApart)
		}
	}
	for _, n := range c.NetworkOwner().Networks {
		switch crowded := n.Crowded && !n.Isolated; {
		case crowded && c.Pod != nil:
			reportSetting(p, inspect.Medium, n.At, "pods that are not given can talk to the agent",
				"deny all ingress and egress with a NetworkPolicy; allow pods only by their labels, and give their manifests too")
		case crowded:
			reportSetting(p, inspect.Medium, n.At, "every container that names no network shares the agent's", keepApart)
		case n.Reach == launch.Undeclared:
			reportSetting(p, inspect.Low, n.At, "the network "+n.Name+" is defined elsewhere, so its members are not known", checkContainer)
		}
	}
}
