package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var sudoPassword = &lint.Rule{
	ID:      "sudo-password",
	Summary: "The agent has a sudo grant behind a password",
	Doc: "It is `low` while the password is locked or not guessable, and `critical` if the password is weak or PAM " +
		"does not ask for it. It is `medium` if start-up sets the password.",
	Repair:   "Removes the rule.",
	Bad:      "RUN echo 'agent ALL=(ALL) ALL' >/etc/sudoers.d/agent && echo agent:agent | chpasswd",
	Good:     "RUN useradd --create-home agent",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.SudoPassword),
}
