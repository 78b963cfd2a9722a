package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

var policyPaths = map[string]string{
	"claude": "/etc/claude-code/managed-settings.json", "codex": "/etc/codex/requirements.toml",
	"copilot": "/etc/github-copilot/managed-settings.json", "gemini": "/etc/gemini-cli/settings.json",
	"opencode": "/etc/opencode/opencode.json", "qwen": "/etc/qwen-code/settings.json",
}

func imageWith(t *testing.T, name, policy string) v1.Image {
	return imagetest.Image(t, fmt.Sprintf("-- copy /usr/local/bin/%s /usr/bin/true --\n-- %s --\n%s\n", name, policyPaths[name], policy))
}

func check(t *testing.T, image v1.Image, options lint.Options) (lint.Result, bool) {
	t.Helper()
	report, err := lint.Check(t.Context(), lint.Target{Image: image}, rules.All(), options)
	if err != nil {
		t.Fatal(err)
	}
	return report.Targets[0], report.Passed()
}

// harden returns the result of a fix, and all that its policy files hold. That is empty if it wrote no image.
func harden(t *testing.T, image v1.Image, options lint.Options) (lint.Result, string) {
	t.Helper()
	result, err := rewrite.Harden(t.Context(), lint.Target{Image: image}, rules.All(), rewrite.Options{Options: options})
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	after := result.After.Targets[0]
	if result.Image == nil {
		return after, ""
	}
	var text strings.Builder
	tree := imagetest.TreeOf(t, result.Image)
	for _, name := range after.CodingAgents[0].PolicyFiles {
		content, err := tree.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		text.Write(content)
	}
	return after, text.String()
}

func TestWhatTheAccountCanLift(t *testing.T) {
	for _, test := range []struct {
		agent, policy string
		answer        lint.Answer
		// written is what a plain fix adds. It is empty if nothing closes the route.
		written string
	}{
		{"claude", `{"permissions": {"deny": ["WebSearch"]}}`, lint.Yes, "forceRemoteSettingsRefresh"},
		{"claude", `{"permissions": {"deny": ["Read(./.env)"]}}`, lint.Yes, "forceRemoteSettingsRefresh"},
		{"claude", `{"allowManagedHooksOnly": true}`, lint.Yes, "forceRemoteSettingsRefresh"},
		{"claude", `{"forceLoginMethod": "console"}`, lint.Unknown, ""},
		{"claude", `{"model": "opus", "permissions": {"allow": ["Bash"], "deny": []}}`, lint.No, ""},
		{"claude", `{"allowedMcpServers": [], "allowManagedMcpServersOnly": true}`, lint.No, ""},
		{"claude", `{"allowedMcpServers": []}`, lint.Yes, "allowManagedMcpServersOnly"},
		{"claude", `{"allowedMcpServers": [], "allowManagedMcpServersOnly": false}`, lint.No, ""},
		{"codex", `allowed_web_search_modes = []`, lint.Unknown, ""},
		{"codex", "# nothing yet", lint.No, ""},
		{"codex", "-- /etc/codex/config.toml --\nweb_search = 'disabled'", lint.Yes, "allowed_web_search_modes"},
		{"copilot", `{"allowedMcpServers": []}`, lint.Yes, "forceRemoteSettingsRefresh"},
		{"copilot", `{"permissions": {"disableBypassPermissionsMode": "disable"}}`, lint.No, ""},
		{"gemini", `{"tools": {"exclude": ["WebFetchTool"]}}`, lint.Yes, `toolName = "web_fetch"`},
		{"gemini", `{"tools": {"exclude": ["run_shell_command(curl)"]}}`, lint.Yes, `commandPrefix = "curl"`},
		{"gemini", `{"tools": {"core": ["glob"]}}`, lint.Yes, `toolName = "google_web_search"`},
		{"gemini", `{"mcp": {"excluded": ["notes"]}}`, lint.Yes, `mcpName = "notes"`},
		{"gemini", `{"security": {"disableYoloMode": true}}`, lint.Yes, `modes = ["yolo"]`},
		{"gemini", `{"hooksConfig": {"enabled": false}}`, lint.Yes, ""},
		{"gemini", `{"mcp": {"allowed": ["notes"]}}`, lint.Unknown, ""},
		{"gemini", `{"ui": {"theme": "dark"}}`, lint.No, ""},
		{"opencode", `{"permission": {"webfetch": "deny"}}`, lint.Yes, ""},
		{"opencode", `{"permission": {"*": "deny", "webfetch": "allow", "websearch": "ask"}}`, lint.Unknown, ""},
		{"qwen", `{"permissions": {"deny": ["WebFetch"]}}`, lint.Yes, ""},
	} {
		t.Run(test.agent+" "+test.policy, func(t *testing.T) {
			t.Parallel()
			image := imageWith(t, test.agent, test.policy)
			before, passed := check(t, image, lint.Options{})
			if before.Verdict.CanChangePolicy != test.answer || passed == (test.answer == lint.Yes) {
				t.Fatalf("passed is %v with %+v and %+v", passed, before.Verdict, before.Findings)
			}
			if passed {
				return
			}
			after, text := harden(t, image, lint.Options{})
			if !strings.Contains(text, test.written) || (text == "") != (test.written == "") {
				t.Errorf("fix writes %q, and leaves %+v", text, after.Findings)
			}
			if text != "" && after.Verdict.CanChangePolicy == lint.Yes {
				t.Errorf("after fix: %+v", after.Verdict)
			}
		})
	}
}

