package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var hostMount = &lint.Rule{
	ID:      "host-mount",
	Summary: "The host's home, settings, keys or a socket that acts for the user is mounted",
	Doc: "The host runs what it finds in its home, its system directories and a coding agent's settings, so to " +
		"write there is to leave the container. The SSH and GPG agents, D-Bus and a display act for the user, even " +
		"through a read-only mount. A mount that only shows keys or logins is `medium`. The credential that the " +
		"agent needs, as a variable or as its one login file, is no finding.",
	Repair:   "Removes the mount from the image's devcontainer label. A launch is yours to change.",
	Bad:      "docker run -v ~/.claude:/home/agent/.claude agent",
	Good:     "docker run -e ANTHROPIC_API_KEY -v agent-home:/home/agent agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.HostMount),
}
