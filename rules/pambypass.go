package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var pamBypass = &lint.Rule{
	ID:      "pam-bypass",
	Summary: "PAM lets su, sudo or doas through without a password",
	Doc: "A line such as `auth sufficient pam_permit.so`, or `pam_wheel.so trust`, makes every password moot. The " +
		"finding is `medium` if it serves only accounts that the agent cannot reach.",
	Repair:   "Removes the line.",
	Bad:      "RUN sed -i '1i auth sufficient pam_permit.so' /etc/pam.d/su",
	Good:     "RUN useradd agent   # and leave /etc/pam.d as it is",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.PAMBypass),
}
