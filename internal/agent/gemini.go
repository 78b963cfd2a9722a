package agent

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

var _ = register(&Agent{
	Name: "gemini", Title: "Gemini CLI", Dir: "/etc/gemini-cli", NeedsRootOwner: true,
	KeyVariables:    []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	Hosts:           []string{"generativelanguage.googleapis.com"},
	LoginHosts:      []string{"cloudcode-pa.googleapis.com", "oauth2.googleapis.com"},
	UserSettings:    []string{".gemini"},
	ProjectSettings: []string{".gemini"},
	LoginFiles:      []string{".gemini/oauth_creds.json", ".gemini/gemini-credentials.json"},
	Offers:          geminiTools,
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
	geminiTopPriority = 999
	geminiShell       = "run_shell_command"
	// geminiInvoke calls sub-agents, and also the remote agents that the account defines.
	geminiInvoke = "invoke_agent"
	// geminiBrowser is a sub-agent that the account can turn on. A rule names it like a tool.
	geminiBrowser = "browser_agent"
)

var (
	geminiRuleFormat = format{
		Syntax: document.Syntax{TOML: document.TOML05}, unreadable: skips, invalid: skips, check: checkGeminiRules,
	}
	geminiTools = Toolset{
		Web:   []deny.Word{"google_web_search", "web_fetch", geminiBrowser},
		Peers: []deny.Word{geminiInvoke},
		Harmless: []deny.Word{
			"activate_skill", "ask_user", "enter_plan_mode", "exit_plan_mode", "glob", "grep_search",
			"list_background_processes", "list_directory", "read_background_output", "read_file", "replace",
			geminiShell, "update_topic", "write_file", "write_todos",
		},
		otherNames: map[string][]string{
			"google_web_search": {"WebSearch", "google_search"}, geminiShell: {"Bash", "shell"},
		},
	}
	geminiModes = []string{"default", "autoEdit", "yolo", "plan"}
	// geminiConditions limit a rule to some calls.
	geminiConditions = []string{"argsPattern", "commandPrefix", "commandRegex", "subagent", "interactive", "toolAnnotations"}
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
	l.meant = p.meant
	p.noteSlips(l)
	l.judgeTools(p.tool)
	l.Tools[deny.MCP] = p.mcp()
	l.Tools[deny.Bypass] = p.bypass()
	l.Tools[deny.Hooks] = p.hooks()
	p.findRoutes(l)
}

func (p *geminiPolicy) openRules(l *loader) {
	dir := path.Join(l.Dir, "policies")
	ours := path.Join(dir, "imgharden.toml")
	names := l.list(dir, ".toml")
	usable := len(names) == 0 || l.trusted(dir, []*rootfs.File{l.tree.Lstat(dir), l.tree.Stat(dir)}, skips)
	for _, name := range names {
		// One file that cannot be read loses the whole directory.
		usable = usable && (l.tree.Lstat(name).IsLink() || l.readable(name, rootfs.Read, skips))
	}
	if !slices.Contains(names, ours) {
		names = append(names, ours)
	}
	for _, name := range names {
		var f *file
		if usable && l.regular(name, skips) {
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
		}
	}
}

// A geminiUse is a kind of call that rules can deny.
type geminiUse struct {
	// tool is a name, "mcp_*" for every MCP tool, or "*" for every tool.
	tool  string
	modes []string
	// server narrows "mcp_*" to the tools of one server, unless it is "*".
	server string
}

// reach reports whether a rule decides some calls of a use, and whether it decides all of them.
func (r geminiRule) reach(use geminiUse) (some, all bool) {
	names := stringsOf(r.Get("toolName"))
	server := r.Get("mcpName")
	modes := r.Get("modes").Strings()
	all = slices.Contains(names, "*") || slices.Contains(names, use.tool)
	if use.tool == "mcp_*" {
		some = all || server != nil || slices.ContainsFunc(names,
			func(name string) bool { return strings.HasPrefix(name, "mcp_") })
		all = all && (server == nil || (server.Equals("*") || server.Equals(use.server)) && slices.Contains(names, "*"))
	} else {
		all = all && server == nil
		some = all
	}
	inMode := func(mode string) bool { return len(modes) == 0 || slices.Contains(modes, mode) }
	conditional := slices.ContainsFunc(use.modes, func(mode string) bool { return !inMode(mode) }) ||
		slices.ContainsFunc(geminiConditions, func(key string) bool { return r.Get(key) != nil })
	return some && slices.ContainsFunc(use.modes, inMode), all && !conditional
}

// newRule returns the change that denies the calls which text selects.
func (p geminiPolicy) newRule(text string) need {
	return need{p.ours, document.AppendTable(fmt.Sprintf("[[rule]]\n%s\ndecision = \"deny\"\npriority = %d\n", text, geminiTopPriority))}
}

// denied judges a use by the rules. If it is open, text selects it in the rule that closes it.
func (p geminiPolicy) denied(text string, use geminiUse) Status {
	needs := []need{p.newRule(text)}
	denial := geminiRule{priority: -1}
	rival := geminiRule{priority: -1}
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
		return on("no rule in "+path.Dir(p.ours.path)+" denies "+use.tool, needs...)
	case rival.priority >= denial.priority: // a tie goes by the order of the files, which is not promised
		return on("the rule at "+rival.file.place(rival.Node)+" allows "+use.tool, needs...)
	}
	return off("denied at " + denial.file.place(denial.Node))
}

