package agent

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

var _ = register(&Agent{
	Name: "claude", Title: "Claude Code", Dir: "/etc/claude-code",
	KeyVariables:    []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
	Hosts:           []string{"api.anthropic.com", "platform.claude.com"},
	LoginHosts:      []string{"claude.ai", "claude.com"},
	UserSettings:    []string{".claude", ".claude.json"},
	ProjectSettings: []string{".claude", ".mcp.json"},
	LoginFiles:      []string{".claude/.credentials.json"},
	Offers:          claudeTools,
	npmPackage:      "@anthropic-ai/claude-code",
	homeDirs:        []string{".claude/local"},
	// Its changelog names the last hole in the MCP lock, in the ban on bypass and in the refresh.
	// The others are the oldest versions that were tried.
	holdsSince: map[deny.Word]string{
		deny.Web: "2.0.76", deny.Peers: "2.0.76", deny.Hooks: "2.0.76",
		deny.MCP: "2.1.169", deny.Override: "2.1.191", deny.Bypass: "2.1.223",
	},
	policyFile: always(claudeMain),
	load:       loadClaude,
})

const (
	claudeMain    = "managed-settings.json"
	claudeDropIns = "managed-settings.d"

	claudeBypass     = "disableBypassPermissionsMode"
	claudeServers    = "allowedMcpServers"
	claudeMCPLock    = "allowManagedMcpServersOnly"
	claudeHooksLock  = "allowManagedHooksOnly"
	claudeNoHooks    = "disableAllHooks"
	claudeRefresh    = "forceRemoteSettingsRefresh"
	claudeConnectors = "allowAllClaudeAiMcps"
)

var (
	claudeSyntax = document.Syntax{Blank: true, BOM: true, UTF16: true}
	claudeTools  = Toolset{
		// Monitor opens WebSocket URLs.
		Web:   []deny.Word{"WebSearch", "WebFetch", "Monitor"},
		Peers: []deny.Word{"SendMessage", "ListAgents"},
		Harmless: []deny.Word{
			"Agent", "AskUserQuestion", "Bash", "CronCreate", "CronDelete", "CronList", "Edit", "EnterPlanMode",
			"EnterWorktree", "ExitPlanMode", "ExitWorktree", "Glob", "Grep", "NotebookEdit", "Read", "ReportFindings",
			"ScheduleWakeup", "Skill", "TaskStop", "TodoWrite", "Workflow", "Write",
		},
		// With a claude.ai login, one publishes pages and the other starts agents in the cloud.
		Unconfirmed: map[deny.Word][]deny.Word{deny.Web: {"Artifact"}, deny.Peers: {"RemoteTrigger"}},
		otherNames:  map[string][]string{"WebSearch": {"google_web_search"}},
	}
	// claudeOutlasting are the settings that deny nothing, and those that a cached server policy cannot undo.
	claudeOutlasting = []string{
		"$schema", "attribution", "cleanupPeriodDays", "companyAnnouncements", "includeCoAuthoredBy", "language", "model",
		"outputStyle", "statusLine", "permissions.additionalDirectories", "permissions.allow", "permissions.defaultMode",
		"permissions.deny", claudeServers, claudeMCPLock, claudeRefresh,
	}
	claudeSwitches = []string{claudeMCPLock, claudeHooksLock, claudeNoHooks, claudeRefresh, "allowManagedPermissionRulesOnly"}
)

// claudeSettings are the main file and then the drop-ins. Lists add up, and the last switch wins.
type claudeSettings []*file

func loadClaude(l *loader) {
	settings := openClaudeSettings(l)
	exclusive := l.open("managed-mcp.json", format{Syntax: claudeSyntax})
	for _, f := range settings {
		noteClaudeSlips(l, f)
		protectClaudePrograms(l, f)
		for _, rule := range f.Get("permissions", "deny").Strings() {
			if !claudeWholeTool.MatchString(rule) || strings.HasPrefix(rule, "mcp__") {
				l.rules = append(l.rules, rule)
			}
		}
	}
	l.protectHooks(exclusive.Get("mcpServers"))
	l.meant = settings.meant
	l.noteStrays(claudeMain, claudeFileNames)
	l.Tools = settings.judge()
	l.Tools[deny.MCP] = settings.mcp(exclusive)
	l.Tools[deny.Override] = settings.lock(claudeRefresh)
	if protectClaudePlugins(l, settings) {
		l.displace(deny.Hooks)
	}
	l.heedVersions()
	settings.findOwnServers(l, exclusive)
	if l.Tools[deny.Override].State == On {
		displaceClaude(l, settings)
	}
}

