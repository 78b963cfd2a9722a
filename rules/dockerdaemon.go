package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var dockerDaemon = &lint.Rule{
	ID:      "docker-daemon",
	Summary: "A container daemon is installed, or is set to start",
	Doc: "dockerd and containerd run anything as root for whoever can talk to them, and need a privileged container. " +
		"They are found wherever they lie, with or without a package. Their units are `medium`, and engines without a " +
		"daemon, such as podman, are `low`.",
	Repair:   "Removes the programs, their units and the label that starts one. The client stays.",
	Bad:      "RUN apt-get install -y docker-ce",
	Good:     "RUN apt-get install -y docker-ce-cli",
	Severity: lint.High,
	Run:      reportFacts(inspect.DockerDaemon),
}
