package inspect

import (
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/launch"
)

// proxyFacts are about a proxy that lets more through than a list of hosts.
func (s *Subject) proxyFacts() []Fact {
	if s.Launch == nil || !s.Deny.Has(deny.Egress) {
		return nil
	}
	egress := s.Launch.Egress(s.Limits)
	severity, open := map[launch.Extent]Severity{launch.AnyHost: High, launch.UnknownHosts: Medium}[egress.Extent]
	if !egress.Proxy || !open {
		return nil
	}
	f := settingFact(EgressOpen, severity, egress.At, egress.Reason, "name each host with imgharden sandbox --allow-host")
	f.Key = "proxy"
	return []Fact{f}
}