func TestAnIgnoreDeclinesThePrice(t *testing.T) {
	_, text := harden(t, imageWith(t, "claude", "{}"), lint.Options{Deny: []string{"web"}, Ignore: func(f lint.Finding) *lint.Ignored {
		if f.Rule == "policy-ineffective" {
			return &lint.Ignored{Reason: "it must start offline"}
		}
		return nil
	}})
	if !strings.Contains(text, "WebSearch") || !strings.Contains(text, "Artifact") || strings.Contains(text, "forceRemote") {
		t.Errorf("fix writes %s", text)
	}
}

func TestFixWritesWhatWasMeant(t *testing.T) {
	for _, test := range []struct{ agent, policy, written string }{
		{"claude", `{"permissions": {"deny": ["Websearch"]}}`, `["WebSearch"]`},
		{"claude", `{"permissions": {"deny": ["WebSerach"]}}`, `["WebSearch"]`},
		{"claude", `{"permissions": {"deny": ["web_fetch(domain:a.example)"]}}`, `["WebFetch(domain:a.example)"]`},
		{"claude", `{"permissions": {"deny": ["bash(echo a, b)"]}}`, `["Bash(echo a, b)"]`},
		{"claude", `{"permissions": {"deny": ["WebSearch, Read(./a b), webfetch"]}}`, `["WebSearch", "Read(./a b)", "WebFetch"]`},
		{"claude", `{"permissions": {"deny": ["WebSearch WebFetch"]}}`, `["WebSearch", "WebFetch"]`},
		{"claude", `{"permissions": {"deny": "WebSearch"}}`, `["WebSearch"]`},
		{"claude", `{"deny": ["WebSearch"]}`, `"permissions"`},
		{"claude", `{"permission": {"Deny": ["WebSearch"]}}`, `"permissions"`},
		{"claude", `{"allowManagedHooksOnly": "true"}`, `"allowManagedHooksOnly": true`},
		{"claude", "{}\n-- /etc/claude-code/managed_settings.json --\n" + `{"permissions": {"deny": ["Bash"]}}`, `"Bash"`},
		{"claude", `{"permissions": {"deny": ["web*", "grep"]}}`, `["WebSearch", "WebFetch", "Grep"]`},
		{"claude", `{"permissions": {"deny": ["WebSearchTool|WebFetch:*"]}}`, `["WebSearch", "WebFetch"]`},
		{"claude", `{"permissions": {"deny": ["Bash(curl *"]}}`, `["Bash(curl *)"]`},
		{"claude", `{"permissions": {"deny": ["WebFetch(domain:*)"]}}`, `["WebFetch(domain:*)", "WebFetch"]`},
		{"claude", `{"permissions": {"deny": {"WebSearch": true, "Bash": false}}}`, `["WebSearch"]`},
		{"claude", `{"permissions": {"WebSearch": "deny"}}`, `["WebSearch"]`},
		{"claude", `{"permissions": {"disableBypassPermissionsMode": "disabled"}}`, `: "disable"`},
		{"claude", `{"disallowedTools": ["Bash(curl:*)"]}`, `"permissions"`},
		{"claude", "{}\n-- /etc/claude/managed-settings.json --\n" + `{"permissions": {"deny": ["Bash"]}}`, `"Bash"`},
		{"codex", "[tools]\nweb_search = false", "allowed_web_search_modes"},
		{"codex", `web_search = false`, "allowed_web_search_modes"},
		{"copilot", `{"deniedTools": ["WebFetch"]}`, `"matcher": "web_fetch"`},
		{"gemini", `{"excludeTools": ["web_fetch"]}`, `toolName = "web_fetch"`},
		{"gemini", `{"tools": {"exclude": "web_fetch, write_files"}}`, `toolName = "write_file"`},
		{"gemini", `{"disableYoloMode": true}`, `modes = ["yolo"]`},
		{"gemini", "{}\n-- /etc/gemini-cli/policy/a.toml --\n[[rule]]\ntoolName = 'web_*'\ndecision = 'deny'", `toolName = "web_fetch"`},
		{"codex", `web_search = "disabled"`, "allowed_web_search_modes"},
		{"codex", "[features]\nallow_managed_hooks_only = true", "allow_managed_hooks_only = true\n[features]"},
		{"copilot", `{"permissions": {"deny": ["web_fetch"]}}`, `"matcher": "web_fetch"`},
		{"copilot", `{"disableBypassPermissionsMode": "disable"}`, `"permissions"`},
		{"gemini", `{"tools": {"exclude": ["web_search"]}}`, `toolName = "google_web_search"`},
		{"gemini", "{}\n-- /etc/gemini-cli/web.toml --\n[[rule]]\ntoolName = 'web_fetch'\ndecision = 'deny'", `toolName = "web_fetch"`},
	} {
		t.Run(test.agent+" "+test.policy, func(t *testing.T) {
			t.Parallel()
			if after, text := harden(t, imageWith(t, test.agent, test.policy), lint.Options{}); !strings.Contains(text, test.written) {
				t.Errorf("fix writes %q, and leaves %+v", text, after.Findings)
			}
		})
	}
}

