package kube

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/imgharden/imgharden/internal/launch"
)

// A policy is a NetworkPolicy.
type policy = object[networking.NetworkPolicySpec]

// A match says whether a selector picks something.
type match int

const (
	never match = iota
	maybe
	surely
)

// addedLabel matches the labels that controllers put on pods, which no manifest shows.
var addedLabel = regexp.MustCompile(
	`^(pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name|(statefulset|apps|batch)\.kubernetes\.io/.*|` +
		`.*agents\.x-k8s\.io/.*)$`)

// selects holds a selector against labels. One for which isKnown is false may have any value, or none.
func selects(selector *meta.LabelSelector, have map[string]string, isKnown func(key string) bool) match {
	parsed, err := meta.LabelSelectorAsSelector(selector)
	if err != nil {
		return maybe
	}
	requirements, _ := parsed.Requirements()
	result := surely
	for _, r := range requirements {
		if _, has := have[r.Key()]; !has && !isKnown(r.Key()) {
			result = maybe
		} else if !r.Matches(labels.Set(have)) {
			return never
		}
	}
	return result
}

func (w *workload) isSelected(selector *meta.LabelSelector) match {
	return selects(selector, w.labels, func(key string) bool {
		return w.kind == "Pod" || !addedLabel.MatchString(key) && !w.claimMayLabel(key)
	})
}

// claimDomain is where any SandboxClaim may add labels, unless its controller is given other domains.
var claimDomain = regexp.MustCompile(`(^|\.)sandbox\.users\.io/`)

// claimMayLabel reports whether a SandboxClaim may add a label to the pods of a template.
func (w *workload) claimMayLabel(key string) bool {
	return w.kind == sandboxTemplate && (claimDomain.MatchString(key) || slices.ContainsFunc(w.set.others, func(h header) bool {
		return h.kind == "SandboxClaim" && h.get("spec", "additionalPodMetadata", "labels", key).node != nil
	}))
}

// isIn says whether the workload's namespace is one that a selector picks, or with none that of the policy.
func (w *workload) isIn(selector *meta.LabelSelector, p header) match {
	switch {
	case selector == nil && w.surelyWith(p):
		return surely
	case selector == nil && maySame(w.namespace, p.namespace):
		return maybe
	case selector == nil:
		return never
	}
	have := labels.Set{}
	namespace, given := find(w.set.namespaces, w.namespace, header{batch: w.batch})
	if w.namespace != "" {
		have = labels.Merge(namespace.value.Labels, labels.Set{core.LabelMetadataName: w.namespace})
	}
	return selects(selector, have, func(string) bool { return given })
}

// A peer is one entry of a rule's from or to. An empty one stands for a rule that has none, and so allows all.
type peer struct {
	networking.NetworkPolicyPeer
	policy header
	at     launch.Position
}

func (p peer) isAnyone() bool {
	return p.IPBlock == nil && p.PodSelector == nil && p.NamespaceSelector == nil
}

// admits says whether the peer stands for a workload's pods. Their addresses may lie in any block.
func (p peer) admits(w *workload) match {
	switch {
	case p.isAnyone():
		return surely
	case p.IPBlock != nil && excludesPods(p.IPBlock):
		return never
	case p.IPBlock != nil:
		return maybe
	case p.PodSelector == nil:
		return w.isIn(p.NamespaceSelector, p.policy)
	}
	return min(w.isIn(p.NamespaceSelector, p.policy), w.isSelected(p.PodSelector))
}

// isBroad reports whether the peer takes in pods whatever their labels.
func (p peer) isBroad() bool {
	if p.IPBlock != nil {
		return !excludesPods(p.IPBlock)
	}
	narrows := func(r meta.LabelSelectorRequirement) bool {
		return r.Operator == meta.LabelSelectorOpIn || r.Operator == meta.LabelSelectorOpExists
	}
	s := p.PodSelector
	return s == nil || len(s.MatchLabels) == 0 && !slices.ContainsFunc(s.MatchExpressions, narrows)
}