func openClaudeSettings(l *loader) claudeSettings {
	kind := format{Syntax: claudeSyntax, unreadable: skips, invalid: stops}
	settings := claudeSettings{l.open(claudeMain, kind)}
	tooOld := l.olderThan("2.1.83") != ""
	for _, name := range l.list(path.Join(l.Dir, claudeDropIns), ".json") {
		switch {
		case tooOld:
			l.protect(name)
			l.unread(l.tree.Lstat(name), "drop-ins need version 2.1.83", true)
		case strings.HasPrefix(path.Base(name), "."):
			l.unread(l.tree.Lstat(name), "its name starts with a dot", false)
		default:
			settings = append(settings, l.open(name, kind))
		}
	}
	// An empty main file is what a failed download or redirection leaves.
	if main := settings[0]; main.exists && !main.broken && main.Blank() && len(l.Files) == 1 {
		const advice = "write the policy with --deny or --policy, or delete the file"
		l.fail(Problem{Location: edit.Location{Path: main.path}, Advice: advice}, skips, "it is empty")
	}
	return settings
}

// judge covers the words that a cached server policy can undo.
func (s claudeSettings) judge() map[deny.Word]Status {
	hooks := s.lock(claudeNoHooks)
	if hooks.State == On {
		hooks = s.lock(claudeHooksLock)
	}
	statuses := map[deny.Word]Status{deny.Bypass: s.bypass(), deny.Hooks: hooks}
	for _, tool := range claudeTools.All() {
		statuses[tool] = s.tool(string(tool))
	}
	return statuses
}

func (s claudeSettings) tool(name string) Status {
	for _, f := range s {
		list := f.Get("permissions", "deny")
		if slices.ContainsFunc(list.Strings(), func(rule string) bool { return claudeDenies(rule, name) }) {
			return off("denied at " + f.place(list))
		}
	}
	cause := "the policy does not deny " + name
	for _, f := range s {
		for _, rule := range f.Get("permissions", "deny").Children() {
			if slices.Contains(correctClaudeRule(rule.Text), name) {
				return on(cause, s.meant(oneRule, rule)...)
			}
		}
	}
	return on(cause, need{s[0], document.Add([]string{name}, "permissions", "deny")})
}

var claudeWholeTool = regexp.MustCompile(`^([\w*]+)(\(\*\))?$`)

// claudeDenies reports whether a rule removes a tool, and not only some of its uses.
func claudeDenies(rule, tool string) bool {
	match := claudeWholeTool.FindStringSubmatch(rule)
	if match == nil {
		return false
	}
	matches, _ := path.Match(match[1], tool) // the pattern has no other special character than *
	return matches
}

// bypass stays forbidden whatever a later file says.
func (s claudeSettings) bypass() Status {
	for _, f := range s {
		if value := f.Get("permissions", claudeBypass); value.Equals("disable") || value.Equals(true) {
			return off(claudeBypass + " at " + f.place(value))
		}
	}
	return on("the policy does not set permissions."+claudeBypass,
		need{s[0], document.Set(`"disable"`, "permissions", claudeBypass)})
}

// lock judges a switch that must be true. The file that has the last word is the one to change.
func (s claudeSettings) lock(key string) Status {
	for _, f := range slices.Backward(s) {
		switch value := f.Get(key); {
		case value.Equals(true):
			return off(key + " at " + f.place(value))
		case !value.Is(document.Absent, document.Null):
			return on(key+" is not true at "+f.place(value), need{f, document.Set("true", key)})
		}
	}
	return on("the policy does not set "+key, need{s[0], document.Set("true", key)})
}

func (s claudeSettings) mcp(exclusive *file) Status {
	var open Status
	empty := func(f *file, key, literal string) {
		if servers := f.Get(key); len(servers.Children()) > 0 {
			open = on(key+" names a server at "+f.place(servers), append(open.needs, need{f, document.Set(literal, key)})...)
		}
	}
	empty(exclusive, "mcpServers", "{}")
	for _, f := range s {
		empty(f, "managedMcpServers", "{}")
	}
	connectors := s.lock(claudeConnectors).State == Off
	if servers := exclusive.Get("mcpServers"); servers.Is(document.Object) && open.State != On && !connectors {
		return off("the only servers are those at " + exclusive.place(servers) + ", which lists none")
	}
	for _, f := range s {
		empty(f, claudeServers, "[]")
	}
	if !slices.ContainsFunc(s, func(f *file) bool { return f.Get(claudeServers).Is(document.List) }) {
		open = on("the policy has no empty "+claudeServers,
			append(open.needs, need{s[0], document.Set("[]", claudeServers)})...)
	}
	for _, f := range s {
		if value := f.Get(claudeConnectors); connectors && value.Equals(true) {
			cause := claudeConnectors + " at " + f.place(value) + " loads the account's connectors"
			open = on(cause, append(open.needs, need{f, document.Set("false", claudeConnectors)})...)
		}
	}
	lock := s.lock(claudeMCPLock)
	if open.State == On {
		return on(open.Cause, append(open.needs, lock.needs...)...)
	}
	return lock
}

