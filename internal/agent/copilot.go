package agent

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

var _ = register(&Agent{
	Name: "copilot", Title: "Copilot CLI", Dir: "/etc/github-copilot", NeedsRootOwner: true,
	// It also takes GH_TOKEN and GITHUB_TOKEN, which open more than the model.
	KeyVariables:    []string{"COPILOT_GITHUB_TOKEN"},
	Hosts:           []string{"api.githubcopilot.com", "*.githubcopilot.com", "api.github.com"},
	LoginHosts:      []string{"github.com"},
	UserSettings:    []string{".copilot"},
	ProjectSettings: []string{".github/hooks"},
	Offers: Toolset{
		Web: []deny.Word{"web_fetch", "web_search", "semantic_code_search"},
		// It reads the account's other sessions, also those in the cloud.
		Peers: []deny.Word{"session_store_sql"},
		// The agents that these list, read and write are its own sub-tasks.
		Harmless: []deny.Word{
			"ask_user", "bash", "create", "edit", "fetch_copilot_cli_documentation", "glob", "grep", "list_agents",
			"list_bash", "read_agent", "read_bash", "skill", "sql", "stop_bash", "task", "view", "write_agent",
		},
	},
	npmPackage: "@github/copilot",
	stopsWith:  "can run no command",
	// Its changelog names the last hole in the hooks lock. The rest is the version that was tried.
	holdsSince: map[deny.Word]string{
		deny.Hooks: "1.0.85",
		deny.Web:   "1.0.102", deny.Peers: "1.0.102", deny.MCP: "1.0.102", deny.Bypass: "1.0.102", deny.Override: "1.0.102",
	},
	policyFile: always(claudeMain),
	load:       loadCopilot,
})

// copilotRefusal is a hook that refuses every call, since a hook that fails does. It needs no
// shell, which the account could steer with a variable.
const copilotRefusal = `[{"type": "command", "matcher": %q, "exec": "/bin/false"}]`

// copilotPolicy is the settings, whose keys are Claude Code's, and the hooks, which alone can refuse a tool.
type copilotPolicy struct {
	settings claudeSettings
	hooks    []*file
	hooksDir string
}

func loadCopilot(l *loader) {
	main := openCopilotFile(l, path.Join(l.Dir, claudeMain),
		format{unreadable: stops, invalid: stops, check: checkCopilotSettings})
	p := copilotPolicy{settings: claudeSettings{main}, hooksDir: path.Join(l.Dir, "policy.d")}
	for _, name := range l.list(p.hooksDir, ".json") {
		f := openCopilotFile(l, name, format{unreadable: skips, invalid: skips, check: checkCopilotHooks})
		l.protectHooks(f.Get("hooks"))
		p.hooks = append(p.hooks, f)
	}
	p.hooksDir = l.tree.Resolve(p.hooksDir)
	p.noteSlips(l)
	l.rules = main.Get("permissions", "deny").Strings()

	l.judgeTools(p.tool)
	l.Tools[deny.MCP] = p.mcp()
	l.Tools[deny.Bypass] = p.settings.bypass()
	l.Tools[deny.Hooks] = p.settings.lock(claudeHooksLock)
	l.Tools[deny.Override] = p.settings.lock(claudeRefresh)
	l.heedVersions()
	if l.Tools[deny.Override].State != On {
		return
	}
	l.blameCache("restricts what it does")
	// Hooks are no settings, and the ban on bypass holds whichever source makes it.
	l.displace(deny.MCP, deny.Hooks)
	if main.Get(claudeServers) != nil || main.Get(claudeHooksLock).Equals(true) {
		l.overridden(true, "sets "+claudeRefresh)
	} else if firstOtherKey(main.Node, []string{"$schema", "model", "permissions", claudeRefresh}) != "" {
		l.overridden(false, "sets "+claudeRefresh)
	}
}

// openCopilotFile takes only a regular file that is root's alone.
func openCopilotFile(l *loader, name string, kind format) *file {
	if l.tree.Stat(name) != nil && (!l.regular(name, kind.invalid) ||
		!l.trusted(name, []*rootfs.File{l.tree.Stat(name)}, kind.invalid)) {
		return l.skip(name, kind)
	}
	return l.open(name, kind)
}

