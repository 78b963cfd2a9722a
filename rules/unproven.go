package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var unproven = &lint.Rule{
	ID:      "unproven",
	Summary: "Whether the agent can become root cannot be judged",
	Doc: "A pass means that the image is cleared. So each cause of an `unknown` answer that no other rule reports " +
		"is a finding: sudoers from a directory server, a PAM module that is not known, a step of root's that " +
		"is not known to be safe, or a mount that was not read. A Dockerfile and `--skip-images` are unknown by request, " +
		"and get none.",
	Bad:      "RUN echo 'sudoers: files ldap' >>/etc/nsswitch.conf",
	Good:     "RUN echo 'sudoers: files' >>/etc/nsswitch.conf",
	Severity: lint.Medium,
	Run:      reportFacts(inspect.Unproven),
}
