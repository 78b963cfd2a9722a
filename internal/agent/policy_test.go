package agent_test

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/agenttest"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

var ordinary = rootfs.Credentials{UID: 1000, GIDs: []int{1000}}

// load returns the tree and the policies of an image, for the account 1000.
func load(t *testing.T, text string) (*rootfs.Tree, []*agent.Policy) {
	t.Helper()
	image := imagetest.Image(t, text)
	config, err := image.ConfigFile()
	if err != nil {
		t.Fatal(err)
	}
	env := map[string]string{}
	for _, variable := range config.Config.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	tree := imagetest.TreeOf(t, image)
	policies, err := agent.Load(tree, agent.Account{Credentials: ordinary, Home: "/home/agent", Getenv: func(name string) string { return env[name] }})
	if err != nil {
		t.Fatal(err)
	}
	return tree, policies
}

func loadOne(t *testing.T, text string) *agent.Policy {
	t.Helper()
	_, policies := load(t, text)
	if len(policies) != 1 {
		t.Fatalf("got %d policies, want one", len(policies))
	}
	return policies[0]
}

func deniedWords(p *agent.Policy) string {
	var words []string
	for _, word := range agent.Words() {
		switch status := p.Tools[word]; {
		case status.Unenforceable:
		case status.State == agent.Unknown:
			return agenttest.Stops
		case status.State != agent.On && status.State != agent.Partly && word != deny.Override:
			words = append(words, string(word))
		}
	}
	return strings.Join(words, " ")
}

func problemPlaces(p *agent.Policy) string {
	var places []string
	for _, problem := range p.Problems {
		place := path.Join(".", strings.TrimPrefix(problem.Path, p.Dir))
		if problem.Line > 0 {
			place += fmt.Sprint(":", problem.Line)
		}
		if problem.Minor {
			place = "~" + place
		} else if problem.Slip {
			place = "!" + place
		}
		places = append(places, place)
	}
	slices.Sort(places)
	return strings.Join(places, " ")
}

func TestCases(t *testing.T) {
	for _, c := range agenttest.Cases() {
		t.Run(c.Agent+"/"+c.Name, func(t *testing.T) {
			p := loadOne(t, c.Image())
			if got := deniedWords(p); got != c.Denied {
				t.Errorf("denied %q, want %q: %+v", got, c.Denied, p.Tools)
			}
			if got := problemPlaces(p); got != c.Problems {
				t.Errorf("problems at %q, want %q: %+v", got, c.Problems, p.Problems)
			}
		})
	}
}

// From any state, fix either denies every word, or stops at a problem that has no repair.
func TestRepairsConverge(t *testing.T) {
	for _, c := range agenttest.Cases() {
		t.Run(c.Agent+"/"+c.Name, func(t *testing.T) {
			t.Parallel()
			target := lint.Target{Image: imagetest.Image(t, c.Image())}
			result, err := rewrite.Harden(t.Context(), target, rules.All(), rewrite.Options{Options: lint.Options{Deny: []string{"all"}}})
			if err != nil {
				t.Fatal(err)
			}
			defer result.Close()
			hopeless := slices.ContainsFunc(loadOne(t, c.Image()).Problems, func(p agent.Problem) bool {
				return !p.Minor && p.Edits == nil && !strings.HasSuffix(p.Message, "it is empty")
			})
			hopeless = hopeless || strings.Contains(c.Files, "hooksConfig") // Nothing makes that denial hold.
			after := result.After.Targets[0]
			if (result.Image == nil) != hopeless {
				t.Fatalf("hopeless is %v, and fix leaves %+v", hopeless, after.Findings)
			}
			for _, tool := range after.CodingAgents[0].Tools {
				unenforceable := tool.Name == "override" || c.Agent == "codex" && tool.Name == "peers" ||
					c.Agent == "gemini" && tool.Name == "hooks"
				if !hopeless && !unenforceable && tool.State != lint.ToolOff && tool.State != lint.ToolDisplaceable {
					t.Errorf("after fix: %+v", tool)
				}
			}
		})
	}
}

