package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var launchUnknown = &lint.Rule{
	ID:      "launch-unknown",
	Summary: "The launch has a setting that cannot be judged",
	Doc: "A flag or property that imgharden does not know could open the container. So could one whose effect it " +
		"does not follow, such as a runtime's hooks or the mounts of a pod. None is guessed at, and neither verdict " +
		"can then be `no`.",
	Repair:   "Removes the setting from the image's devcontainer label. A launch is yours to change.",
	Bad:      "docker run --volumes-from other agent",
	Good:     "docker run -v data:/data agent",
	Severity: lint.Medium,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.LaunchUnknown),
}
