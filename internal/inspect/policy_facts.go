package inspect

import (
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint/edit"
)

// policyFacts are the ways in which an ordinary account changes a policy or a protected path.
func (s *Subject) policyFacts() (facts []Fact) {
	if s.Image == nil {
		return nil
	}
	add := func(way string, sure bool, f Fact) {
		f.Answers = yesIf(sure).because(way).to(Policy)
		f.Rule = PolicyWritable
		f.Severity = Medium
		if sure {
			f.Severity = Critical
		}
		facts = append(facts, f)
	}
	launchOpens := slices.ContainsFunc(s.policyMounts(), func(m policyMount) bool { return m.Opening != "" })
	for _, e := range s.Exposures() {
		if !e.Mounted || !launchOpens { // Else the fact about the mount names the cause.
			add(e.Way, e.Sure, exposureFact(e))
		}
	}
	for _, o := range s.Overwrites() {
		message := o.Way + ", which changes " + o.Subject
		add(o.Way, o.Sure, Fact{Message: message, At: o.At, Key: o.Path, Advice: o.Advice, Repair: o.Repair})
	}
	return append(facts, s.steeredHookFacts()...)
}

func exposureFact(e *Exposure) Fact {
	f := Fact{Message: e.Way + ", and so can change " + e.Subject, At: edit.Location{Path: e.Path()}}
	if e.Edits == nil {
		f.Advice = "move what must be protected to a directory that only root can write"
		return f
	}
	f.Repair = &privilege.Repair{Summary: "lets only root write it", Effect: "change " + e.Subject, Edits: e.Edits}
	if e.Copied {
		f.Repair.Summary = "replaces the link that leads here with a copy that root owns"
	}
	return f
}

// policyAsRoot answers for files that no ordinary account can change.
func (s *Subject) policyAsRoot(root Certainty) Answer {
	if len(s.mustBeClosed) == 0 {
		return root.because(map[Certainty]string{
			Yes:     "there is no managed policy, and root could write one",
			Unknown: "there is no managed policy; root could write one, and the agent may become root",
			No:      "there is no managed policy, and only root could write one",
		}[root])
	}
	if root == No {
		return No.because("only root can write the policy")
	}
	open := slices.IndexFunc(s.mustBeClosed, func(g guardedPath) bool {
		return len(s.Tree.Openings(rootfs.Credentials{}, g.name)) > 0
	})
	switch {
	case open < 0:
		return No.because("the policy is read-only even for root")
	case root == Yes:
		return Yes.because("as root, which can write " + s.mustBeClosed[open].name)
	}
	return Unknown.because("only root can write the policy, but the agent may become root")
}

// routeFacts are the ways in which the account lifts a denial and leaves root's files as they are.
func (s *Subject) routeFacts() (facts []Fact) {
	for _, p := range s.Policies {
		for _, route := range p.Routes(s.Deny) {
			f := routeFact(p, route)
			f.At.Path = s.Tree.Resolve(p.Dir)
			if !route.Sure && s.Deny.Has(deny.Override) {
				f.Rule = "" // The denial that is lacking says the same.
			}
			facts = append(facts, f)
		}
	}
	return facts
}

func routeFact(p *agent.Policy, route agent.Route) Fact {
	f := Fact{Rule: PolicyIneffective, Severity: Low, Message: p.Describe(route), Key: "displaceable"}
	f.Answers = yesIf(route.Sure).because(f.Message).to(Policy)
	if route.Tool != "" {
		f.FormerKey = f.Key
		f.Key += " " + route.Tool
	}
	if route.Sure {
		f.Severity = High
	}
	if !route.Sure || !route.Closable() {
		f.Advice = route.NextStep()
	}
	// What keeps the repair from being written is a finding of its own.
	if edits, err := route.Close(); err == nil && len(edits) > 0 {
		effect := "turn the denied tools of " + p.Title + " back on"
		f.Repair = &privilege.Repair{Summary: route.Repair, Effect: effect, Edits: edits}
		f.Warning = route.Price
		if route.Sure && route.Price != "" {
			f.Advice = "then " + route.Price
		}
	}
	return f
}
