package agent

import "github.com/imgharden/imgharden/internal/base/document"

var _ = register(&Agent{
	Name: "qwen", Title: "Qwen Code", Dir: "/etc/qwen-code",
	KeyVariables: []string{"OPENAI_API_KEY"},
	npmPackage:   "@qwen-code/qwen-code",
	policyFile:   always("settings.json"),
	load: loadUnconfirmed(document.Syntax{Comments: true, BOM: true, Blank: true},
		"QWEN_CODE_SYSTEM_SETTINGS_PATH", "settings.json", "system-defaults.json"),
})
