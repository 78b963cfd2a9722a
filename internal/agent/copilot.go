package agent

import "github.com/imgharden/imgharden/internal/base/document"

var _ = register(&Agent{
	Name: "copilot", Title: "Copilot CLI", Dir: "/etc/github-copilot", NeedsRootOwner: true,
	// It also takes GH_TOKEN and GITHUB_TOKEN, which open more than the model.
	KeyVariables:    []string{"COPILOT_GITHUB_TOKEN"},
	Hosts:           []string{"api.githubcopilot.com", "*.githubcopilot.com", "api.github.com"},
	LoginHosts:      []string{"github.com"},
	UserSettings:    []string{".copilot"},
	ProjectSettings: []string{".github/hooks"},
	npmPackage:      "@github/copilot",
	policyFile:      always("managed-settings.json"),
	load:            loadUnconfirmed(document.Syntax{Comments: true, BOM: true, Blank: true}, "", "managed-settings.json", "policy.d/"),
})
