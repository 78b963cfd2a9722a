package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var policyWritable = &lint.Rule{
	ID:      "policy-writable",
	Summary: "The agent can edit, replace or add to a managed policy",
	Doc: "A policy limits nothing if the account that it limits can change it. That takes no more than one open " +
		"file, drop-in directory, link target, policy helper or managed hook, or any directory above them: whoever can " +
		"write a directory can replace root's files in it. An account or group that the agent can take on counts too, " +
		"and is `medium` if that step cannot be judged. So does a step of root's at start-up that copies the agent's " +
		"file over the policy, or gives the policy away. `--protect PATH` holds other paths to the same standard.",
	Repair: "Gives the file or directory to root and keeps it readable. A link into the agent's home or toolchain " +
		"gives way to a copy, since the agent keeps those directories.",
	Bad:      "RUN install -d -o agent /etc/claude-code\nCOPY managed-settings.json /etc/claude-code/",
	Good:     "COPY --chmod=0644 managed-settings.json /etc/claude-code/\nRUN chmod 0755 /etc/claude-code",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.PolicyWritable),
}
