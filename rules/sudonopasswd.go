package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var sudoNopasswd = &lint.Rule{
	ID:      "sudo-nopasswd",
	Summary: "sudo runs any command without a password",
	Doc: "The policy is evaluated as sudo would: aliases, includes, Defaults and the last match all count. The finding " +
		"is `medium` if the rule serves an account that the agent cannot reach, and `low` if sudo does not read the " +
		"file, nobody matches, or the launch keeps sudo from working.",
	Repair: "Removes that rule and keeps the rest of the file. The closed commands that start-up runs through it get " +
		"rules of their own. If start-up writes the rule, sudo loses its setuid bit.",
	Bad:      "RUN echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent",
	Good:     "RUN apt-get install -y ripgrep   # install at build time, so that the agent needs no sudo",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.SudoNopasswd),
}