func TestDisplacement(t *testing.T) {
	const (
		denials = `"permissions": {"deny": ["Web*", "Monitor"]}, "allowedMcpServers": [], "allowManagedMcpServersOnly": true`
		policy  = "-- /etc/claude-code/managed-settings.json --\n{" + denials + "}\n"
		firm    = "-- /etc/claude-code/managed-settings.json --\n{" + denials + `, "forceRemoteSettingsRefresh": true}` + "\n"
		cache   = "-- /home/agent/.claude/remote-settings.json --\n"
		other   = `{"permissions": {"deny": ["Read(./.env)"]}}` + "\n"
	)
	for _, test := range []struct {
		name, image string
		web, mcp    agent.State
		problems    int
	}{
		{"no cache", policy, agent.Displaceable, agent.Off, 0},
		{"empty cache", policy + cache + "{}\n", agent.Displaceable, agent.Off, 0},
		{"cache", policy + cache + other, agent.On, agent.Off, 1},
		{"cache that repeats the denials", policy + cache + "{" + denials + "}\n", agent.Displaceable, agent.Off, 1},
		{"cache and another endpoint", policy + cache + other + "-- config --\n" + `{"Env": ["ANTHROPIC_BASE_URL=http://gateway"]}`, agent.Displaceable, agent.Off, 1},
		{"moved cache", policy + "-- /opt/c/remote-settings.json --\n" + other + "-- config --\n" + `{"Env": ["CLAUDE_CONFIG_DIR=/opt/c"]}`, agent.On, agent.Off, 1},
		{"variable without effect", policy + "-- config --\n" + `{"Env": ["CLAUDE_CODE_MANAGED_SETTINGS_PATH=/opt"]}`, agent.Displaceable, agent.Off, 0},
		{"refresh forced", firm + cache + other, agent.Off, agent.Off, 0},
		{"helper", "-- /etc/claude-code/managed-settings.json --\n{" + denials + `, "policyHelper": {"path": "/opt/h"}}`, agent.Unknown, agent.Unknown, 0},
		{"managed server", policy + "-- /etc/claude-code/managed-mcp.json --\n" + `{"mcpServers": {"a": {}}}`, agent.Displaceable, agent.On, 0},
		{"connectors beside an exclusive list", "-- /etc/claude-code/managed-settings.json --\n" + `{"allowAllClaudeAiMcps": true}` +
			"\n-- /etc/claude-code/managed-mcp.json --\n" + `{"mcpServers": {}}`, agent.On, agent.On, 0},
		{"Codex with any login", "-- /etc/codex/requirements.toml --\nallowed_web_search_modes = []", agent.Displaceable, agent.On, 0},
		{"Codex with a key", "-- /etc/codex/requirements.toml --\nallowed_web_search_modes = []\nallowed_login_methods = ['api']", agent.Off, agent.On, 0},
		{"Gemini's settings", "-- /etc/gemini-cli/settings.json --\n" + `{"tools": {"exclude": ["google_web_search", "web_fetch", "invoke_agent"]}}`, agent.Displaceable, agent.On, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := loadOne(t, test.image)
			if p.Tools[deny.Web].State != test.web || p.Tools[deny.MCP].State != test.mcp || len(p.Problems) != test.problems {
				t.Errorf("got %+v and %+v", p.Tools, p.Problems)
			}
		})
	}
}

func TestOldClaudeReadsNoDropIns(t *testing.T) {
	for version, want := range map[string]string{"2.1.82": "", "1.9.100": "", "2.1.83": "peers", "2.10.0": "peers"} {
		p := loadOne(t, "-- /home/agent/.local/share/claude/versions/"+version+" 0755 --\n"+
			"-- symlink /home/agent/.local/bin/claude ../share/claude/versions/"+version+" --\n"+
			"-- /etc/claude-code/managed-settings.d/a.json --\n"+`{"permissions": {"deny": ["SendMessage", "ListAgents"]}}`)
		if got := deniedWords(p); got != want {
			t.Errorf("version %s is denied %q, want %q", version, got, want)
		}
	}
}