func (p copilotPolicy) tool(name string) Status {
	for _, f := range p.hooks {
		for _, hook := range f.Get("hooks", "preToolUse").Children() {
			if copilotRefuses(hook, name) {
				return off("refused by the hook at " + f.place(hook))
			}
		}
	}
	// With a file for each tool, no list of the user's has to be extended.
	ours := &file{Document: document.New(document.Syntax{}), path: path.Join(p.hooksDir, "imgharden-"+name+".json")}
	if i := slices.IndexFunc(p.hooks, func(f *file) bool { return f.path == ours.path }); i >= 0 {
		ours = p.hooks[i]
	}
	return on("no hook in "+p.hooksDir+" is known to refuse "+name,
		need{ours, document.Set("1", "version")},
		need{ours, document.Set(fmt.Sprintf(copilotRefusal, name), "hooks", "preToolUse")})
}

// copilotMatcher is the part of a regular expression that Go and JavaScript read alike.
var copilotMatcher = regexp.MustCompile(`^[\w|.*()-]+$`)

func copilotRefuses(hook *document.Node, tool string) bool {
	if firstOtherKey(hook, []string{"type", "matcher", "exec"}) != "" || hook.Get("type") != nil &&
		!hook.Get("type").Equals("command") {
		return false
	}
	if program := hook.Get("exec"); !program.Equals("/bin/false") && !program.Equals("/usr/bin/false") {
		return false
	}
	matcher := hook.Get("matcher")
	if matcher == nil {
		return true
	}
	matches, err := regexp.MatchString("^(?:"+matcher.Text+")$", tool)
	return err == nil && matches && copilotMatcher.MatchString(matcher.Text)
}

func (p copilotPolicy) mcp() Status {
	main := p.settings[0]
	empty := need{main, document.Set("[]", claudeServers)}
	switch servers := main.Get(claudeServers); {
	case !servers.Is(document.List):
		return on("the policy has no empty "+claudeServers, empty)
	case len(servers.Children()) > 0:
		return on(claudeServers+" names a server at "+main.place(servers), empty)
	default:
		return off("the empty " + claudeServers + " at " + main.place(servers) + ", which leaves only GitHub's built-in server")
	}
}

func (p copilotPolicy) noteSlips(l *loader) {
	main := p.settings[0]
	topLevel := []string{claudeServers, claudeHooksLock, claudeRefresh}
	l.meant = p.meant
	l.noteStrays(claudeMain+" and policy.d/*.json", claudeFileNames)
	l.noteMisspeltKeys(main, main.Node, slices.Concat(topLevel, []string{"permissions"})...)
	l.noteMisspeltKeys(main, main.Get("permissions"), claudeBypass)
	l.noteMisplacedKeys(main, main.Node, `in "permissions"`, claudeBypass)
	l.noteMisplacedKeys(main, main.Get("permissions"), "at the top level", topLevel...)
	rules := main.Get("permissions", "deny")
	l.noteStrayDenials(main, rules, "a hook in policy.d")
	for _, rule := range rules.Children() {
		if tools := copilotWebTools.named(rule.Text); len(tools) > 0 {
			l.note(main, rule, oneRule, "permissions.deny takes no tool's name; only a hook can refuse %s", tools[0])
		}
	}
}

// copilotWebTools leaves out the others, whose names resemble the selectors that a rule does take.
var copilotWebTools = Toolset{Web: []deny.Word{"web_fetch", "web_search"}}

func (p copilotPolicy) meant(key string, n *document.Node) []need {
	switch key {
	case oneRule, denials:
		return copilotWebTools.needsToDeny(n, p.tool)
	case wholeFile, "permissions":
		return meantByMembers(n, []string{"permissions", claudeBypass, claudeServers, claudeHooksLock, claudeRefresh},
			p.meant)
	}
	return p.settings.meant(key, n)
}

func checkCopilotSettings(root *document.Node) *document.SyntaxError {
	var s schema
	s.kind(root.Get("permissions"), document.Object)
	s.kind(root.Get("permissions", claudeBypass), document.String)
	s.kind(root.Get(claudeServers), document.List)
	s.kind(root.Get(claudeHooksLock), document.Bool)
	s.kind(root.Get(claudeRefresh), document.Bool)
	return s.err
}

func checkCopilotHooks(root *document.Node) *document.SyntaxError {
	var s schema
	version := root.Get("version")
	s.require(root, version.Is(document.Number) && version.Text == "1", `an object with "version": 1`)
	s.kind(root.Get("hooks"), document.Object)
	for _, event := range root.Get("hooks").Children() {
		s.kind(event, document.List)
	}
	return s.err
}
