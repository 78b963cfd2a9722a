// Package rules holds the built-in rules, one to a file.
//
// A rule is a value: its ID, its documentation, and a function that turns what a [lint.Pass] shows
// into findings. A repair is data on the finding, so no rule changes anything. A rule that bears on
// the verdict reports the facts that the verdict is made of. The rules egress-open and agents-connected
// use nothing but package lint, and are the ones to read before writing your own.
package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

// All returns every built-in rule. The caller may change the list, and the rules in it.
func All() []*lint.Rule {
	all := []*lint.Rule{
		rootUser, sudoNopasswd, sudoCommand, sudoPassword, doasNopass, adminGroup, dockerGroup, dockerDaemon,
		weakPassword, pamBypass, polkitGrant, setuid, fileCapability, writableSystemFile, rootRunsWritable, unproven,
		secretRule,
		policyWritable, policyIneffective, policyAllows, policyMissing, agentProgramWritable,
		privileged, dangerousCapability, unconfined, hostNamespace, engineSocket, policyMount,
		clusterAccess, hostMount, hostRunsWritable, egressOpen, agentsConnected, launchUnknown, unread,
	}
	for i, rule := range all {
		all[i] = new(*rule)
	}
	return all
}

func reportFacts(rule inspect.Rule) func(*lint.Pass) error {
	return func(p *lint.Pass) error {
		p.ReportFacts(string(rule))
		return nil
	}
}