func TestADenialHoldsOnlyFromItsVersion(t *testing.T) {
	const policy = `{"permissions": {"deny": ["Web*", "Monitor"], "disableBypassPermissionsMode": "disable"},
		"allowedMcpServers": [], "allowManagedMcpServersOnly": true, "forceRemoteSettingsRefresh": true}`
	for version, want := range map[string]string{
		"1.0.0":   "unknown unknown unknown on",
		"2.1.168": "displaceable unknown unknown on",
		"2.1.190": "displaceable off unknown on",
		"2.1.191": "off off unknown off",
		"2.1.223": "off off off off",
	} {
		p := loadOne(t, "-- /home/agent/.local/share/claude/versions/"+version+" 0755 --\n"+
			"-- symlink /home/agent/.local/bin/claude ../share/claude/versions/"+version+" --\n"+
			"-- /etc/claude-code/managed-settings.json --\n"+policy)
		got := fmt.Sprintln(p.Tools[deny.Web].State, p.Tools[deny.MCP].State, p.Tools[deny.Bypass].State, p.Tools[deny.Override].State)
		if got != want+"\n" {
			t.Errorf("version %s: got %s, want %s", version, got, want)
		}
	}
}

func TestWhatClaudesPolicyRunsIsProtected(t *testing.T) {
	const local = `"extraKnownMarketplaces": {"m": {"source": {"source": "directory", "path": "/opt/m"}}}`
	for settings, want := range map[string]string{
		`"sandbox": {"bwrapPath": "/opt/a", "socatPath": "/opt/b", "ripgrep": {"command": "/opt/c"}}`: "/opt/a /opt/b /opt/c",
		`"managedMcpServers": {"a": {"command": "node", "args": ["/opt/a.js"]}}`:                      "/opt/a.js",
		`"apiKeyHelper": "sh /opt/a", "statusLine": {"command": "/opt/b"}`:                            "/opt/a /opt/b",
		`"enabledPlugins": {"p@m": true}`:                                                             "/home/agent/.claude/plugins",
		`"enabledPlugins": {"p@m": true}, ` + local:                                                   "/opt/m /opt/m/hook",
		`"enabledPlugins": {"p@m": false}, ` + local:                                                  "",
	} {
		p := loadOne(t, "-- /opt/m/hook --\n-- /etc/claude-code/managed-settings.json --\n{"+settings+"}")
		got := slices.DeleteFunc(p.Protected, func(name string) bool { return !strings.HasPrefix(name, "/opt") && !strings.HasPrefix(name, "/home") })
		if strings.Join(got, " ") != want {
			t.Errorf("%s protects %q, want %q", settings, got, want)
		}
	}
}

func TestHookPrograms(t *testing.T) {
	for command, want := range map[string]string{
		`/opt/a --log /var/log/a >>/tmp/out`:            "/opt/a",
		`A=1 /usr/bin/env B=2 python3 -u /opt/a /tmp/x`: "/opt/a /usr/bin/env",
		`jq . | '/opt/a b' && timeout 5 /opt/c`:         "/opt/a b /opt/c",
		`bash -ec '. /opt/a; /opt/b'`:                   "/opt/a /opt/b",
		`~/a; "$HOME/b"; ~root/c`:                       "/home/agent/a /home/agent/b /root/c",
		`"$CLAUDE_PROJECT_DIR"/a; ./b; $(/opt/c)/d`:     "/opt/c",
		`/opt/a '`: "",
	} {
		p := loadOne(t, fmt.Sprintf("-- /etc/codex/requirements.toml --\n[[hooks.PreToolUse]]\nhooks = [{command = %q}]\n", command))
		got := slices.DeleteFunc(p.Protected, func(name string) bool { return rootfs.Within(name, p.Dir) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s protects %q, want %q", command, got, want)
		}
	}
}

func TestValuesOfAllFilesCountTogether(t *testing.T) {
	const dropIn = "-- /etc/claude-code/managed-settings.d/%d.json --\n" + `{"a": [1, 2, 3]}` + "\n"
	for files, want := range map[string]bool{fmt.Sprintf(dropIn, 1): false, fmt.Sprintf(dropIn+dropIn, 1, 2): true} {
		tree := imagetest.TreeOf(t, imagetest.Image(t, files))
		tree.Limits = limit.Set{limit.Values: 8}
		_, err := agent.Load(tree, agent.Account{Credentials: ordinary, Getenv: func(string) string { return "" }})
		if _, exceeded := errors.AsType[*limit.Error](err); exceeded != want {
			t.Errorf("%q gives %v", files, err)
		}
	}
}