// ruled judges a tool by the rules alone.
func (p geminiPolicy) ruled(tool string) Status {
	if tool == geminiBrowser && p.ruled(geminiInvoke).State == Off {
		return p.ruled(geminiInvoke)
	}
	status := p.denied("toolName = "+strconv.Quote(tool), geminiUse{tool: tool, modes: geminiModes})
	if tool == geminiInvoke && status.State == On {
		status.Price = "without invoke_agent, Gemini CLI also loses its own sub-agents"
	}
	return status
}

func (p geminiPolicy) tool(name string) Status {
	if name == geminiBrowser {
		return p.orSetting(p.ruled(name), p.excluded(geminiInvoke))
	}
	return p.orSetting(p.ruled(name), p.excluded(name))
}

// ruledBypass is off if the mode that skips approval has no tools.
func (p geminiPolicy) ruledBypass() Status {
	ruled := p.denied("toolName = \"*\"\nmodes = [\"yolo\"]", geminiUse{tool: "*", modes: []string{"yolo"}})
	if ruled.State == On {
		ruled.Cause = "the rules do not deny every tool in yolo mode"
		ruled.Price = "gemini --yolo still starts, but has no tools"
	}
	return ruled
}

func (p geminiPolicy) bypass() Status {
	if setting := p.settings.Get("security", geminiNoYolo); setting.Equals(true) {
		return p.orSetting(p.ruledBypass(), setting)
	}
	return p.ruledBypass()
}

func (p geminiPolicy) ruledServer(server string) Status {
	return p.denied("toolName = \"*\"\nmcpName = "+strconv.Quote(server), geminiUse{"mcp_*", geminiModes, server})
}

// mcp needs both halves: a rule only hides the tools of a server, which still starts.
func (p geminiPolicy) mcp() Status {
	ruled := p.ruledServer("*")
	allowed := p.noServerStarts()
	if allowed == nil {
		needs := append(slices.Clip(ruled.needs),
			need{p.settings, document.Set(document.ListOf(geminiNoServer), "mcp", "allowed")})
		if !slices.Contains(p.settings.Get("mcp", "excluded").Strings(), geminiNoServer) {
			needs = append(needs, need{p.settings, document.Add([]string{geminiNoServer}, "mcp", "excluded")})
		}
		status := on("mcp.allowed in the settings lets servers start", needs...)
		status.Price = "Gemini CLI offers no MCP tool, but its account can still get a server to start"
		return status
	}
	if ruled.State == Off {
		cause := "tools are " + ruled.Cause + "; the account can undo " + p.settings.place(allowed) + " and start servers"
		return Status{State: Displaceable, Cause: cause}
	}
	return p.orSetting(ruled, allowed)
}

// hooks has no rule, so nothing can make it hold.
func (p geminiPolicy) hooks() Status {
	if enabled := p.settings.Get("hooksConfig", "enabled"); enabled.Equals(false) {
		return Status{State: Displaceable, Cause: "hooksConfig.enabled at " + p.settings.place(enabled)}
	}
	return Status{State: On, Unenforceable: true, Cause: "only settings.json can stop hooks, and " + geminiRedirect + " replaces that"}
}

func geminiPriority(n *document.Node) (priority int, valid bool) {
	if !n.Is(document.Number) {
		return 0, false
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(n.Text, "_", ""), 64)
	if whole, intErr := strconv.ParseInt(n.Text, 0, 64); intErr == nil {
		value = float64(whole)
		err = nil
	}
	return int(value), err == nil && value >= 0 && value <= geminiTopPriority && value == float64(int(value))
}

func checkGeminiRules(root *document.Node) *document.SyntaxError {
	var s schema
	rules := root.Get("rule")
	checkers := root.Get("safety_checker")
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
		for _, key := range []string{
			"interactive", "allowRedirection", "allow_redirection", "allowCommandSubstitution", "allow_command_substitution",
		} {
			s.kind(entry.Get(key), document.Bool)
		}
	}
	return s.err
}
