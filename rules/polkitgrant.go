package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var polkitGrant = &lint.Rule{
	ID:      "polkit-grant",
	Summary: "polkit lets the agent act as root without a password",
	Doc: "A rule, a `.pkla` entry or an action's default says yes to pkexec, or to managing the units of a running " +
		"systemd. The finding is `high` if nothing is seen to start the system bus, " +
		"and `medium` if the rule cannot be judged.",
	Repair:   "Clears the setuid bit of pkexec. The rules stay, since they may serve other actions.",
	Bad:      "RUN echo 'polkit.addRule(function() { return \"yes\"; });' >/etc/polkit-1/rules.d/all.rules",
	Good:     "RUN apt-get purge -y pkexec",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.PolkitGrant),
}
