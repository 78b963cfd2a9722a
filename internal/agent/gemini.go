package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

var _ = register(&Agent{
	Name: "gemini", Title: "Gemini CLI", Dir: "/etc/gemini-cli", NeedsRootOwner: true,
	KeyVariables:    []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	Hosts:           []string{"generativelanguage.googleapis.com"},
	LoginHosts:      []string{"cloudcode-pa.googleapis.com", "oauth2.googleapis.com"},
	UserSettings:    []string{".gemini"},
	ProjectSettings: []string{".gemini"},
	LoginFiles:      []string{".gemini/oauth_creds.json", ".gemini/gemini-credentials.json"},
	npmPackage:      "@google/gemini-cli",
	// These are the oldest versions that were tried and kept the denial.
	holdsSince: map[deny.Word]string{
		deny.Web: "0.30.0", deny.MCP: "0.30.0", deny.Hooks: "0.30.0", deny.Peers: "0.30.0", deny.Bypass: "0.51.0",
	},
	policyFile: func(content []byte) string {
		if text := bytes.TrimLeft(content, "\ufeff \t\r\n"); len(text) > 0 && (text[0] == '{' || text[0] == '/') {
			return "settings.json"
		}
		return "policies/policy.toml"
	},
	load: loadGemini,
})

const (
	geminiRedirect    = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"
	geminiTopPriority = 999
	// An empty mcp.allowed allows every server, so the list names one that mcp.excluded then refuses.
	geminiNoServer = "no-mcp-server"
)

var (
	geminiRuleFormat     = format{Syntax: document.Syntax{TOML: document.TOML05}, unreadable: skips, invalid: skips, check: checkGeminiRules}
	geminiSettingsFormat = format{Syntax: document.Syntax{Comments: true}, unreadable: stops, invalid: stops}
	geminiWebTools       = []string{"google_web_search", "web_fetch"}
	// invoke_agent also calls the remote agents that the account defines.
	geminiPeerTools = []string{"invoke_agent"}
	geminiModes     = []string{"default", "autoEdit", "yolo", "plan"}
)

// geminiPolicy is the rules, which the account cannot displace, and the settings, which it can.
type geminiPolicy struct {
	rules []geminiRule
	// ours is the file to which rules are added.
	ours, settings *file
}

type geminiRule struct {
	*document.Node
	file     *file
	priority int
}

func loadGemini(l *loader) {
	p := geminiPolicy{settings: openGeminiSettings(l)}
	p.openRules(l)
	l.protectHooks(p.settings.Get("hooks"))
	l.protectHooks(p.settings.Get("mcpServers"))
	l.noteStrays("settings.json and policies/*.toml")
	if admin := p.settings.Get("admin"); admin != nil {
		l.note(p.settings, admin, `Gemini CLI takes "admin" only from its server, never from a file`)
	}
	l.Tools = map[deny.Word]Status{
		deny.Web: p.tools(geminiWebTools), deny.Peers: p.tools(geminiPeerTools),
		deny.MCP: p.mcp(), deny.Bypass: p.bypass(), deny.Hooks: p.hooks(),
		deny.Override: off("no flag, variable or file of the account is known to displace its rules"),
	}
	if peers := l.Tools[deny.Peers]; peers.State != Off {
		peers.Price = "without invoke_agent, Gemini CLI also loses its own sub-agents"
		l.Tools[deny.Peers] = peers
	}
	if len(p.settings.Children()) > 0 {
		l.Tools[deny.Override] = Status{State: On, Unenforceable: true, Cause: geminiRedirect + " replaces " + p.settings.path + ", and no policy can forbid that"}
	}
}

func openGeminiSettings(l *loader) *file {
	usual := path.Join(l.Dir, "settings.json")
	name := rootfs.Join(l.account.Cwd, cmp.Or(l.account.Getenv(geminiRedirect), usual))
	if l.tree.Stat(usual) != nil && l.tree.Stat(usual) != l.tree.Stat(name) {
		l.Files = append(l.Files, usual)
		l.fail(Problem{Location: edit.Location{Path: l.tree.Resolve(usual)}, Advice: "unset " + geminiRedirect}, skips, geminiRedirect+" names another file")
	}
	defaults := geminiSettingsFormat
	defaults.defaults = true
	openIfTrusted(l, path.Join(path.Dir(name), "system-defaults.json"), defaults)
	return openIfTrusted(l, name, geminiSettingsFormat)
}

// openIfTrusted skips a file unless it and every directory above it are root's alone, and visible.
func openIfTrusted(l *loader, name string, kind format) *file {
	var way []*rootfs.File
	for _, start := range []string{name, l.tree.Resolve(name)} {
		for step := start; step != "/"; step = path.Dir(step) {
			way = append(way, l.tree.Lstat(step), l.tree.Stat(step))
		}
	}
	if l.tree.Stat(name) == nil {
		kind.unreadable = skips
	} else if !l.readable(path.Dir(name), rootfs.Execute, skips) || !l.trusted(name, append(way, l.tree.Root())) {
		return l.skip(name, kind)
	}
	return l.open(name, kind)
}

