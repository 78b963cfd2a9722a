package agent

import (
	"cmp"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
)

var _ = register(&Agent{
	Name: "qwen", Title: "Qwen Code", Dir: "/etc/qwen-code",
	KeyVariables: []string{"OPENAI_API_KEY"},
	LoginHosts: []string{
		"dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com",
		"coding.dashscope.aliyuncs.com", "coding-intl.dashscope.aliyuncs.com",
	},
	UserSettings:    []string{".qwen"},
	ProjectSettings: []string{".qwen"},
	LoginFiles:      []string{".qwen/oauth_creds.json"},
	Offers:          Toolset{Web: []deny.Word{"web_fetch", "web_search"}},
	npmPackage:      "@qwen-code/qwen-code",
	policyFile:      always("settings.json"),
	load:            loadQwen,
})

// qwenAliases are the names that its settings also take for a tool.
var qwenAliases = map[string]string{"WebFetch": "web_fetch", "WebSearch": "web_search"}

func loadQwen(l *loader) {
	var denials []advisory
	for _, f := range l.openUnconfirmed(document.Syntax{Comments: true, BOM: true, Blank: true}, "settings.json",
		"system-defaults.json") {
		for _, list := range []*document.Node{f.Get("tools", "exclude"), f.Get("permissions", "deny")} {
			for _, tool := range list.Strings() {
				denials = append(denials, advisory{cmp.Or(qwenAliases[tool], tool), f.place(list)})
			}
		}
	}
	l.judgeAdvisory(denials, "QWEN_CODE_SYSTEM_SETTINGS_PATH or --safe-mode sets the policy aside")
}
