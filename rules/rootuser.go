package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint"
)

var rootUser = &lint.Rule{
	ID:      "root-user",
	Summary: "The agent runs as root",
	Doc: "Any account with uid 0 is root, whatever its name. The finding is `low` if a dev container or `--user` " +
		"names an ordinary account for the agent, while a plain `docker run` still starts as root. It is also " +
		"`low` if the entrypoint drops to such an account, and `high` if that drop keeps root's group or capabilities, " +
		"or if some branch goes without it.",
	Repair: "`fix --user NAME` makes that account the image's user, and creates it if need be. It never guesses one. " +
		"An entrypoint that drops to the account keeps the image's user.",
	Bad:      "FROM debian:12",
	Good:     "FROM debian:12\nRUN useradd --create-home agent\nUSER agent",
	Severity: lint.Critical,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		switch kept := s.Privilege.Weaknesses(privilege.KeepsRoot); {
		case s.Agent.UID == 0:
			p.Report(lint.Finding{
				Message:   "the agent runs as " + s.Agent.DisplayName() + ", which has uid 0",
				AboutUser: true,
				Advice:    "name an ordinary account with fix --user, which creates it if need be",
			})
		case len(kept) > 0:
			p.Report(lint.Finding{Severity: lint.High, Message: kept[0].Message, Advice: kept[0].Advice})
		case s.Privilege.Drops():
			p.Report(lint.Finding{
				Severity: lint.Low,
				Message:  "the entrypoint drops to " + s.Agent.DisplayName() + ", but docker exec still enters as root",
				Advice:   "give docker exec --user " + s.Agent.DisplayName(),
			})
		case s.Starter.UID == 0:
			p.Report(lint.Finding{
				Severity: lint.Low, AboutUser: true,
				Message: "the container starts as root, and only then runs the agent as " + s.Agent.DisplayName(),
				Advice:  "unless start-up needs root, make the account the image's user with fix --user",
			})
		}
		return nil
	},
}