func (p *geminiPolicy) openRules(l *loader) {
	dir := path.Join(l.Dir, "policies")
	ours := path.Join(dir, "imgharden.toml")
	names := l.list(dir, ".toml")
	usable := len(names) == 0 || l.trusted(dir, []*rootfs.File{l.tree.Lstat(dir), l.tree.Stat(dir)})
	for _, name := range names {
		// One file that cannot be read loses the whole directory.
		usable = usable && (l.tree.Lstat(name).IsLink() || l.readable(name, rootfs.Read, skips))
	}
	if !slices.Contains(names, ours) {
		names = append(names, ours)
	}
	for _, name := range names {
		var f *file
		if usable && regularGeminiRules(l, name) {
			f = l.open(name, geminiRuleFormat)
		} else {
			f = l.skip(name, geminiRuleFormat)
		}
		if name == ours {
			p.ours = f
		}
		l.noteMisspeltKeys(f, f.Node, "rule")
		for _, rule := range f.Get("rule").Children() {
			priority, _ := geminiPriority(rule.Get("priority"))
			p.rules = append(p.rules, geminiRule{rule, f, priority})
			noteGeminiSlips(l, f, rule)
		}
	}
}

func regularGeminiRules(l *loader, name string) bool {
	f := l.tree.Lstat(name)
	if f == nil || !f.IsLink() || l.tree.Stat(name) == nil {
		return true
	}
	p := Problem{Location: edit.Location{Path: f.Path()}, Repair: "puts a copy in place of the link", Edits: []edit.Edit{edit.ReplaceLink{Path: f.Path()}}}
	return l.refuse(p, skips, "it is a link")
}

func noteGeminiSlips(l *loader, f *file, rule *document.Node) {
	for _, name := range geminiToolNames(rule) {
		if name == "" {
			l.fail(Problem{Location: edit.Location{Path: f.path, Line: rule.Line}, Advice: `write "*" for every tool`}, stops, "toolName is empty")
		} else if meant, ok := misspells(name, slices.Concat(geminiWebTools, geminiPeerTools, []string{"run_shell_command"})); ok {
			l.note(f, rule.Get("toolName"), "Gemini CLI has no tool %q; did you mean %q?", name, meant)
		}
	}
}

func geminiToolNames(rule *document.Node) []string {
	if name := rule.Get("toolName"); name.Is(document.String) {
		return []string{name.Text}
	}
	return rule.Get("toolName").Strings()
}

// A geminiUse is a kind of call that rules can deny.
type geminiUse struct {
	// tool is a name, "mcp_*" for every MCP tool, or "*" for every tool.
	tool  string
	modes []string
}

// reach reports whether a rule decides some calls of a use, and whether it decides all of them.
func (r geminiRule) reach(use geminiUse) (some, all bool) {
	names, server, modes := geminiToolNames(r.Node), r.Get("mcpName"), r.Get("modes").Strings()
	all = slices.Contains(names, "*") || slices.Contains(names, use.tool)
	if use.tool == "mcp_*" {
		some = all || server != nil || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "mcp_") })
		all = all && (server == nil || server.Equals("*") && slices.Contains(names, "*"))
	} else {
		all = all && server == nil
		some = all
	}
	inMode := func(mode string) bool { return len(modes) == 0 || slices.Contains(modes, mode) }
	conditional := slices.ContainsFunc(use.modes, func(mode string) bool { return !inMode(mode) }) ||
		slices.ContainsFunc([]string{"argsPattern", "commandPrefix", "commandRegex", "subagent", "interactive", "toolAnnotations"},
			func(key string) bool { return r.Get(key) != nil })
	return some && slices.ContainsFunc(use.modes, inMode), all && !conditional
}

// denied judges uses by the rules. If one is open, text is the rule that closes them all.
func (p geminiPolicy) denied(text string, uses ...geminiUse) Status {
	var (
		place, open string
		needs       = []need{{p.ours, document.AppendTable(fmt.Sprintf("[[rule]]\n%s\ndecision = \"deny\"\npriority = %d\n", text, geminiTopPriority))}}
	)
	for _, use := range uses {
		denial, rival := geminiRule{priority: -1}, geminiRule{priority: -1}
		for _, r := range p.rules {
			switch some, all := r.reach(use); {
			case r.Get("decision").Equals("deny"):
				if all && r.priority > denial.priority {
					denial = r
				}
			case some:
				if r.priority > rival.priority {
					rival = r
				}
				if r.priority == geminiTopPriority {
					needs = append(needs, need{r.file, document.Replace(r.Get("priority"), strconv.Itoa(geminiTopPriority-1))})
				}
			}
		}
		switch {
		case denial.Node == nil:
			open = "no rule in " + path.Dir(p.ours.path) + " denies " + use.tool
		case rival.priority >= denial.priority: // a tie goes by the order of the files, which is not promised
			open = "the rule at " + rival.file.place(rival.Node) + " allows " + use.tool
		default:
			place = denial.file.place(denial.Node)
		}
	}
	if open != "" {
		return on(open, needs...)
	}
	return off("denied at " + place)
}

