package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var dangerousCapability = &lint.Rule{
	ID:      "dangerous-capability",
	Summary: "The launch adds a capability that reaches past the container",
	Doc: "`SYS_ADMIN` lets root remount a read-only policy, and several others lead to the host's kernel or files. " +
		"`SYS_PTRACE` is `medium`. `NET_ADMIN` is `low`, since many agent images raise their firewall with it. " +
		"Both are `high` if the namespace that they act on is the host's. Podman gives added capabilities to " +
		"any account, so there `SETUID`, `CHOWN` and their like count too. A capability that is not known is `medium`.",
	Repair:   "Removes the capability from the image's devcontainer label. In a launch file, edits the setting.",
	Bad:      "docker run --cap-add SYS_ADMIN agent",
	Good:     "docker run --cap-drop ALL agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.DangerousCapability),
}
