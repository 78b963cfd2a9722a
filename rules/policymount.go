package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var policyMount = &lint.Rule{
	ID:      "policy-mount",
	Summary: "A policy is mounted writable, or its source is writable through another mount",
	Doc: "A read-only mount is the one thing that keeps a policy from root. It does nothing if the same files " +
		"are also in the workspace, or in a mount of another agent. Mounting less than the whole directory is " +
		"`low`, since files can be added beside it. A policy whose text cannot be read is `medium` under `--deny`, and so " +
		"is one that does not deny what the launch was made to.",
	Repair:   "Removes the mount from the image's devcontainer label. In a launch file, edits the setting.",
	Bad:      "docker run -v .:/workspace -v ./policy:/etc/claude-code:ro agent",
	Good:     "docker run -v ./project:/workspace -v ./policy:/etc/claude-code:ro agent",
	Severity: lint.Critical,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.PolicyMounted),
}
