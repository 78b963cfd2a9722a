package rules

import (
	"slices"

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
		if !p.Denies("peers") {
			return nil
		}
		l := p.Launch()
		peers := slices.DeleteFunc(l.Neighbours(), func(other *lint.Launch) bool { return !other.IsAgent() })
		if replica, ok := l.Replica(); ok {
			reportChannels(p, replica)
		}
		for _, peer := range peers {
			if !reportChannels(p, peer) {
				reportGoBetweens(p, peer)
			}
		}
		reportOpenNetworks(p)
		return nil
	},
}

func reportChannels(p *lint.Pass, peer *lint.Launch) (connected bool) {
	channels := p.Launch().Channels(peer)
	for _, channel := range channels {
		p.ReportSetting(channel, lint.Finding{Message: "the agent " + channel.Value, Advice: keepApart})
	}
	return len(channels) > 0
}

// reportGoBetweens reports the services that are on the networks of two agents which are otherwise apart.
func reportGoBetweens(p *lint.Pass, peer *lint.Launch) {
	for _, service := range p.Launch().Neighbours() {
		network, mine := p.Launch().SharedNetwork(service)
		if _, theirs := peer.SharedNetwork(service); mine && theirs && !service.IsAgent() {
			p.ReportSetting(network.Setting, lint.Finding{
				Severity: lint.Low, Message: "the agent and " + peer.Name() + " both reach " + service.Name(),
				Advice: "make sure that it passes nothing between them, or give each its own",
			})
		}
	}
}

// reportOpenNetworks reports the networks whose members are not all known.
func reportOpenNetworks(p *lint.Pass) {
	for _, ns := range p.Launch().Namespaces() {
		if ns.Kind == "network" && ns.Shared {
			p.ReportSetting(ns.Setting, lint.Finding{
				Severity: lint.Medium, Message: "the network " + ns.Value + " is shared with whatever else runs there",
				Advice: keepApart,
			})
		}
	}
	for _, n := range p.Launch().Networks() {
		if n.Crowded {
			p.ReportSetting(n.Setting, lint.Finding{
				Severity: lint.Medium, Message: "every container that names no network shares the agent's", Advice: keepApart,
			})
		} else if n.LeadsOut == lint.Unknown {
			p.ReportSetting(n.Setting, lint.Finding{
				Severity: lint.Low, Message: "the network " + n.Value + " is defined elsewhere, so its members are not known",
				Advice: "check the running container, with container:NAME",
			})
		}
	}
}
