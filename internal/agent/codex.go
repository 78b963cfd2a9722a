package agent

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
)

var _ = register(&Agent{
	Name: "codex", Title: "Codex", Dir: "/etc/codex",
	KeyVariables:    []string{"OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"},
	Hosts:           []string{"api.openai.com"},
	LoginHosts:      []string{"auth.openai.com", "chatgpt.com"},
	UserSettings:    []string{".codex"},
	ProjectSettings: []string{".codex"},
	LoginFiles:      []string{".codex/auth.json"},
	Offers:          codexTools,
	npmPackage:      "@openai/codex",
	homeDirs:        []string{".codex/packages/standalone/current", ".codex/packages/standalone/current/bin", ".cargo/bin"},
	// These are the oldest versions that were tried and kept the denial.
	holdsSince: map[deny.Word]string{
		deny.Web: "0.140.0", deny.Bypass: "0.140.0", deny.MCP: "0.140.0", deny.Hooks: "0.177.3", deny.Override: "0.177.3",
	},
	policyFile: always(codexRequirements),
	load:       loadCodex,
})

const (
	codexRequirements = "requirements.toml"

	codexWebModes  = "allowed_web_search_modes"
	codexApprovals = "allowed_approval_policies"
	codexSandboxes = "allowed_sandbox_modes"
	codexHooksLock = "allow_managed_hooks_only"
	codexServers   = "mcp_servers"
	codexLogins    = "allowed_login_methods"
)

var (
	codexKeys  = []string{codexWebModes, codexApprovals, codexSandboxes, codexHooksLock, codexServers, codexLogins}
	codexTools = Toolset{
		Web: []deny.Word{"web_search"},
		// The agents that these start and message are its own sub-tasks.
		Harmless: []deny.Word{
			"apply_patch", "close_agent", "create_goal", "exec_command", "get_goal", "list_agent_models",
			"list_mcp_resource_templates", "list_mcp_resources", "read_mcp_resource", "request_user_input", "resume_agent",
			"send_input", "spawn_agent", "update_goal", "view_image", "wait_agent", "write_stdin",
		},
		Unconfirmed: map[deny.Word][]deny.Word{deny.Web: codexWebFeatures},
		otherNames:  map[string][]string{"web_search": {"web_search_request"}},
	}
	// codexWebFeatures are on by default, though no terminal session was seen to get their tools.
	codexWebFeatures = []deny.Word{"browser_use", "computer_use"}
	// codexFileNames are those that are plainly meant as the policy.
	codexFileNames = regexp.MustCompile(`(?i)^(requirements?|managed[-_]?config)\.toml$`)
)

// codexPolicy is the requirements, and the older managed_config.toml, whose values also bind.
type codexPolicy struct{ required, managed *file }

func loadCodex(l *loader) {
	kind := format{Syntax: document.Syntax{TOML: document.TOML11, BOM: true}, unreadable: stops, invalid: stops}
	if l.olderThan("0.177.3") == "" {
		kind.check = checkCodexSettings
	}
	requirements := kind
	requirements.check = checkCodexRequirements
	defaults := kind
	defaults.defaults = true
	p := codexPolicy{l.open(codexRequirements, requirements), l.open("managed_config.toml", kind)}
	config := l.open("config.toml", defaults)
	// Hooks in any file of this directory count as managed, and its rules decide what needs approval.
	for _, f := range []*file{p.required, p.managed, config, l.open("hooks.json", format{defaults: true})} {
		l.protectHooks(f.Get("hooks"))
	}
	l.protectNamed(p.required.Get("hooks", "managed_dir"))
	l.protectHooks(p.managed.Get(codexServers))
	rules := path.Join(l.Dir, "rules")
	l.protect(rules)
	for _, f := range l.tree.ReadDir(rules) {
		l.protect(path.Join(rules, f.Name))
	}
	p.noteSlips(l)
	l.Tools = map[deny.Word]Status{
		deny.MCP: p.mcp(), deny.Bypass: p.bypass(), deny.Hooks: p.hooks(),
		deny.Override: p.override(),
		deny.Peers: {
			State: Unknown, Unenforceable: true,
			Cause: "its terminal can offer tools that read and message the other threads of an app server",
		},
	}
	l.judgeTools(p.tool)
	l.heedVersions()
	if web := l.Tools["web_search"]; web.State == On && config.Get("web_search").Equals("disabled") {
		l.routes = append(l.routes, Route{
			Sure: true, Tool: "web_search", Way: config.path + " only sets a default, which a flag overrides",
			Repair: "denies it in the requirements too", needs: web.needs,
		})
	}
	if l.Tools[deny.Override].State == On {
		l.displace(append(l.Offers.All(), deny.MCP, deny.Bypass, deny.Hooks)...)
		if len(p.required.Children())+len(p.managed.Children()) > 0 {
			l.overridden(false, "sets "+codexLogins)
		}
	}
}

