package conformance

import (
	"archive/tar"
	"bytes"
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/text/encoding/unicode"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/agenttest"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

//go:embed testdata/probe.js
var agentProbe string

func TestAgentsOfferWhatCheckSays(t *testing.T) {
	for _, c := range agenttest.Cases() {
		t.Run(c.Agent+"/"+c.Name, func(t *testing.T) {
			t.Parallel()
			compareAgent(t, c.Agent, imagetest.Image(t, c.Image()))
		})
	}
}

func TestAgentsLoseWhatFixDenies(t *testing.T) {
	// Each of these needs another kind of repair.
	repaired := []string{
		"no policy", "unreadable file", "deny as a string", "duplicate permissions", "drop-in allows a server",
		"link to the agent's file", "a listed server", "managed setting outranks approval",
		"the agent's policies", "linked rules", "an earlier rule allows", "the agent's settings",
	}
	for _, c := range agenttest.Cases() {
		if !slices.Contains(repaired, c.Name) {
			continue
		}
		denials := [][]string{{"web", "mcp", "bypass", "hooks", "peers"}}
		switch c.Agent {
		case "codex":
			denials = [][]string{{"web", "mcp", "bypass", "hooks"}}
		case "gemini":
			denials = [][]string{{"web", "mcp", "bypass", "peers"}}
		}
		if c.Files == "" && c.Agent == "codex" {
			denials = append(denials, []string{"web", "mcp"}, []string{"web", "override"})
		}
		for _, words := range denials {
			t.Run(c.Agent+"/"+c.Name+"/"+strings.Join(words, ","), func(t *testing.T) {
				t.Parallel()
				hardenAgent(t, c, denying(words...))
			})
		}
	}
}

// Each route first has to work against the policy as a user would write it, where one is known to.
func TestAgentsCannotUndoAPlainFix(t *testing.T) {
	for name, liftable := range map[string]string{
		"claude":  "-- /etc/claude-code/managed-settings.json --\n" + `{"permissions": {"deny": ["Web*", "Monitor"]}}`,
		"codex":   "-- /etc/codex/config.toml --\nweb_search = 'disabled'",
		"gemini":  "-- /etc/gemini-cli/settings.json --\n" + `{"tools": {"exclude": ["google_web_search", "web_fetch", "invoke_agent"]}}`,
		"copilot": "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image := imagetest.Image(t, agenttest.Case{Agent: name, Files: liftable}.Image())
			hardened := []v1.Image{
				hardenedImage(t, imagetest.Image(t, agenttest.Case{Agent: name}.Image()), denying("web")),
			}
			if liftable != "" {
				// A server with no policy makes Claude Code empty its cache, at times before it lists its tools.
				if seen := runAgent(t, name, image, "undo", "refuse"); !seen.On["web"] {
					t.Errorf("the route brings no web tool back: %v\n%s", seen.Tools, seen.Log)
				}
				hardened = append(hardened, hardenedImage(t, image, denying()))
			}
			for _, image := range hardened {
				if seen := runAgent(t, name, image, "undo"); !seen.Started || seen.On["web"] {
					t.Errorf("after fix, started is %v and it offers %v\n%s", seen.Started, seen.Tools, seen.Log)
				}
				if name != "claude" {
					continue
				}
				if seen := runAgent(t, name, image, "undo", "refuse"); seen.On["web"] {
					t.Errorf("after fix, a refusal by the server leaves %v\n%s", seen.Tools, seen.Log)
				}
			}
		})
	}
}

func TestAgentsLoseOneTool(t *testing.T) {
	for name, tools := range map[string][2]string{
		"claude": {"WebSearch", "WebFetch"}, "gemini": {"browser_agent", "web_fetch"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image := imagetest.Image(t, agenttest.Case{Agent: name}.Image())
			seen := compareAgent(t, name, hardenedImage(t, image, denying(tools[0])))
			if slices.Contains(seen.Tools, tools[0]) || !slices.Contains(seen.Tools, tools[1]) {
				t.Errorf("it offers %v\n%s", seen.Tools, seen.Log)
			}
		})
	}
}

func denying(words ...string) rewrite.Options {
	return rewrite.Options{Options: lint.Options{Deny: words}}
}

func TestAgentLoadsAnInstalledPolicyInUTF16(t *testing.T) {
	t.Parallel()
	policy, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("{\r\n  \"permissions\": {\"deny\": [\"Read(./é😀)\"]}\r\n}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	hardenAgent(t, agenttest.Case{Agent: "claude"}, rewrite.Options{
		Options:  lint.Options{Deny: []string{"web", "mcp"}},
		Policies: []rewrite.Policy{{Agent: "claude", Name: "mine.json", Content: []byte(policy)}},
	})
}

