package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var adminGroup = &lint.Rule{
	ID:      "admin-group",
	Summary: "The agent is in a group of administrators",
	Doc: "Members of sudo, wheel and admin get root as soon as they have a password. Members of shadow read the " +
		"password hashes, and those of disk, lxd and incus-admin control any device or daemon within reach. A primary " +
		"group counts, and so does the group in `USER name:group`.",
	Repair:   "Takes the agent out of the group, in gshadow too.",
	Bad:      "RUN useradd --groups sudo agent",
	Good:     "RUN useradd agent",
	Severity: lint.High,
	Run:      reportFacts(inspect.AdminGroup),
}