func (p codexPolicy) tool(name string) Status {
	switch feature := p.required.Get("features", name); {
	case name == "web_search":
		return p.web()
	case !slices.Contains(codexWebFeatures, deny.Word(name)):
		return Status{State: On, Unenforceable: true, Cause: "its requirements cannot name a single tool"}
	case feature.Equals(false):
		return off("features." + name + " at " + p.required.place(feature))
	}
	return on("the requirements do not turn off features."+name, need{p.required, document.Set("false", "features", name)})
}

// override is off only without a ChatGPT login. The requirements of a login's workspace outrank
// root's, and both the login and their cache are files of the account.
func (p codexPolicy) override() Status {
	if p.apiKeyOnly() {
		return off(codexLogins + " at " + p.required.place(p.required.Get(codexLogins)))
	}
	status := p.lacks("a ChatGPT login in the agent's home can bring requirements that outrank the policy",
		codexLogins, `["api"]`)
	status.Price = "Codex takes only an API key, and no ChatGPT login"
	return status
}

func (p codexPolicy) apiKeyOnly() bool {
	logins := p.required.Get(codexLogins)
	return len(logins.Children()) > 0 && onlyHas(logins, "api")
}

func (p codexPolicy) lacks(cause, key, literal string) Status {
	return on(cause, need{p.required, document.Set(literal, key)})
}

func (p codexPolicy) web() Status {
	modes := p.required.Get(codexWebModes)
	switch pinned := p.managed.Get("web_search"); {
	case modes != nil && onlyHas(modes, "disabled"):
		return off(codexWebModes + " at " + p.required.place(modes))
	case pinned.Equals("disabled"):
		return off("web_search at " + p.managed.place(pinned))
	case modes != nil:
		return p.lacks(fmt.Sprintf("%s allows %s", p.required.place(modes), strings.Join(modes.Strings(), ", ")),
			codexWebModes, `["disabled"]`)
	}
	return p.lacks("the requirements do not set "+codexWebModes, codexWebModes, `["disabled"]`)
}

func onlyHas(list *document.Node, allowed ...string) bool {
	return !slices.ContainsFunc(list.Children(), func(item *document.Node) bool {
		return !item.Is(document.String) || !slices.Contains(allowed, item.Text)
	})
}

// mcp also needs the feature "apps" off, whose server is added past the allowlist for a ChatGPT login.
func (p codexPolicy) mcp() Status {
	status := p.servers()
	if p.required.Get("features", "apps").Equals(false) || p.apiKeyOnly() {
		return status
	}
	if status.State == Off {
		status = on("the requirements do not turn off features.apps, which adds a server of its own")
	}
	status.needs = append(status.needs, need{p.required, document.Set("false", "features", "apps")})
	return status
}

func (p codexPolicy) servers() Status {
	switch servers := p.required.Get(codexServers); {
	case servers == nil:
		return p.lacks("the requirements have no empty "+codexServers, codexServers, "{}")
	case len(servers.Children()) > 0:
		return p.lacks(codexServers+" names a server at "+p.required.place(servers), codexServers, "{}")
	default:
		return off("the empty " + codexServers + " at " + p.required.place(servers))
	}
}

func (p codexPolicy) hooks() Status {
	if lock := p.required.Get(codexHooksLock); lock.Equals(true) {
		return off(codexHooksLock + " at " + p.required.place(lock))
	}
	if feature := p.required.Get("features", "hooks"); feature.Equals(false) {
		return off("features.hooks at " + p.required.place(feature))
	}
	return p.lacks("the requirements do not set "+codexHooksLock+" to true", codexHooksLock, "true")
}