// podRanges are those from which clusters give pods their addresses.
var podRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("fc00::/7"),
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

func excludesPods(block *networking.IPBlock) bool {
	cidr, err := netip.ParsePrefix(block.CIDR)
	return err == nil && !slices.ContainsFunc(podRanges, func(pods netip.Prefix) bool {
		return cidr.Overlaps(pods) && !slices.ContainsFunc(block.Except, func(text string) bool {
			except, err := netip.ParsePrefix(text)
			return err == nil && covers(except, pods)
		})
	})
}

// A side is what a pod's policies allow in one direction.
type side struct {
	// isolated is false if no policy surely limits that direction, so that all is allowed.
	isolated bool
	peers    []peer
}

func (s side) admits(w *workload) bool {
	return !s.isolated || slices.ContainsFunc(s.peers, func(p peer) bool { return p.admits(w) != never })
}

// sideOf adds up the policies of the pod. Ports are not looked at, since any one port is enough to talk.
func (w *workload) sideOf(direction networking.PolicyType) (s side) {
	add := func(p policy, rules place, m match) {
		types := p.value.PolicyTypes
		implied := len(types) == 0 && (direction == networking.PolicyTypeIngress || len(p.value.Egress) > 0)
		if m == never || !implied && !slices.Contains(types, direction) {
			return
		}
		// The API server refuses a policy with an unknown field, or drops the field.
		s.isolated = s.isolated || m == surely && len(p.unknown) == 0
		s.peers = append(s.peers, peersOf(p, rules, direction)...)
	}
	for _, p := range w.set.policies {
		m := min(w.isIn(nil, p.header), w.isSelected(&p.value.PodSelector))
		if _, once := find(w.set.policies, p.name, p.header); m == surely && !once {
			m = maybe
		}
		add(p, p.get("spec"), m)
	}
	if w.ownPolicy != nil {
		add(*w.ownPolicy, w.get("spec", "networkPolicy"), surely)
	}
	return s
}

func peersOf(p policy, spec place, direction networking.PolicyType) (peers []peer) {
	add := func(list []networking.NetworkPolicyPeer, rule place) {
		if len(list) == 0 {
			list = []networking.NetworkPolicyPeer{{}}
		}
		for _, entry := range list {
			peers = append(peers, peer{entry, p.header, rule.at().Near()})
		}
	}
	if direction == networking.PolicyTypeIngress {
		for i, rule := range p.value.Ingress {
			add(rule.From, spec.get("ingress").item(i))
		}
		return peers
	}
	for i, rule := range p.value.Egress {
		add(rule.To, spec.get("egress").item(i))
	}
	return peers
}

// readOwnPolicy reads the policy of a SandboxTemplate. By default that opens the internet and lets the router in.
func (w *workload) readOwnPolicy() (err error) {
	if w.kind != sandboxTemplate || w.get("spec", "networkPolicyManagement").text() == "Unmanaged" {
		return nil
	}
	p := &policy{header: w.header}
	if written := w.get("spec", "networkPolicy"); plain(written.node) != nil {
		p.unknown, err = written.decode(&p.value)
	} else {
		router := networking.NetworkPolicyPeer{
			NamespaceSelector: &meta.LabelSelector{MatchLabels: labels.Set{core.LabelMetadataName: "agent-sandbox-system"}},
			PodSelector:       &meta.LabelSelector{MatchLabels: labels.Set{"app": "sandbox-router"}},
		}
		internet := &networking.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}}
		p.value.Ingress = []networking.NetworkPolicyIngressRule{{From: []networking.NetworkPolicyPeer{router}}}
		p.value.Egress = []networking.NetworkPolicyEgressRule{{To: []networking.NetworkPolicyPeer{{IPBlock: internet}}}}
	}
	p.value.PolicyTypes = []networking.PolicyType{networking.PolicyTypeIngress, networking.PolicyTypeEgress}
	w.ownPolicy = p
	return err
}

