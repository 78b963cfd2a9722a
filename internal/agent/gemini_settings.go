package agent

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// Gemini CLI reads its system settings from wherever a variable of the account points. So each
// denial in them needs a rule that says the same.

const (
	geminiRedirect = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"
	// An empty mcp.allowed allows every server, so the list names one that mcp.excluded then refuses.
	geminiNoServer = "no-mcp-server"
	geminiNoYolo   = "disableYoloMode"
)

var (
	geminiSettingsFormat = format{Syntax: document.Syntax{Comments: true}, unreadable: stops, invalid: stops}

	// geminiClasses are the names that the settings also take for a tool.
	geminiClasses = map[string]string{
		"WebSearchTool": "google_web_search", "WebFetchTool": "web_fetch", "ShellTool": geminiShell,
		"WriteFileTool": "write_file", "EditTool": "replace",
	}
	// geminiUnderstood are the settings that restrict nothing, and those whose denials are followed here.
	geminiUnderstood = []string{
		"$schema", "admin", "context", "general", "ide", "model", "output", "privacy", "ui",
		"hooksConfig.enabled", "mcp.excluded", "security.disableYoloMode", "tools.exclude",
	}
	// geminiExclusion matches a tool, and the start of the commands that are meant, if any.
	geminiExclusion = regexp.MustCompile(`^([\w.-]+)(?:\(([ -~]+)\))?$`)
)

func openGeminiSettings(l *loader) *file {
	usual := path.Join(l.Dir, "settings.json")
	name := rootfs.Join(l.account.Cwd, cmp.Or(l.account.Getenv(geminiRedirect), usual))
	if l.tree.Stat(usual) != nil && l.tree.Stat(usual) != l.tree.Stat(name) {
		l.Files = append(l.Files, usual)
		l.fail(Problem{Location: edit.Location{Path: l.tree.Resolve(usual)}, Advice: "unset " + geminiRedirect}, skips,
			geminiRedirect+" names another file")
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
	} else if !l.readable(path.Dir(name), rootfs.Execute, skips) || !l.trusted(name, append(way, l.tree.Root()), skips) {
		return l.skip(name, kind)
	}
	return l.open(name, kind)
}

// excluded returns the setting that takes a tool away, or nil.
func (p geminiPolicy) excluded(tool string) *document.Node {
	isTool := func(name string) bool { return cmp.Or(geminiClasses[name], name) == tool }
	if list := p.settings.Get("tools", "exclude"); slices.ContainsFunc(list.Strings(), isTool) {
		return list
	}
	core := p.settings.Get("tools", "core")
	listed := slices.ContainsFunc(core.Strings(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "(")
		return isTool(name)
	})
	// The classes of the other tools are not known here, so the list may name one unnoticed.
	if core.Is(document.List) && !listed && (tool == geminiInvoke || slices.Contains(geminiClassed(), tool)) {
		return core
	}
	return nil
}

func geminiClassed() []string { return slices.Sorted(maps.Values(geminiClasses)) }

// orSetting counts a setting where the rules leave a word on. The rule is still needed.
func (p geminiPolicy) orSetting(ruled Status, setting *document.Node) Status {
	if ruled.State == On && setting != nil {
		ruled.State = Displaceable
		ruled.Cause = "denied only at " + p.settings.place(setting) + ", which " + geminiRedirect + " replaces"
	}
	return ruled
}

// noServerStarts returns the setting that keeps every MCP server from starting, or nil.
func (p geminiPolicy) noServerStarts() *document.Node {
	allowed := p.settings.Get("mcp", "allowed")
	excluded := p.settings.Get("mcp", "excluded").Strings()
	starts := func(server string) bool { return !slices.Contains(excluded, server) }
	if len(allowed.Strings()) == 0 || slices.ContainsFunc(allowed.Strings(), starts) {
		return nil
	}
	return allowed
}

// findRoutes records each denial that only the settings make, and judges [deny.Override] by them.
func (p geminiPolicy) findRoutes(l *loader) {
	way := "it is denied only in " + p.settings.path + ", which the account replaces with " + geminiRedirect
	lose := func(tool string, ruled Status) {
		if ruled.State == Off || slices.ContainsFunc(l.routes, func(r Route) bool { return r.Tool == tool }) {
			return
		}
		l.routes = append(l.routes, Route{
			Sure: true, Tool: tool, Way: way, needs: ruled.needs,
			Repair: "denies it with a rule too", Price: ruled.Price,
		})
	}
	for _, tool := range namesOf(l.Offers.All()) {
		if p.excluded(tool) != nil {
			lose(tool, p.ruled(tool))
		}
	}
	for _, entry := range p.settings.Get("tools", "exclude").Strings() {
		p.loseExclusion(entry, lose)
	}
	if p.settings.Get("security", geminiNoYolo).Equals(true) {
		lose(string(deny.Bypass), p.ruledBypass())
	}
	if p.settings.Get("hooksConfig", "enabled").Equals(false) {
		lose(string(deny.Hooks), on(""))
	}
	if p.noServerStarts() != nil {
		lose(string(deny.MCP), p.ruledServer("*"))
	} else {
		for _, server := range p.settings.Get("mcp", "excluded").Strings() {
			if server != "*" { // It is no pattern here.
				lose("the MCP server "+server, p.ruledServer(server))
			}
		}
	}
	if key := firstOtherKey(p.settings.Node, geminiUnderstood); key != "" {
		l.routes = append(l.routes, Route{
			Way: fmt.Sprintf("the account replaces %s with %s, and %s may deny what no rule does", p.settings.path,
				geminiRedirect, key),
		})
	}
	l.Tools[deny.Override] = geminiOverride(l.routes)
}

func (p geminiPolicy) loseExclusion(entry string, lose func(string, Status)) {
	match := geminiExclusion.FindStringSubmatch(entry)
	if match == nil {
		return
	}
	tool := cmp.Or(geminiClasses[match[1]], match[1])
	prefix := match[2]
	if correctGeminiTools(tool) != "" {
		return
	}
	ruled := p.ruled(tool)
	if prefix == "" || ruled.State == Off {
		lose(tool, ruled)
		return
	}
	denies := func(r geminiRule) bool {
		return r.Get("decision").Equals("deny") && slices.Contains(stringsOf(r.Get("commandPrefix")), prefix)
	}
	if tool == geminiShell && !slices.ContainsFunc(p.rules, denies) {
		lose(entry, on("", p.newRule(fmt.Sprintf("toolName = %q\ncommandPrefix = %s", tool, strconv.Quote(prefix)))))
	}
}

func geminiOverride(routes []Route) Status {
	status := off("no flag, variable or file of the account is known to override its rules")
	for _, r := range routes {
		status.State = On
		status.Cause = geminiRedirect + " replaces settings.json, and no policy can forbid that"
		status.needs = append(status.needs, r.needs...)
		status.Unenforceable = status.Unenforceable || !r.Closable()
	}
	return status
}
