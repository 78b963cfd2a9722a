package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var unread = &lint.Rule{
	ID:      "unread",
	Summary: "A file or an object that may build or start an agent was not judged",
	Doc: "A pass must not rest on what was passed over. In a directory, that is a template, a part of a compose file, " +
		"or a file that is invalid, unreadable or too large. Among manifests, it is also a kustomization that changes " +
		"pods, or an unknown kind with containers. The finding says how to judge it. Ignore it once your pipeline does so.",
	Bad:      "imgharden check ./chart",
	Good:     "helm template ./chart | imgharden check -",
	Severity: lint.Medium,
	Needs:    lint.NeedsLaunch,
	Run:      reportFacts(inspect.Unread),
}
