package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var sudoCommand = &lint.Rule{
	ID:      "sudo-command",
	Summary: "sudo runs a named command without a password",
	Doc: "Such a grant is as good as root if the program runs or writes whatever it is told, if the caller's " +
		"environment gets through, or if the agent can change anything that it runs. Then it is `critical`. A closed " +
		"grant is `low` and stays, since a firewall often depends on one. One that cannot be judged is `medium`, and " +
		"makes the verdict unknown.",
	Repair: "Closes the grant if it can: drops SETENV, sets `secure_path`, gives the script to root. Otherwise cuts " +
		"it to the calls that start-up makes, or removes it if there are none. Stops at one that start-up calls and " +
		"that cannot be judged. With `--deny sudo`, removes every grant.",
	Bad:      "RUN echo 'agent ALL=(root) NOPASSWD:SETENV: /usr/local/bin/firewall.sh' >/etc/sudoers.d/firewall",
	Good:     "RUN echo 'agent ALL=(root) NOPASSWD: /usr/local/bin/firewall.sh' >/etc/sudoers.d/firewall",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.SudoCommand),
}
