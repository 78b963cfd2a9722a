package rules

import (
	"fmt"
	"strings"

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
		var peers, services []*lint.Launch
		for _, other := range l.Neighbours() {
			if other.IsAgent() {
				peers = append(peers, other)
			} else {
				services = append(services, other)
			}
		}
		for _, peer := range peers {
			if len(services) > 0 && len(l.Channels(peer)) == 0 {
				reportGoBetweens(p, peer, services)
			}
		}
		if replica, ok := l.Replica(); ok {
			peers = append(peers, replica)
		}
		reportChannels(p, peers)
		reportOpenNetworks(p)
		return nil
	},
}

// reportChannels reports each shared thing once, however many agents share it.
func reportChannels(p *lint.Pass, peers []*lint.Launch) {
	const named = 3
	for channel, names := range p.Launch().Sharers(peers) {
		others := strings.Join(names[:min(len(names), named)], ", ")
		if len(names) > named {
			others += fmt.Sprintf(" and %d more", len(names)-named)
		}
		f := lint.Finding{Message: "the agent " + channel.To(others), Advice: keepApart}
		p.ReportChannel(channel, f, names)
	}
}

// reportGoBetweens reports the services that are on the networks of two agents which are otherwise apart.
func reportGoBetweens(p *lint.Pass, peer *lint.Launch, services []*lint.Launch) {
	l := p.Launch()
	for _, service := range services {
		network, mine := l.SharedNetwork(service)
		if _, theirs := peer.SharedNetwork(service); mine && theirs {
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
		switch {
		case n.Crowded && p.Launch().InPod():
			p.ReportSetting(n.Setting, lint.Finding{
				Severity: lint.Medium, Message: "pods that are not given can talk to the agent",
				Advice: "deny all ingress and egress with a NetworkPolicy; allow pods only by their labels, " +
					"and give their manifests too",
			})
		case n.Crowded:
			p.ReportSetting(n.Setting, lint.Finding{
				Severity: lint.Medium, Message: "every container that names no network shares the agent's", Advice: keepApart,
			})
		case n.LeadsOut == lint.Unknown:
			p.ReportSetting(n.Setting, lint.Finding{
				Severity: lint.Low, Message: "the network " + n.Value + " is defined elsewhere, so its members are not known",
				Advice: "check the running container, with container:NAME",
			})
		}
	}
}
