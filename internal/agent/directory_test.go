package agent_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/agenttest"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
)

func named(t testing.TB, name string) *agent.Agent {
	t.Helper()
	a, err := agent.Named(name)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func names(dir agent.Dir) string { return strings.Join(slices.Sorted(maps.Keys(dir)), " ") }

func TestNamedSuggests(t *testing.T) {
	if _, err := agent.Named("cluade"); !strings.Contains(fault.Hint(err), `"claude"`) {
		t.Errorf("got %v with the hint %q", err, fault.Hint(err))
	}
}

func TestValidate(t *testing.T) {
	for _, test := range []struct{ agent, content, want string }{
		{"claude", "\ufeff{}\r\n", "managed-settings.json"},
		{"claude", "\xff\xfe{\x00}\x00", "managed-settings.json"},
		{"claude", "{\n\n\"a\": 1,\n}", "mine:4: Claude Code will not start: a comma is not allowed before }"},
		{"claude", "", "mine:1: Claude Code runs without this policy: it is empty"},
		{"codex", "\r\n", "mine is empty"},
		{"codex", "allowed_web_search_modes = []", "requirements.toml"},
		{"codex", "\nallowed_web_search_modes = [\n\"off\"]", "mine:3: Codex will not start: this entry must be one of disabled, cached, indexed, live"},
		{"gemini", "// ours\n{}", "settings.json"},
		{"gemini", "[[rule]]\ntoolName = 'a'\ndecision = 'deny'\npriority = 1", "policies/policy.toml"},
		{"gemini", "\n[[rule]]\ntoolName = 'a'\ndecision = 'deny'", "mine:2: Gemini CLI runs without this policy: this entry must be a table with a priority"},
		{"opencode", `{"a": [",]",],}`, "opencode.json"},
	} {
		dir, err := named(t, test.agent).Validate("mine", []byte(test.content))
		got := names(dir)
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s %q: got %q, want %q", test.agent, test.content, got, test.want)
		}
	}
}

func TestCopy(t *testing.T) {
	tree, policies := load(t, `
-- /opt/a.json --
{"model": "a"}
-- symlink /etc/claude-code/managed-settings.d/a.json /opt/a.json --
-- symlink /etc/claude-code/loop . --
-- /etc/claude-code/managed-settings.json 0600 --
{}
-- /etc/claude-code/guard 0755 --
-- /etc/claude-code/private 0600 --
`)
	dir, err := policies[0].Copy(tree, ordinary)
	if got, want := names(dir), "guard managed-settings.d/a.json managed-settings.json"; err != nil || got != want {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
	if !dir["guard"].Executable || !strings.Contains(string(dir["managed-settings.d/a.json"].Content), "model") {
		t.Errorf("got %+v", dir)
	}
}

func TestEnforce(t *testing.T) {
	gemini := named(t, "gemini")
	dir, notes, err := gemini.Enforce(nil, deny.Set{deny.All})
	if got, want := names(dir), "policies/imgharden.toml settings.json"; err != nil || got != want || len(notes) != 2 {
		t.Fatalf("got %q, %q and %v, want %q and notes on hooks and override", got, notes, err, want)
	}
	if _, _, err := gemini.Enforce(dir, deny.Set{deny.Override}); err == nil {
		t.Error("a named word that cannot be enforced passes")
	}
	broken := agent.Dir{"managed-settings.json": {Content: []byte("{")}}
	if _, _, err := named(t, "claude").Enforce(broken, nil); err == nil {
		t.Error("a policy that does not load passes")
	}
}

// Whatever an agent loads, it still loads once denials are merged in, and they then hold.
func FuzzEnforce(f *testing.F) {
	for _, c := range agenttest.Cases() {
		_, content, _ := strings.Cut(c.Files, "--\n")
		content, _, _ = strings.Cut(content, "-- ")
		f.Add(c.Agent, []byte(content))
	}
	f.Fuzz(func(t *testing.T, name string, content []byte) {
		a, err := agent.Named(name)
		if err != nil {
			return
		}
		dir, err := a.Validate("mine", content)
		if err != nil {
			return
		}
		once, _, err := a.Enforce(dir, deny.Set{deny.All})
		if err != nil {
			if !strings.Contains(err.Error(), "has the wrong type") && !strings.Contains(err.Error(), "policyHelper") {
				t.Fatal(err)
			}
			return
		}
		twice, _, err := a.Enforce(once, deny.Set{deny.All})
		if err != nil || !maps.EqualFunc(once, twice, func(a, b agent.File) bool { return slices.Equal(a.Content, b.Content) }) {
			t.Fatalf("a denial is still lacking: %v\n%v\n%v", err, once, twice)
		}
	})
}
