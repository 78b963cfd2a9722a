package agent

import "github.com/imgharden/imgharden/internal/base/document"

var _ = register(&Agent{
	Name: "qwen", Title: "Qwen Code", Dir: "/etc/qwen-code",
	KeyVariables:    []string{"OPENAI_API_KEY"},
	LoginHosts:      []string{"chat.qwen.ai", "portal.qwen.ai", "dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"},
	UserSettings:    []string{".qwen"},
	ProjectSettings: []string{".qwen"},
	LoginFiles:      []string{".qwen/oauth_creds.json"},
	npmPackage:      "@qwen-code/qwen-code",
	policyFile:      always("settings.json"),
	load: loadUnconfirmed(document.Syntax{Comments: true, BOM: true, Blank: true},
		"QWEN_CODE_SYSTEM_SETTINGS_PATH", "settings.json", "system-defaults.json"),
})
