package agent

import "github.com/imgharden/imgharden/internal/base/document"

var _ = register(&Agent{
	Name: "opencode", Title: "opencode", Dir: "/etc/opencode",
	KeyVariables:    []string{"OPENCODE_AUTH_CONTENT"},
	Hosts:           []string{"models.dev"}, // It lists the models; which provider serves them is the user's choice.
	LoginHosts:      []string{"opencode.ai"},
	UserSettings:    []string{".config/opencode", ".opencode", ".local/share/opencode"},
	ProjectSettings: []string{".opencode", "opencode.json", "opencode.jsonc"},
	LoginFiles:      []string{".local/share/opencode/auth.json"},
	npmPackage:      "opencode-ai",
	homeDirs:        []string{".opencode/bin"},
	policyFile:      always("opencode.json"),
	load: loadUnconfirmed(document.Syntax{Comments: true, TrailingCommas: true, BOM: true, Blank: true},
		"OPENCODE_PERMISSION", "opencode.json", "opencode.jsonc"),
})
