package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var writableSystemFile = &lint.Rule{
	ID:      "writable-system-file",
	Summary: "The agent can change a file that decides who is root",
	Doc: "That covers the account files, sudoers, doas.conf, PAM, the loader's configuration and core libraries, " +
		"what polkit and a running sshd obey, and every directory and link on the way to them. " +
		"The finding is `high` where the change alone does not give root, as with a sudoers file that sudo would refuse.",
	Repair:   "Gives the file or directory to root.",
	Bad:      "RUN chmod g=u /etc/passwd",
	Good:     "RUN useradd --uid 10001 agent",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.WritableSystemFile),
}
