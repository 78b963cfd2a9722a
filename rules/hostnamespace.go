package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var hostNamespace = &lint.Rule{
	ID:      "host-namespace",
	Summary: "The container shares the host's processes, network or another namespace",
	Doc: "With the host's processes in view, the agent reaches their files and variables through `/proc`. On the " +
		"host's network it reaches every service that trusts loopback. Those, the host's IPC and a mount of its " +
		"`/proc` are `high`. Other namespaces, the processes of another container, and any namespace of one that is not given are `medium`.",
	Repair:   "Removes a mount from the image's devcontainer label. In a launch file, edits the setting.",
	Bad:      "docker run --pid host --network host agent",
	Good:     "docker run agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.HostNamespace),
}
