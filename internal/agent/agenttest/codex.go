package agenttest

const (
	codexDir          = "/etc/codex"
	codexRequirements = codexDir + "/requirements.toml"
	codexManaged      = codexDir + "/managed_config.toml"

	codexWeb       = "allowed_web_search_modes = []"
	codexNoApps    = "features.apps = false"
	codexUntrusted = `allowed_approval_policies = ["untrusted"]`
)

func codex(lines ...string) string { return entry(codexRequirements, lines...) }

var codexCases = []row{
	{"no policy", "", "", ""},
	{"no web mode", codex(codexWeb), "web", ""},
	{"everything denied", codex(`allowed_web_search_modes = ["disabled"]`, codexUntrusted, "allow_managed_hooks_only = true", codexNoApps, "[mcp_servers]"), "web mcp bypass hooks", ""},
	{"the agent's, with BOM and CRLF", entry(codexRequirements+" 0600"+agents, bom+codexWeb+"\r", "mcp_servers = {}\r", codexNoApps), "web mcp", ""},
	{"apps beside an empty allowlist", codex("mcp_servers = {}"), "", ""},
	{"no ChatGPT login", codex("mcp_servers = {}", `allowed_login_methods = ["api"]`), "mcp", ""},
	{"cached search", codex(`allowed_web_search_modes = ["cached"]`), "", ""},
	{"empty", codex(), "", ""},
	{"dangling link", entry("symlink " + codexRequirements + " gone"), "", "requirements.toml"},
	{"a setting among the requirements", codex(`web_search = "disabled"`), "", "!requirements.toml:1"},
	{"a switch for the tool", codex("[tools]", "web_search = false"), "", "!requirements.toml:2"},
	{"misspelt key", codex("allowed_web_search_mode = []"), "", "!requirements.toml:1"},
	{"key below a table", codex("[rules_of_ours]", codexWeb), "", "!requirements.toml:2"},
	{"only a default", entry(codexDir+"/config.toml", `web_search = "disabled"`), "", ""},
	{"managed setting", entry(codexManaged, `web_search = "disabled"`), "web", ""},
	{"a listed server", codex("[mcp_servers.probe.identity]", `command = "touch"`), "", ""},
	{"hooks feature off", codex("[features]", "hooks = false"), "hooks", ""},
	{"approval only on request", codex(`allowed_approval_policies = ["on-request"]`), "", ""},
	{"sandbox required", codex(`allowed_approval_policies = ["on-request"]`, `allowed_sandbox_modes = ["read-only"]`), "bypass", ""},
	{"managed setting outranks approval", codex(codexUntrusted) + entry(codexManaged, `approval_policy = "never"`), "", ""},
	{"managed setting outranks the sandbox", codex(`allowed_sandbox_modes = ["read-only"]`) + entry(codexManaged, `sandbox_mode = "danger-full-access"`), "", ""},
	{"managed sandbox", entry(codexManaged, `sandbox_mode = "read-only"`), "bypass", ""},
	{"untrusted as a managed setting", entry(codexManaged, `approval_policy = "untrusted"`), Stops, "managed_config.toml:1"},
	{"requirement outranks managed search", codex(codexWeb) + entry(codexManaged, `web_search = "live"`), "web", ""},

	{"untrusted as a default", entry(codexDir+"/config.toml", `approval_policy = "untrusted"`), Stops, "config.toml:1"},
	{"unreadable file", entry(codexRequirements+" 0600", codexWeb), Stops, "requirements.toml"},
	{"unreadable empty directory", entry("dir " + codexDir + " 0700"), Stops, "."},
	{"unreadable defaults", entry(codexDir + "/config.toml 0600"), Stops, "config.toml"},
	{"malformed", codex(codexWeb, "["), Stops, "requirements.toml:2"},
	{"unknown mode", codex(`allowed_web_search_modes = ["off"]`), Stops, "requirements.toml:1"},
	{"modes as a string", codex(`allowed_web_search_modes = "disabled"`), Stops, "requirements.toml:1"},
	{"switch as a string", codex(`allow_managed_hooks_only = "true"`), Stops, "requirements.toml:1"},
	{"servers as a list", codex("mcp_servers = []"), Stops, "requirements.toml:1"},
	{"server without an identity", codex("[mcp_servers.a]", `command = "a"`), Stops, "requirements.toml:1"},
	{"no approval policy", codex("allowed_approval_policies = []"), Stops, "requirements.toml:1"},
	{"sandboxes without read-only", codex(`allowed_sandbox_modes = ["workspace-write"]`), Stops, "requirements.toml:1"},
}
