package inspect

import (
	"slices"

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
		add(o.Way, o.Sure, Fact{Message: o.Way + ", which changes " + o.Subject, At: o.At, Key: o.Path, Advice: o.Advice})
	}
	return facts
}

func exposureFact(e *Exposure) Fact {
	f := Fact{Message: e.Way + ", and so can change " + e.Subject, At: edit.Location{Path: e.Path()}}
	if e.Edits == nil {
		f.Advice = "move what must be protected to a directory that only root can write"
		return f
	}
	f.Repair = &privilege.Repair{Summary: "lets only root write it", Effect: "change " + e.Subject, Edits: e.Edits}
	if e.Copied {
		f.Repair.Summary = "cuts the link that leads here, and keeps a copy that is root's"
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
		return No.because("the policy is closed to the agent")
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
	return Unknown.because("the files are closed, but the agent may become root")
}

// displaceableFacts are the policies that the account can do without. The rules about a policy's
// content report them, since the repair is a denial.
func (s *Subject) displaceableFacts() (facts []Fact) {
	for _, p := range s.Policies {
		if p.Displaceable() {
			reason := "the files are closed, but the account can displace the policy of " + p.Title
			facts = append(facts, Fact{Answers: Unknown.because(reason).to(Policy)})
		}
	}
	return facts
}
