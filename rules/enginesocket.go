package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var engineSocket = &lint.Rule{
	ID:      "engine-socket",
	Summary: "The agent can command a container engine",
	Doc: "Whoever reaches an engine can start a privileged container with any mount. That goes for a mounted " +
		"socket, a directory above one, a Docker-in-Docker service on the agent's network, and a `DOCKER_HOST` " +
		"on the network. A read-only mount does not stop a socket from answering.",
	Repair: "Removes the mount from the image's devcontainer label, or the whole entry of a feature that " +
		"has an entrypoint. In a launch file, edits the setting.",
	Bad:      "docker run -v /var/run/docker.sock:/var/run/docker.sock:ro agent",
	Good:     "docker run -v ./project:/workspace agent",
	Severity: lint.Critical,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.EngineSocket),
}
