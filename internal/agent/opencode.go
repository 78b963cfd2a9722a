package agent

import "github.com/imgharden/imgharden/internal/base/document"

var _ = register(&Agent{
	Name: "opencode", Title: "opencode", Dir: "/etc/opencode",
	KeyVariables: []string{"OPENCODE_AUTH_CONTENT"},
	npmPackage:   "opencode-ai",
	homeDirs:     []string{".opencode/bin"},
	policyFile:   always("opencode.json"),
	load: loadUnconfirmed(document.Syntax{Comments: true, TrailingCommas: true, BOM: true, Blank: true},
		"OPENCODE_PERMISSION", "opencode.json", "opencode.jsonc"),
})
