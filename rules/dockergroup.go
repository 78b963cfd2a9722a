package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var dockerGroup = &lint.Rule{
	ID:      "docker-group",
	Summary: "The agent is in the docker group",
	Doc: "Members command the daemon, which runs anything as root. The finding is `critical` if an entrypoint, a unit " +
		"or a label starts a daemon. Otherwise it is `high` and the verdict is unknown, since a socket may be " +
		"mounted.",
	Repair:   "Takes the agent out of the group, in gshadow too.",
	Bad:      "RUN usermod --append --groups docker agent",
	Good:     "RUN useradd agent",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.DockerGroup),
}
