package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

var policyMissing = &lint.Rule{
	ID:       "policy-missing",
	Summary:  "A coding agent is installed without a managed policy",
	Doc:      "Without one, the account's own settings and flags decide which tools the agent has. `fix --deny` or `fix --policy` writes one.",
	Bad:      "RUN npm install --global @anthropic-ai/claude-code",
	Good:     "RUN npm install --global @anthropic-ai/claude-code\nCOPY managed-settings.json /etc/claude-code/",
	Severity: lint.Low,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		for _, policy := range s.Policies {
			// Where a denial is lacking, policy-allows says the same and has the repair.
			if lacking, _ := policy.Lacks(s.Deny); len(policy.Installs) > 0 && len(policy.Files) == 0 && len(lacking) == 0 {
				p.Report(lint.Finding{
					Message:  policy.Title + " has no managed policy",
					Location: edit.Location{Path: s.Tree.Resolve(policy.Dir)},
					Advice:   "write one with fix --deny, or install yours with fix --policy " + policy.Name + "=FILE",
				})
			}
		}
		return nil
	},
}
