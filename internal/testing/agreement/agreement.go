// Package agreement holds a verdict against the findings below it, as a reader of the report would.
// It sees only the report, and so shares nothing with the code that makes both.
package agreement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

var (
	imageRules = strings.Fields(`root-user sudo-nopasswd sudo-command sudo-password doas-nopass admin-group docker-group
		docker-daemon weak-password pam-bypass polkit-grant setuid file-capability writable-system-file root-runs-writable`)
	hostRules = strings.Fields(`privileged dangerous-capability unconfined host-namespace engine-socket cluster-access
		host-mount host-runs-writable launch-unknown`)
	rootRules   = slices.Concat(imageRules, strings.Fields("unproven engine-socket dangerous-capability host-namespace cluster-access launch-unknown"))
	policyRules = slices.Concat(rootRules, strings.Fields("policy-writable policy-mount policy-ineffective"))
)

// Faults lists where the verdict and the findings of a check with all rules disagree.
func Faults(result lint.Result) (faults []string) {
	found := func(least lint.Severity, rules ...string) bool {
		return slices.ContainsFunc(result.Findings, func(f lint.Finding) bool {
			return f.Severity >= least && slices.Contains(rules, f.Rule)
		})
	}
	require := func(holds bool, fault string) {
		if !holds {
			faults = append(faults, fmt.Sprintf("%s: %+v", fault, result.Verdict))
		}
	}
	v := result.Verdict
	imageSeen := result.Agent != nil

	switch v.CanBecomeRoot {
	case lint.Yes:
		require(found(lint.High, rootRules...), "root is yes without a serious finding")
	case lint.Unknown:
		require(!imageSeen || found(lint.Medium, rootRules...), "root is unknown without a finding that fails")
		require(!imageSeen || !found(lint.Critical, imageRules...), "root is unknown above a path to root")
	case lint.No:
		require(imageSeen, "root is no without an image")
		require(!found(lint.Critical, imageRules...), "root is no above a path to root")
		require(!found(lint.Low, "unproven", "launch-unknown", "engine-socket"), "root is no above a doubt or an engine")
	}

	switch v.CanChangePolicy {
	case lint.Yes:
		require(found(lint.High, policyRules...), "policy is yes without a serious finding")
	case lint.Unknown:
		advised := found(lint.Low, "policy-ineffective", "policy-allows", "cluster-access")
		require(!imageSeen || advised || found(lint.Medium, policyRules...), "policy is unknown without a finding")
		require(!imageSeen || !found(lint.Critical, "policy-writable", "policy-mount"), "policy is unknown above a way to change it")
	case lint.No:
		require(!found(lint.Medium, "policy-writable", "policy-mount", "unproven", "launch-unknown", "engine-socket"),
			"policy is no above a finding about it")
	}

	switch v.CanReachHost {
	case lint.Yes:
		require(found(lint.High, hostRules...) || !v.HostDenied && found(lint.Low, "host-runs-writable"), "host is yes without a finding")
	case lint.Unknown:
		asked := v.Launched && v.HostDenied && !strings.Contains(v.HostReason, "an editor")
		require(!asked || found(lint.Low, hostRules...), "host is denied and unknown without a finding")
	case lint.No:
		require(!slices.ContainsFunc(result.Findings, reachesHost), "host is no above a finding about it")
	}
	return faults
}

func reachesHost(f lint.Finding) bool {
	onlyGivesRoot := strings.HasPrefix(f.Message, "podman gives")
	return f.Severity > lint.Low && slices.Contains(hostRules, f.Rule) && !onlyGivesRoot
}
