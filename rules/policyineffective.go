package rules

import (
	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var policyIneffective = &lint.Rule{
	ID:      "policy-ineffective",
	Summary: "A managed policy does not load, or does less than it seems to",
	Doc: "Agents skip a policy that they cannot read, often in silence, and some do not start on one that they " +
		"cannot parse. A cache of server settings in the image takes the place of Claude Code's policy. " +
		"It is `low` for a misspelt, duplicate or unread entry, and for a policy that the account could displace.",
	Repair:   "Repairs the owner or mode, copies a link that the agent refuses, and deletes the cache. It never guesses at broken text.",
	Bad:      "COPY --chmod=0600 managed-settings.json /etc/claude-code/",
	Good:     "COPY --chmod=0644 managed-settings.json /etc/claude-code/\nRUN chmod 0755 /etc/claude-code",
	Severity: lint.Medium,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		for _, policy := range s.Policies {
			for _, problem := range policy.Problems {
				p.Report(problemFinding(problem))
			}
			if policy.Displaceable() && !s.Deny.Has(deny.Override) {
				p.Report(displaceableFinding(s, policy))
			}
		}
		return nil
	},
}

func problemFinding(problem agent.Problem) lint.Finding {
	f := lint.Finding{Message: problem.Message, Location: problem.Location, Key: problem.Key}
	if problem.Minor {
		f.Severity = lint.Low
	}
	if problem.Edits == nil {
		f.Advice = problem.Advice
	} else {
		f.Fix = &lint.Fix{Summary: problem.Repair, Edits: problem.Edits}
	}
	return f
}

func displaceableFinding(s *inspect.Subject, policy *agent.Policy) lint.Finding {
	override := policy.Tools[deny.Override]
	f := lint.Finding{Severity: lint.Low, Message: "the account can displace the policy of " + policy.Title + ": " + override.Cause, Key: "displaceable"}
	f.Path = s.Tree.Resolve(policy.Dir)
	if !override.Unenforceable {
		f.Fix, _ = denialFix(policy, deny.Override) // what keeps it from being written is a finding of its own
		f.Advice = "--deny override closes that, at a price: " + override.Price
	}
	return f
}