// findOwnServers records that the account can add to a list of servers which is not locked. A policy
// that sets the lock to false allows that on purpose.
func (s claudeSettings) findOwnServers(l *loader, exclusive *file) {
	listed := slices.ContainsFunc(s, func(f *file) bool { return f.Get(claudeServers).Is(document.List) })
	decided := slices.ContainsFunc(s, func(f *file) bool { return f.Get(claudeMCPLock) != nil })
	if listed && !decided && !exclusive.exists && !l.Tools[deny.MCP].Unenforceable {
		l.routes = append(l.routes, Route{
			Sure: true, Tool: string(deny.MCP), Way: "the " + claudeServers + " in its own settings adds to the policy's",
			Repair: "sets " + claudeMCPLock, needs: s.lock(claudeMCPLock).needs,
		})
	}
}

// displaceClaude judges the cache of server settings, which the account can write and which
// then counts instead of root's files. Only the MCP lock outlasts it.
func displaceClaude(l *loader, settings claudeSettings) {
	l.blameCache("does not start")
	restricts := func(f *file) bool { return firstOtherKey(f.Node, claudeOutlasting) != "" }
	if denies := settings.denies(); denies || slices.ContainsFunc(settings, restricts) {
		l.overridden(denies, "sets "+claudeRefresh)
	}

	cache := bakedClaudeCache(l)
	cached := claudeSettings{cache}.judge()
	for word, status := range cached {
		replaced := len(cache.Children()) > 0 && status.State == On && l.account.Getenv("ANTHROPIC_BASE_URL") == ""
		if replaced && l.Tools[word].Holds() {
			l.Tools[word] = on(cache.path + " takes the policy's place")
		}
		l.displace(word)
	}
}

// denies reports whether the policy surely forbids something that a cached server policy would allow.
func (s claudeSettings) denies() bool {
	for _, status := range s.judge() {
		if status.State == Off {
			return true
		}
	}
	return slices.ContainsFunc(s, func(f *file) bool {
		return len(f.Get("permissions", "deny").Strings()) > 0 || len(f.Get("permissions", "ask").Strings()) > 0 ||
			len(f.Get("hooks", "PreToolUse").Children()) > 0 || f.Get("sandbox", "enabled").Equals(true) ||
			f.Get("allowManagedPermissionRulesOnly").Equals(true)
	})
}

// blameCache explains an open [deny.Override], for an agent that keeps its server's settings in the home.
func (l *loader) blameCache(withoutServer string) {
	override := l.Tools[deny.Override]
	override.Cause = "a cache of server settings in the agent's home can take the policy's place (" + override.Cause + ")"
	override.Price = l.Title + " " + withoutServer + " while its settings server is out of reach"
	l.Tools[deny.Override] = override
}

func claudeConfigDir(l *loader) string {
	return rootfs.Join(l.account.Cwd, cmp.Or(l.account.Getenv("CLAUDE_CONFIG_DIR"), path.Join(l.account.Home, ".claude")))
}

func bakedClaudeCache(l *loader) *file {
	name := path.Join(claudeConfigDir(l), "remote-settings.json")
	cache := &file{Document: document.New(claudeSyntax), path: l.tree.ResolveParent(name)}
	if len(l.Files) == 0 || l.repaired || l.tree.Stat(name) == nil ||
		!l.tree.Reaches(l.account.Credentials, l.tree.Stat(name)) {
		return cache
	}
	content, _ := l.tree.ReadFile(name) // what cannot be read here is no cache, or is pending
	if parsed, invalid := document.Parse(content, claudeSyntax); invalid == nil && len(parsed.Children()) > 0 {
		cache.Document = parsed
		l.report(Problem{
			Location: edit.Location{Path: cache.path},
			Message:  "this cache of server settings takes the place of the managed policy when Claude Code starts",
			Repair:   "deletes the cache", Edits: []edit.Edit{edit.Remove{Path: cache.path}},
		})
	}
	return cache
}
