package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var unconfined = &lint.Rule{
	ID:      "unconfined",
	Summary: "The launch turns off seccomp, AppArmor, SELinux or the masks on /proc",
	Doc: "These filters keep a process from the parts of the kernel through which containers are left. " +
		"Turning off SELinux labels is `medium`, as is a seccomp profile that allows every call it does not name. " +
		"Any other profile of your own is `low`, because it is not judged.",
	Repair:   "Removes the option from the image's devcontainer label. In a launch file, edits the setting.",
	Bad:      "docker run --security-opt seccomp=unconfined agent",
	Good:     "docker run --security-opt no-new-privileges agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run:      reportFacts(inspect.Unconfined),
}
