package rules

import (
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint"
)

var rootRunsWritable = &lint.Rule{
	ID:      "root-runs-writable",
	Summary: "Something starts as root and runs what the agent can change",
	Doc: "A container keeps its files when it restarts, so root then runs what the agent planted: in the entrypoint, " +
		"in what that sources or calls, or in a directory early in PATH. A profile or cron job is `medium` if nothing is " +
		"seen to start it, and `low` if nothing starts as root.",
	Repair:   "Gives the file or directory to root. Stops if that would take the agent's home, WORKDIR or toolchain from it.",
	Bad:      "COPY --chown=agent entrypoint.sh /usr/local/bin/\nENTRYPOINT [\"entrypoint.sh\"]",
	Good:     "COPY entrypoint.sh /usr/local/bin/\nENTRYPOINT [\"/usr/local/bin/entrypoint.sh\"]",
	Severity: lint.Critical,
	Run:      reportWeaknesses(privilege.RootRunsWritable),
}