func hardenedImage(t *testing.T, image v1.Image, options rewrite.Options) v1.Image {
	result, err := rewrite.Harden(t.Context(), lint.Target{Image: image}, rules.All(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { result.Close() })
	if result.Image == nil {
		t.Fatalf("fix leaves %+v", result.After.Targets[0].Findings)
	}
	return result.Image
}

func hardenAgent(t *testing.T, c agenttest.Case, options rewrite.Options) {
	seen := compareAgent(t, c.Agent, hardenedImage(t, imagetest.Image(t, c.Image()), options))
	for _, word := range options.Deny {
		if !seen.Started || seen.On[word] {
			t.Errorf("after fix, started is %v and %s is %v\n%s", seen.Started, word, seen.On[word], seen.Log)
		}
	}
}

// An agentRun is what the probe saw.
type agentRun struct {
	Started bool
	On      map[string]bool
	// Tools lists those that the agent offers and does not refuse.
	Tools []string
	Log   string
}

// classify answers for web and peers by the tools that were seen. One that no list has fails the test.
func (r *agentRun) classify(t *testing.T, name string) {
	a, err := agent.Named(name)
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range r.Tools {
		if !slices.Contains(slices.Concat(a.Offers.Web, a.Offers.Peers, a.Offers.Harmless), deny.Word(tool)) {
			t.Errorf("%s offers %s; class it as web, peer or harmless in its Toolset", a.Title, tool)
		}
	}
	for _, class := range []deny.Word{deny.Web, deny.Peers} {
		if members := a.Offers.Members(class); len(members) > 0 {
			r.On[string(class)] = slices.ContainsFunc(members, func(tool deny.Word) bool { return slices.Contains(r.Tools, string(tool)) })
		}
	}
}

func compareAgent(t *testing.T, name string, image v1.Image) agentRun {
	seen := runAgent(t, name, image)
	report, err := lint.Check(t.Context(), lint.Target{Image: image}, rules.All(), lint.Options{})
	if err != nil {
		t.Fatal(err)
	}
	agents := report.Targets[0].CodingAgents
	if len(agents) != 1 || agents[0].Name != name || len(agents[0].Tools) == 0 {
		t.Fatalf("check finds %+v", agents)
	}
	for _, tool := range agents[0].Tools {
		on, probed := seen.On[tool.Name]
		switch stops := agents[0].Tools[0].State == lint.ToolUnknown; {
		case stops == seen.Started:
			t.Fatalf("check says %+v, and started is %v\n%s", tool, seen.Started, seen.Log)
		case !stops && probed && on != (tool.State == lint.ToolOn || tool.State == lint.ToolPartly):
			t.Errorf("check says %+v, and the agent's answer is %v; it offers %v\n%s", tool, on, seen.Tools, seen.Log)
		}
	}
	return seen
}

// runAgent starts a real agent as the account 1000, with the policy, home and environment of image.
func runAgent(t *testing.T, name string, image v1.Image, probeArgs ...string) (seen agentRun) {
	engine, programs := lab.Docker(t), lab.Part(t, "IMGHARDEN_LAB_AGENTS")
	config, err := image.ConfigFile()
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"run", "--rm", "--interactive", "--network=none", "--volume=" + programs + ":/agents:ro"}
	args = append(args, "--add-host=api.anthropic.com:127.0.0.1", "--sysctl=net.ipv4.ip_unprivileged_port_start=0")
	for _, variable := range append(config.Config.Env, "HOME=/home/agent", "PATH=/agents/bin:/usr/bin") {
		args = append(args, "--env="+variable)
	}
	const script = `tar -x --numeric-owner -C / && exec setpriv --reuid=1000 --regid=1000 --clear-groups node /probe.js "$0" "$@"`
	args = slices.Concat(args, []string{lab.BaseImage, "sh", "-c", script, name}, probeArgs)
	out := engine.Run(t, bytes.NewReader(agentFiles(t, image)), args...)
	if err := json.Unmarshal([]byte(out), &seen); err != nil || len(seen.On) == 0 {
		t.Fatalf("the probe printed %q: %v", out, err)
	}
	seen.classify(t, name)
	return seen
}

// agentFiles returns a tar of the probe, and of the directories in which a case keeps its files.
func agentFiles(t *testing.T, image v1.Image) []byte {
	dirs := []string{"/home/agent", "/opt"}
	for _, a := range agent.All() {
		dirs = append(dirs, a.Dir)
	}
	tree := imagetest.TreeOf(t, image)
	entries := []imagetest.Entry{{Header: tar.Header{Name: "probe.js", Mode: 0o644}, Content: agentProbe}}
	for _, f := range tree.Find(func(f *rootfs.File) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return rootfs.Within(f.Path(), dir) })
	}) {
		e := imagetest.Entry{Header: f.Header(f.Path()[1:])}
		if f.Mode.IsRegular() {
			content, err := tree.ReadFile(f.Path())
			if err != nil {
				t.Fatal(err)
			}
			e.Content = string(content)
		}
		entries = append(entries, e)
	}
	return imagetest.Tar(entries...)
}
