package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var rootRunsWritable = &lint.Rule{
	ID:      "root-runs-writable",
	Summary: "Something starts as root and runs what the agent can change",
	Doc: "A container keeps its files when it restarts, so root then runs what the agent planted: in the entrypoint, " +
		"in what that sources or calls, or in a directory early in PATH. Root also serves the agent if it writes, chowns " +
		"or chmods through a link that the agent can plant, copies the agent's files into the system, or hands the " +
		"agent's text to a package manager or sed. A profile or cron job is `medium` if nothing is seen to start it, and " +
		"`low` if nothing starts as root.",
	Repair: "Gives the file or directory to root, unless it is the agent's home, WORKDIR or toolchain. Then it edits " +
		"the script: root gets a clean environment, a guard keeps the step from following a link, or the agent takes " +
		"the step. Stops at a step that needs both root and the agent's text, and shows a safe form of the line.",
	Bad:      "COPY --chown=agent entrypoint.sh /usr/local/bin/\nENTRYPOINT [\"entrypoint.sh\"]",
	Good:     "COPY entrypoint.sh /usr/local/bin/\nENTRYPOINT [\"/usr/local/bin/entrypoint.sh\"]",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.RootRunsWritable),
}
