package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var clusterAccess = &lint.Rule{
	ID:      "cluster-access",
	Summary: "The pod's service account may change its own policy or workload, make pods, exec, or read secrets",
	Doc: "A ConfigMap is mounted read-only, but the API server changes it for any token that may. A way to the " +
		"agent's own policy or workload is `critical`. A way to other pods or accounts is `high`. Any other " +
		"right that is not known to be harmless is `medium`. The token of a default account that is not given is `low`.",
	Bad:      "serviceAccountName: deployer",
	Good:     "automountServiceAccountToken: false",
	Severity: lint.Critical,
	Needs:    lint.NeedsLaunch,
	Run:      reportFacts(inspect.ClusterAccess),
}