// network says where the pod can connect, and whether pods that are not given can talk to it.
func (w *workload) network() launch.Network {
	w.ingress = w.sideOf(networking.PolicyTypeIngress)
	w.egress = w.sideOf(networking.PolicyTypeEgress)
	n := launch.Network{Name: podNetwork, Reach: launch.Internal, HidesHost: true, At: w.at().Near()}
	lead := func(reach launch.Reach, at launch.Position, why string) {
		if n.Reach == launch.Internal || n.Reach == launch.Undeclared && reach == launch.Outside {
			n.Reach = reach
			n.At = at
			n.Why = why
		}
	}
	if !w.egress.isolated {
		lead(launch.Outside, n.At, "no NetworkPolicy that surely selects the pod limits its egress")
	}
	for _, p := range w.egress.peers {
		switch {
		case p.isAnyone():
			lead(launch.Outside, p.at, p.policy.String()+" lets the pod connect to any address")
		case p.IPBlock != nil && !isPrivate(p.IPBlock):
			lead(launch.Outside, p.at, p.policy.String()+" lets the pod connect to "+p.IPBlock.CIDR)
		case p.IPBlock != nil:
			lead(launch.Undeclared, p.at, p.policy.String()+" lets the pod connect to "+p.IPBlock.CIDR+", which may relay")
		case !w.set.accountsFor(p):
			lead(launch.Undeclared, p.at, p.policy.String()+" lets the pod connect to pods that are not given, and may relay")
		}
	}
	n.Crowded = !w.ingress.isolated || !w.egress.isolated ||
		slices.ContainsFunc(w.egress.peers, peer.isBroad) || slices.ContainsFunc(w.ingress.peers, w.set.isOpenToOthers)
	if at, why, ok := w.bypass(); ok {
		lead(launch.Undeclared, at, why)
		w.ingress.isolated = false
		w.egress.isolated = false
	}
	return n
}

const podNetwork = "of the cluster"

func isPrivate(block *networking.IPBlock) bool {
	cidr, err := netip.ParsePrefix(block.CIDR)
	return err == nil && slices.ContainsFunc(podRanges, func(pods netip.Prefix) bool { return covers(pods, cidr) })
}

// accountsFor reports whether a peer picks pods by their labels, and a given workload has those.
func (s *set) accountsFor(p peer) bool {
	return !p.isBroad() && slices.ContainsFunc(s.workloads, func(w *workload) bool { return p.admits(w) == surely })
}

// isOpenToOthers reports whether a peer stands for pods that are not given.
func (s *set) isOpenToOthers(p peer) bool {
	return p.isBroad() || p.IPBlock == nil && !s.accountsFor(p)
}

// bypass finds what can allow traffic that the pod's NetworkPolicies do not.
func (w *workload) bypass() (at launch.Position, why string, ok bool) {
	if more := w.metadata.get("annotations", "k8s.v1.cni.cncf.io/networks"); more.node != nil {
		return more.at().Near(), "the pod has a further network, which NetworkPolicies do not cover", true
	}
	for _, h := range w.set.others {
		if strings.HasSuffix(h.kind, "NetworkPolicy") && maySame(h.namespace, w.namespace) {
			return h.at().Near(), h.String() + " is not judged, and may allow more", true
		}
	}
	return at, "", false
}

// reaches reports whether either of two pods can connect to the other.
func (w *workload) reaches(pod *launch.Pod) bool {
	other := w.set.byPod[pod]
	if other == nil {
		return false
	}
	connects := func(from, to *workload) bool { return from.egress.admits(to) && to.ingress.admits(from) }
	// No policy keeps a pod from its own node.
	return connects(w, other) || connects(other, w) || w.spec.HostNetwork || other.spec.HostNetwork
}
