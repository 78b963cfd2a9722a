package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var doasNopass = &lint.Rule{
	ID:      "doas-nopass",
	Summary: "doas lets an account run commands as another",
	Doc: "doas is judged as sudo is. A permit for any command is `critical`, and one for a named command is `low` if " +
		"that is closed. A permit that needs a password is `low` unless the password is weak.",
	Repair:   "Removes the rule. Closes a permit for a named command instead, if it can.",
	Bad:      "RUN echo 'permit nopass :wheel' >/etc/doas.conf",
	Good:     "RUN echo 'permit nopass agent cmd /usr/local/bin/firewall.sh' >/etc/doas.conf",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.DoasNopass),
}
