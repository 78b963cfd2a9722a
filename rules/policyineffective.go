package rules

import (
	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var policyIneffective = &lint.Rule{
	ID:      "policy-ineffective",
	Summary: "A managed policy does not load, or does less than it seems to",
	Doc: "Agents skip a policy that they cannot read, often in silence, and some do not start on one that they " +
		"cannot parse. A misspelt, misplaced or duplicate entry fails if a denial is lost by it, and is `low` otherwise. " +
		"A denial that the account alone can lift is `high`, as with Claude Code's cache of server settings in its home. " +
		"A way that needs someone else's login is `low`. A launch fails if it mounts a weaker policy over the image's.",
	Repair: "Repairs the owner or mode, copies a link that the agent refuses, writes the denial that was plainly meant, " +
		"and shuts out the account's own settings. It never guesses at broken text.",
	Bad:      "COPY --chmod=0600 managed-settings.json /etc/claude-code/",
	Good:     "COPY --chmod=0644 managed-settings.json /etc/claude-code/\nRUN chmod 0755 /etc/claude-code",
	Severity: lint.Medium,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		for _, policy := range s.Policies {
			for _, problem := range policy.Problems {
				p.Report(problemFinding(problem))
			}
		}
		inspect.ReportAll(p, inspect.PolicyIneffective)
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
