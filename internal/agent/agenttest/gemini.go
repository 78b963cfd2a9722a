package agenttest

const (
	geminiDir      = "/etc/gemini-cli"
	geminiPolicies = geminiDir + "/policies"
	geminiRules    = geminiPolicies + "/web.toml"
	geminiSettings = geminiDir + "/settings.json"

	geminiDeny     = "[[rule]]\ndecision = \"deny\"\n"
	geminiWebTools = `toolName = ["google_web_search", "web_fetch", "browser_agent"]`
	geminiWeb      = geminiDeny + geminiWebTools + "\npriority = 999"
	geminiExcluded = `{"tools": {"exclude": ["google_web_search", "web_fetch"]}}`
)

func gemini(lines ...string) string { return entry(geminiRules, lines...) }

var geminiCases = []row{
	{"no policy", "", "", ""},
	{"web denied", gemini(geminiWeb), "web", ""},
	{"the agent's file in the agent's directory", entry("dir "+geminiDir+agents) + entry(geminiRules+agents, geminiWeb), "web", ""},
	{"the agent's policies", entry("dir "+geminiPolicies+agents) + gemini(geminiWeb), "", "policies"},
	{"policies open to the group", entry("dir "+geminiPolicies+" 0775") + gemini(geminiWeb), "", "policies"},
	{"unreadable policies", entry("dir "+geminiPolicies+" 0700") + gemini(geminiWeb), "", "policies"},
	{"unreadable neighbour", gemini(geminiWeb) + entry(geminiPolicies+"/a.toml 0600"), "", "policies/a.toml"},
	{"linked rules", entry("/opt/web.toml", geminiWeb) + entry("symlink "+geminiRules+" /opt/web.toml"), "", "policies/web.toml"},
	{"malformed", gemini(geminiWeb, "["), "", "policies/web.toml:5"},
	{"no priority", gemini(geminiDeny + geminiWebTools), "", "policies/web.toml:1"},
	{"priority too high", gemini(geminiDeny+geminiWebTools, "priority = 1000"), "", "policies/web.toml:4"},
	{"BOM", gemini(bom + geminiWeb), "", "policies/web.toml:1"},
	{"newer TOML", gemini(geminiWeb, "a = {", "b = 1 }"), "", "policies/web.toml:5"},
	{"mixed list", gemini(geminiWeb, `a = [1, "b"]`), "", "policies/web.toml:5"},
	{"misspelt tool", gemini(geminiDeny+`toolName = ["google_web_search", "webfetch"]`, "priority = 1"), "", "!policies/web.toml:3"},
	{"a glob", gemini(geminiDeny+`toolName = ["*web_*", "browser_*"]`, "priority = 1"), "", "!policies/web.toml:3 !policies/web.toml:3"},
	{"an older key", entry(geminiSettings, `{"excludeTools": ["google_web_search", "web_fetch", "invoke_agent"]}`), "", "!settings.json:1"},
	{"the browser left on", gemini(geminiDeny+`toolName = ["google_web_search", "web_fetch"]`, "priority = 1"), "", ""},
	{"only core tools", entry(geminiSettings, `{"tools": {"core": ["ShellTool", "glob"]}}`), "web peers", ""},
	{"only in one mode", gemini(geminiWeb, `modes = ["plan"]`), "", ""},
	{"only some arguments", gemini(geminiWeb, `argsPattern = "internal"`), "", ""},
	{"an earlier rule allows", gemini(geminiWeb) + entry(geminiPolicies+"/a.toml", "[[rule]]", `toolName = "*"`, `decision = "allow"`, "priority = 999"), "", ""},
	{"empty tool name", gemini(geminiDeny+`toolName = ""`, "priority = 1"), Stops, "policies/web.toml:1"},
	{"no tools in yolo mode", gemini(geminiDeny+`toolName = "*"`, `modes = ["yolo"]`, "priority = 1"), "bypass", ""},
	{"MCP tools only hidden", gemini(geminiDeny+`toolName = "*"`, `mcpName = "*"`, "priority = 1"), "", ""},
	{"malformed neighbour", gemini(geminiWeb) + entry(geminiPolicies+"/a.toml", "["), "web", "policies/a.toml:1"},
	{"lowest priority", gemini(geminiDeny+geminiWebTools, "priority = 0"), "web", ""},

	{"settings deny", entry(geminiSettings, "// comments are fine", `{"tools": {"exclude": ["google_web_search", "web_fetch", "invoke_agent"]},`,
		`"mcp": {"allowed": ["a"], "excluded": ["a"]}, "hooksConfig": {"enabled": false}, "security": {"disableYoloMode": true}}`), "web mcp bypass hooks peers", ""},
	{"empty server list", entry(geminiSettings, `{"mcp": {"allowed": [], "excluded": ["*"]}}`), "", ""},
	{"admin block", entry(geminiSettings, `{"admin": {"secureModeEnabled": true, "mcp": {"enabled": false}}}`), "", "!settings.json:1"},
	{"the agent's settings", entry(geminiSettings+agents, geminiExcluded), "", "settings.json"},
	{"settings in the agent's directory", entry("dir "+geminiDir+agents) + entry(geminiSettings, geminiExcluded), "", "."},
	{"settings in a closed directory", entry("dir "+geminiDir+" 0700") + entry(geminiSettings, geminiExcluded), "", "."},
	{"settings redirected", entry(geminiSettings, geminiExcluded) + entry("config", `{"Env": ["GEMINI_CLI_SYSTEM_SETTINGS_PATH=/opt/settings.json"]}`), "", "settings.json"},
	{"unreadable settings", entry(geminiSettings+" 0600", geminiExcluded), Stops, "settings.json"},
	{"settings with a trailing comma", entry(geminiSettings, "{", `"a": 1,}`), Stops, "settings.json:2"},
	{"settings with a BOM", entry(geminiSettings, bom+"{}"), Stops, "settings.json:1"},
	{"empty settings", entry(geminiSettings), Stops, "settings.json:1"},
}
