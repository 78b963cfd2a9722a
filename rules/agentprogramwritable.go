package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

var agentProgramWritable = &lint.Rule{
	ID:      "agent-program-writable",
	Summary: "The agent can replace its own program",
	Doc: "The program is what enforces the policy, so a changed one need not. This is only advice: agents update " +
		"themselves this way, and an account with a network can fetch another copy in any case.",
	Bad:      "USER agent\nRUN npm install --global --prefix ~/.local @anthropic-ai/claude-code",
	Good:     "RUN npm install --global @anthropic-ai/claude-code\nUSER agent",
	Severity: lint.Low,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		if s.Agent.UID == 0 {
			return nil // root-user says it all
		}
		for _, policy := range s.Policies {
			for _, install := range policy.Installs {
				if opening, open := install.Opening(s.Tree, s.Credentials()); open {
					p.Report(lint.Finding{
						Message:  opening.Describe(s.Agent.DisplayName()) + ", and so can replace the program of " + policy.Title,
						Location: edit.Location{Path: s.Tree.Resolve(install.Program)},
						Advice:   "install it as root, under /usr/local",
					})
				}
			}
		}
		return nil
	},
}
