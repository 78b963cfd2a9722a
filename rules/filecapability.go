package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var fileCapability = &lint.Rule{
	ID:      "file-capability",
	Summary: "A program has a capability that can give root",
	Doc: "SETUID, CHOWN, DAC_OVERRIDE and their like make an interpreter as good as root. Programs are told apart as " +
		"for `setuid`. Network capabilities are not reported. The finding is `medium` if the container is not given " +
		"the capability.",
	Repair:   "Removes the file's capabilities.",
	Bad:      "RUN setcap cap_setuid+ep /usr/bin/python3.11",
	Good:     "RUN setcap cap_net_bind_service+ep /usr/local/bin/server",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.FileCapability),
}