// bypass is off if commands must stay in Codex's sandbox, or must be approved. Only the latter is
// ever written, because that sandbox cannot start in a default container.
func (p codexPolicy) bypass() Status {
	if place := p.limits("sandbox_mode", codexSandboxes, "read-only", "workspace-write"); place != "" &&
		p.required.Get("remote_sandbox_config") == nil {
		return off("commands must stay in the sandbox, by " + place)
	}
	if place := p.limits("approval_policy", codexApprovals, "untrusted"); place != "" {
		return off("commands must be approved, by " + place)
	}
	status := p.lacks(`the requirements do not limit `+codexApprovals+` to "untrusted"`, codexApprovals, `["untrusted"]`)
	if pinned := p.managed.Get("approval_policy"); pinned != nil {
		// Only the requirements may name "untrusted", so the setting has to go.
		status = on(p.managed.place(pinned)+" lets commands run unasked",
			append(status.needs, need{p.managed, document.Unset("approval_policy")})...)
	}
	status.Price = "Codex now asks before each command that it does not know to be safe, and codex exec refuses those"
	return status
}

// limits returns the place that keeps a setting within the safe values, or "". A managed value
// outranks the list in the requirements.
func (p codexPolicy) limits(setting, listKey string, safe ...string) string {
	pinned := p.managed.Get(setting)
	list := p.required.Get(listKey)
	switch {
	case pinned != nil && slices.Contains(safe, pinned.Text):
		return p.managed.place(pinned)
	case pinned == nil && list != nil && onlyHas(list, safe...):
		return p.required.place(list)
	}
	return ""
}

func checkCodexSettings(root *document.Node) *document.SyntaxError {
	var s schema
	approval := root.Get("approval_policy")
	s.require(approval, !approval.Equals("untrusted"), `another value than "untrusted", which only `+codexApprovals+" takes")
	return s.err
}

func checkCodexRequirements(root *document.Node) *document.SyntaxError {
	approvals := root.Get(codexApprovals)
	sandboxes := root.Get(codexSandboxes)
	var s schema
	s.listOf(root.Get(codexWebModes), "disabled", "cached", "indexed", "live")
	s.listOf(sandboxes, "read-only", "workspace-write", "danger-full-access", "external-sandbox")
	s.require(sandboxes, slices.Contains(sandboxes.Strings(), "read-only"), `a list that includes "read-only"`)
	s.require(approvals, approvals.Is(document.List) && len(approvals.Children()) > 0, "a list that is not empty")
	for _, policy := range approvals.Children() {
		if !policy.Is(document.Object) {
			s.oneOf(policy, "untrusted", "on-request", "on-failure", "never")
		}
	}
	s.listOf(root.Get(codexLogins), "api", "chatgpt")
	s.kind(root.Get(codexHooksLock), document.Bool)
	s.kind(root.Get(codexServers), document.Object)
	for _, server := range root.Get(codexServers).Children() {
		s.require(server, server.Get("identity").Is(document.Object), "a table with an identity")
	}
	return s.err
}

func (p codexPolicy) noteSlips(l *loader) {
	l.meant = p.meant
	l.noteStrays(codexRequirements, codexFileNames)
	l.noteMisspeltKeys(p.required, p.required.Node, codexKeys...)
	l.noteMisplacedKeys(p.required, p.required.Node, "in config.toml, and a requirement starts with allowed_",
		"web_search", "approval_policy", "sandbox_mode")
	for _, table := range p.required.Children() {
		if table.Key != "plugins" {
			l.noteMisplacedKeys(p.required, table, "above the first table", codexKeys...)
		}
	}
	l.noteStrayDenials(p.required, nil, codexWebModes)
}

// meant returns the changes that deny what an entry would have, had it stood in its place under key.
func (p codexPolicy) meant(key string, n *document.Node) []need {
	onlyIs := func(values ...string) bool {
		return n.Is(document.String, document.List) &&
			!slices.ContainsFunc(stringsOf(n), func(s string) bool { return !slices.Contains(values, s) })
	}
	switch {
	case key == wholeFile:
		return meantByMembers(n, append([]string{"web_search", "approval_policy"}, codexKeys...), p.meant)
	case key == denials:
		return codexTools.needsToDeny(n, p.tool)
	case (key == "web_search" || key == codexWebModes) && (onlyIs("disabled") || isMeantOff(n)):
		return p.web().needs
	case (key == "approval_policy" || key == codexApprovals) && onlyIs("untrusted"):
		return p.bypass().needs
	case key == codexHooksLock && isMeantTrue(n):
		return p.hooks().needs
	case key == codexServers && n.Is(document.Object) && len(n.Children()) == 0:
		return p.servers().needs
	}
	return nil
}
