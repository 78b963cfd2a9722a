// Package rules holds the built-in rules, one to a file.
//
// A rule is a value: its ID, its documentation, and a function that turns what a [lint.Pass] shows
// into findings. A repair is data on the finding, so no rule changes anything. A rule that bears on
// the verdict reports the facts that the verdict is made of. The examples of package lint show
// how to write your own.
package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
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

// reportSetting records a finding at the place where a launch makes a choice.
func reportSetting(p *lint.Pass, severity inspect.Severity, at launch.Position, message, advice string) {
	inspect.Report(p, inspect.Fact{Severity: severity, Setting: &at, Message: message, Advice: advice})
}

func reportFacts(rule inspect.Rule) func(*lint.Pass) error {
	return func(p *lint.Pass) error {
		inspect.ReportAll(p, rule)
		return nil
	}
}