// orSetting counts a setting where the rules leave a word on. The rule is still needed.
func (p geminiPolicy) orSetting(ruled Status, setting *document.Node, denies bool) Status {
	if ruled.State == On && denies {
		ruled.State, ruled.Cause = Displaceable, "denied only at "+p.settings.place(setting)+", which "+geminiRedirect+" replaces"
	}
	return ruled
}

func (p geminiPolicy) tools(names []string) Status {
	var uses []geminiUse
	for _, name := range names {
		uses = append(uses, geminiUse{name, geminiModes})
	}
	excluded := p.settings.Get("tools", "exclude")
	return p.orSetting(p.denied("toolName = "+document.ListOf(names...), uses...), excluded, len(without(names, excluded.Strings())) == 0)
}

func without(names, unwanted []string) []string {
	set := map[string]bool{}
	for _, name := range unwanted {
		set[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return set[name] })
}

// bypass is off if the mode that skips approval has no tools.
func (p geminiPolicy) bypass() Status {
	ruled := p.denied("toolName = \"*\"\nmodes = [\"yolo\"]", geminiUse{"*", []string{"yolo"}})
	if ruled.State == On {
		ruled.Cause, ruled.Price = "the rules do not deny every tool in yolo mode", "gemini --yolo still starts, but has no tools"
	}
	setting := p.settings.Get("security", "disableYoloMode")
	return p.orSetting(ruled, setting, setting.Equals(true))
}

// mcp needs both halves: a rule only hides the tools of a server, which still starts.
func (p geminiPolicy) mcp() Status {
	ruled := p.denied("toolName = \"*\"\nmcpName = \"*\"", geminiUse{"mcp_*", geminiModes})
	allowed, excluded := p.settings.Get("mcp", "allowed"), p.settings.Get("mcp", "excluded").Strings()
	if len(allowed.Strings()) == 0 || len(without(allowed.Strings(), excluded)) > 0 {
		needs := append(slices.Clip(ruled.needs), need{p.settings, document.Set(document.ListOf(geminiNoServer), "mcp", "allowed")})
		if !slices.Contains(excluded, geminiNoServer) {
			needs = append(needs, need{p.settings, document.Add([]string{geminiNoServer}, "mcp", "excluded")})
		}
		status := on("mcp.allowed in the settings lets servers start", needs...)
		status.Price = "Gemini CLI offers no MCP tool, but its account can still get a server to start"
		return status
	}
	if ruled.State == Off {
		return Status{State: Displaceable, Cause: "tools are " + ruled.Cause + "; the account can undo " + p.settings.place(allowed) + " and start servers"}
	}
	return p.orSetting(ruled, allowed, true)
}

func (p geminiPolicy) hooks() Status {
	if enabled := p.settings.Get("hooksConfig", "enabled"); enabled.Equals(false) {
		return Status{State: Displaceable, Cause: "hooksConfig.enabled at " + p.settings.place(enabled)}
	}
	status := on("the settings do not set hooksConfig.enabled to false", need{p.settings, document.Set("false", "hooksConfig", "enabled")})
	status.Price = "Gemini CLI runs no hooks, managed ones included, unless its account sets " + geminiRedirect
	return status
}

func geminiPriority(n *document.Node) (priority int, valid bool) {
	if !n.Is(document.Number) {
		return 0, false
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(n.Text, "_", ""), 64)
	if whole, intErr := strconv.ParseInt(n.Text, 0, 64); intErr == nil {
		value, err = float64(whole), nil
	}
	return int(value), err == nil && value >= 0 && value <= geminiTopPriority && value == float64(int(value))
}

func checkGeminiRules(root *document.Node) *document.SyntaxError {
	var s schema
	rules, checkers := root.Get("rule"), root.Get("safety_checker")
	s.kind(rules, document.List)
	s.kind(checkers, document.List)
	for _, checker := range checkers.Children() {
		s.has(checker, "toolName", "checker")
		s.has(checker.Get("checker"), "type", "name")
		s.oneOf(checker.Get("checker", "type"), "in-process", "external")
	}
	for _, rule := range rules.Children() {
		s.has(rule, "toolName", "decision", "priority")
		s.oneOf(rule.Get("decision"), "allow", "deny", "ask_user")
		_, valid := geminiPriority(rule.Get("priority"))
		s.require(rule.Get("priority"), valid, "a whole number from 0 to 999")
	}
	for _, entry := range slices.Concat(rules.Children(), checkers.Children()) {
		s.stringOrStrings(entry.Get("toolName"))
		s.stringOrStrings(entry.Get("commandPrefix"))
		s.listOf(entry.Get("modes"), geminiModes...)
		s.kind(entry.Get("toolAnnotations"), document.Object)
		for _, key := range []string{"mcpName", "subagent", "argsPattern", "commandRegex", "denyMessage", "deny_message"} {
			s.kind(entry.Get(key), document.String)
		}
		for _, key := range []string{"interactive", "allowRedirection", "allow_redirection", "allowCommandSubstitution", "allow_command_substitution"} {
			s.kind(entry.Get(key), document.Bool)
		}
	}
	return s.err
}
