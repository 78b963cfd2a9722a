package agenttest

const (
	claudeDir     = "/etc/claude-code"
	claudeMain    = claudeDir + "/managed-settings.json"
	claudeDropIns = claudeDir + "/managed-settings.d"

	claudeWeb    = `{"permissions": {"deny": ["WebSearch", "WebFetch", "Monitor"]}}`
	claudeBypass = `{"permissions": {"disableBypassPermissionsMode": "disable"}}`
	claudeMCP    = `{"allowedMcpServers": [], "allowManagedMcpServersOnly": true}`
)

func claude(lines ...string) string   { return entry(claudeMain, lines...) }
func claudeDeny(list string) string   { return claude(`{"permissions": {"deny": ` + list + `}}`) }
func dropIn(name, text string) string { return entry(claudeDropIns+"/"+name, text) }

var claudeCases = []row{
	{"no policy", "", "", ""},
	{"web denied", claude(claudeWeb), "web", ""},
	{"everything denied", claude(`{"permissions": {"deny": ["WebSearch", "WebFetch", "Monitor", "SendMessage", "ListAgents"],`,
		`"disableBypassPermissionsMode": "disable"}, "allowedMcpServers": [], "allowManagedMcpServersOnly": true,`,
		`"allowManagedHooksOnly": true, "forceRemoteSettingsRefresh": true}`), "web mcp bypass hooks peers", ""},
	{"Monitor left on", claudeDeny(`["WebSearch", "WebFetch"]`), "", ""},
	{"the agent's and open to all", entry(claudeMain+" 0666"+agents, claudeWeb), "web", ""},
	{"link to the agent's file", entry("/home/agent/p.json 0600"+agents, claudeWeb) + entry("symlink "+claudeMain+" /home/agent/p.json"), "web", ""},
	{"BOM and CRLF", claude(bom+"\r", claudeWeb+"\r"), "web", ""},
	{"wildcard argument and glob", claudeDeny(`["Web*", "Monitor(*)"]`), "web", ""},
	{"every tool", claudeDeny(`["*"]`), "web peers", ""},
	{"a number among the rules", claudeDeny(`[1, "Web*", "Monitor"]`), "web", "~managed-settings.json:1"},
	{"wrong type in another key", claude(`{"model": 1, "permissions": {"deny": ["Web*", "Monitor"]}}`), "web", ""},
	{"wrong values beside the denials", claude(`{"permissions": {"defaultMode": "x", "additionalDirectories": 1, "deny": ["Web*", "Monitor"], "disableBypassPermissionsMode": "disable"}}`), "web bypass", ""},
	{"glob with a wildcard argument", claudeDeny(`["*(*)"]`), "web peers", ""},
	{"later server list of the wrong type", claude(claudeMCP) + dropIn("a.json", `{"allowedMcpServers": "x"}`), "mcp", "~managed-settings.d/a.json:1"},
	{"drop-ins in byte order", dropIn("a.json", `{"allowManagedHooksOnly": true}`) + dropIn("B.json", `{"allowManagedHooksOnly": false}`), "hooks", ""},
	{"malformed managed-mcp.json", claude(claudeMCP) + entry(claudeDir+"/managed-mcp.json", `{`), "mcp", "managed-mcp.json:1"},

	{"unreadable file", entry(claudeMain+" 0600", claudeWeb), "", "managed-settings.json"},
	{"unreadable directory", entry("dir "+claudeDir+" 0700") + claude(claudeWeb) + dropIn("a.json", claudeMCP), "", "."},
	{"directory that cannot be listed", entry("dir "+claudeDir+" 0711") + claude(claudeWeb), "web", ""},
	{"lower case", claudeDeny(`["websearch", "WebFetch", "Monitor"]`), "", "!managed-settings.json:1"},
	{"one wrong letter", claudeDeny(`["WebSearch", "Webfetch", "Monitor"]`), "", "!managed-settings.json:1"},
	{"deny as a string", claudeDeny(`"*"`), "", "!managed-settings.json:1"},
	{"names in one string", claudeDeny(`["WebSearch,WebFetch,Monitor"]`), "", "!managed-settings.json:1"},
	{"every domain", claudeDeny(`["WebSearch", "WebFetch(domain:*)", "Monitor"]`), "", "!managed-settings.json:1"},
	{"patterns that are none", claudeDeny(`["web*", "Web.*", "WebFetch:*", "Monitor"]`), "", "!managed-settings.json:1 !managed-settings.json:1 !managed-settings.json:1"},
	{"the flag's name as a key", claude(`{"disallowedTools": ["WebSearch", "WebFetch", "Monitor"]}`), "", "!managed-settings.json:1"},
	{"empty argument", claudeDeny(`["Web*", "Monitor()"]`), "", "!managed-settings.json:1"},
	{"key in the wrong case", claude(`{"Permissions": {"deny": ["*"]}}`), "", "!managed-settings.json:1"},
	{"empty", claude(), "", "managed-settings.json"},
	{"dangling link", entry("symlink " + claudeMain + " gone"), "", "managed-settings.json"},
	{"wrong file name", entry(claudeDir+"/settings.json", claudeWeb), "", "!settings.json"},
	{"duplicate deny", claude(`{"permissions": {`, `"deny": ["*"],`, `"deny": []}}`), "", "!managed-settings.json:2"},
	{"duplicate permissions", claude(`{"permissions": {"deny": ["*"]},`, `"permissions": {}}`), "", "!managed-settings.json:1"},

	{"truncated", claude(`{"permissions": {`), Stops, "managed-settings.json:1"},
	{"comment", claude("{", "// no web", "}"), Stops, "managed-settings.json:2"},
	{"trailing comma", claudeDeny(`["WebSearch",]`), Stops, "managed-settings.json:1"},
	{"not an object", claude("[]"), Stops, "managed-settings.json:1"},
	{"big-endian UTF-16", claude("\xfe\xff\x00{\x00}\x00"), Stops, "managed-settings.json:1"},
	{"UTF-16 without a mark", claude("{\x00}\x00"), Stops, "managed-settings.json:1"},
	{"a directory in its place", entry("dir " + claudeMain), Stops, "managed-settings.json"},

	{"drop-in alone", dropIn("a.json", claudeWeb), "web", ""},
	{"linked drop-in", entry("/opt/p.json", claudeWeb) + entry("symlink "+claudeDropIns+"/a.json /opt/p.json"), "web", ""},
	{"denials add up", claudeDeny(`["Web*"]`) + dropIn("a.json", `{"permissions": {"deny": ["Monitor"]}}`), "web", ""},
	{"later files cannot allow", claude(claudeWeb) + dropIn("a.json", `{"permissions": {"deny": [], "allow": ["WebFetch"]}}`) +
		dropIn("b.json", `{"permissions": {"deny": null}}`) + dropIn("c.json", `{"permissions": null}`), "web", ""},
	{"drop-ins with ignored names", dropIn(".a.json", claudeWeb) + dropIn("b.JSON", claudeWeb), "", "!managed-settings.d/b.JSON ~managed-settings.d/.a.json"},
	{"one unreadable drop-in", claude(claudeWeb) + dropIn("a.json 0600", claudeMCP), "web", "managed-settings.d/a.json"},
	{"drop-ins that cannot be listed", entry("dir "+claudeDropIns+" 0711") + dropIn("a.json", claudeWeb), "", "managed-settings.d"},
	{"one invalid drop-in", claude(claudeWeb) + dropIn("a.json", "{"), Stops, "managed-settings.d/a.json:1"},

	{"bypass forbidden by true", claude(`{"permissions": {"disableBypassPermissionsMode": true}}`), "bypass", ""},
	{"bypass stays forbidden", claude(claudeBypass) + dropIn("a.json", `{"permissions": {"disableBypassPermissionsMode": "enable"}}`) +
		dropIn("b.json", `{"permissions": {"disableBypassPermissionsMode": false}}`), "bypass", ""},
	{"bypass key at the top level", claude(`{"disableBypassPermissionsMode": "disable"}`), "", "!managed-settings.json:1"},
	{"all hooks disabled", claude(`{"disableAllHooks": true}`), "hooks", ""},
	{"drop-in lifts the hooks lock", claude(`{"allowManagedHooksOnly": true}`) + dropIn("a.json", `{"allowManagedHooksOnly": false}`), "", ""},
	{"null leaves a lock", claude(`{"allowManagedHooksOnly": true}`) + dropIn("a.json", `{"allowManagedHooksOnly": null}`), "hooks", ""},

	{"MCP lock", claude(claudeMCP), "mcp", ""},
	{"only the empty server list", claude(`{"allowedMcpServers": []}`), "", ""},
	{"only the MCP switch", claude(`{"allowManagedMcpServersOnly": true}`), "", ""},
	{"drop-in allows a server", claude(claudeMCP) + dropIn("a.json", `{"allowedMcpServers": [{"serverName": "probe"}]}`), "", ""},
	{"drop-in lifts the MCP switch", claude(claudeMCP) + dropIn("a.json", `{"allowManagedMcpServersOnly": false}`), "", ""},
	{"MCP tools only hidden", claudeDeny(`["mcp__*"]`), "", ""},
	{"empty managed-mcp.json", entry(claudeDir+"/managed-mcp.json", `{"mcpServers": {}}`), "mcp", ""},
}
