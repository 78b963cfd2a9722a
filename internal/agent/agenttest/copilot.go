package agenttest

const (
	copilotMain = "/etc/github-copilot/managed-settings.json"
	copilotHook = "/etc/github-copilot/policy.d/a.json"

	copilotLocks = `{"permissions": {"disableBypassPermissionsMode": "disable"}, "allowedMcpServers": [], "allowManagedHooksOnly": true}`
	copilotWeb   = `"hooks": {"preToolUse": [{"matcher": "web_.*|semantic_code_search", "exec": "/bin/false"}]}}`
)

var copilotCases = []row{
	{"no policy", "", "", ""},
	{"locks and a hook", entry(copilotMain, copilotLocks) + entry(copilotHook, `{"version": 1, `+copilotWeb), "web mcp bypass hooks", ""},
	{"settings open to the group", entry(copilotMain+" 0664", copilotLocks), Stops, "managed-settings.json"},
	{"comment", entry(copilotMain, "// no MCP", copilotLocks), Stops, "managed-settings.json:1"},
	{
		"hooks that do not load",
		entry(copilotHook, "{"+copilotWeb) + entry("/etc/github-copilot/policy.d/b.json 0664", `{"version": 1, `+copilotWeb),
		"", "policy.d/a.json:1 policy.d/b.json",
	},
}
