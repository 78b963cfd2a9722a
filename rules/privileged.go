package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var privileged = &lint.Rule{
	ID:      "privileged",
	Summary: "The container is privileged, or has a disk of the host",
	Doc: "In a privileged container root has every capability and every device. It can remount a read-only " +
		"policy, and leave the container. A raw disk or `/dev/mem` gives as much, and is `high`.",
	Repair: "Removes the setting from the image's devcontainer label, or the whole entry of a feature that " +
		"has an entrypoint. In a launch file, edits the setting.",
	Bad:      "docker run --privileged agent",
	Good:     "docker run --cap-drop ALL --security-opt no-new-privileges agent",
	Severity: lint.Critical,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.Privileged),
}
