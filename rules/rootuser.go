package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var rootUser = &lint.Rule{
	ID:      "root-user",
	Summary: "The agent runs as root",
	Doc: "Any account with uid 0 is root, whatever its name. The finding is `low` if a dev container or `--user` " +
		"names an ordinary account for the agent, while a plain `docker run` still starts as root. It is also " +
		"`low` if the entrypoint drops to such an account, even with a branch that keeps root when a launch asks for " +
		"it. It is `critical` once the image's Env or a checked launch asks, and `high` if the drop keeps root's group " +
		"or capabilities, or if the agent can choose the branch.",
	Repair: "`fix` switches to the account that the image was made for, if the image shows one. `fix --user NAME` names " +
		"it, and creates it if need be. An entrypoint that needs root keeps it, and drops to the account.",
	Bad:      "FROM debian:12",
	Good:     "FROM debian:12\nRUN useradd --create-home agent\nUSER agent",
	Severity: lint.Critical,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.RootUser),
}
