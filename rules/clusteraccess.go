package rules

import "github.com/imgharden/imgharden/lint"

var clusterAccess = &lint.Rule{
	ID:      "cluster-access",
	Summary: "The pod's service account may change its own policy or workload, make pods, exec, or read secrets",
	Doc: "A ConfigMap is mounted read-only, but the API server changes it for any token that may. A way to the " +
		"agent's own policy or workload is `critical`. A way to other pods or accounts is `high`. Any other " +
		"write is `low`, and so is the token of a default account that is not given.",
	Bad:      "serviceAccountName: deployer",
	Good:     "automountServiceAccountToken: false",
	Severity: lint.Critical,
	Needs:    lint.NeedsLaunch,
	Run: func(p *lint.Pass) error {
		for _, grant := range p.ClusterGrants() {
			f := lint.Finding{
				Severity: lint.High, Message: grant.Value,
				Advice: "set automountServiceAccountToken: false, or give the pod an account without such a role",
			}
			if grant.ChangesPolicy {
				f.Severity = lint.Critical
			} else if grant.Unjudged {
				f.Severity = lint.Low
			}
			p.ReportSetting(grant.Setting, f)
		}
		return nil
	},
}