func TestASlipThatCostsNothingPasses(t *testing.T) {
	const refresh = `"forceRemoteSettingsRefresh": true}`
	for _, policy := range []string{
		`{"permissions": {"deny": ["Websearch", "Web*"]}, ` + refresh,
		`{"allowManagedHookOnly": false, ` + refresh,
		`{"permissions": {"deny": ["Bash(a, b)", "mcp__notes__read", "Read(./a b)"]}, ` + refresh,
		`{"permissions": {"deny": ["WebFetch(domain:a.example)", "Read(**)", "Task", "LS", "MultiEdit", "Cron*", "mcp__*"]}, ` + refresh,
		`{"exclude": ["node_modules"], "enabledPlugins": {"web-search": false}, "permissions": {"ask": ["WebFetch"]}, ` + refresh,
		"{}\n-- /etc/claude-code/managed-settings.d.old/a.json --\n" + `{"permissions": {"deny": ["Bash"]}}`,
		"{}\n-- /etc/claude-code/strict.json --\n" + `{"permissions": {"deny": ["Bash"]}}`,
	} {
		if result, passed := check(t, imageWith(t, "claude", policy), lint.Options{}); !passed {
			t.Errorf("%s gives %+v", policy, result.Findings)
		}
	}
}

func TestEachToolHasItsOwnFinding(t *testing.T) {
	image := imageWith(t, "claude", `{"permissions": {"deny": ["WebSearch"]}, "forceRemoteSettingsRefresh": true}`)
	result, _ := check(t, image, lint.Options{Deny: []string{"web", "WebFetch"}})
	if web := result.CodingAgents[0].Tools[0]; web.State != lint.ToolPartly || !slices.Equal(web.Left, []string{"WebFetch", "Monitor"}) {
		t.Errorf("web is %+v", web)
	}
	if len(result.Findings) != 2 {
		t.Fatalf("the findings are %+v", result.Findings)
	}
	// The second is what a release gave the one finding for web.
	for fingerprint, want := range map[string]bool{result.Findings[0].Fingerprint: false, "eb07096fba3fa21894e62a02dbd9ede0": true} {
		_, passed := check(t, image, lint.Options{Deny: []string{"web"}, Ignore: func(f lint.Finding) *lint.Ignored {
			if f.Fingerprint == fingerprint {
				return &lint.Ignored{Reason: "accepted"}
			}
			return nil
		}})
		if passed != want {
			t.Errorf("with %s ignored, passed is %v", fingerprint, passed)
		}
	}
	if result, passed := check(t, image, lint.Options{Deny: []string{"websearch"}}); passed || !strings.Contains(result.Findings[0].Advice, "WebSearch") {
		t.Errorf("another agent's tool gives %+v", result.Findings)
	}
}
