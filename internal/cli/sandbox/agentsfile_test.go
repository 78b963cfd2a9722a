package sandbox

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func TestTheDocsHaveEachSetAndAnExampleThatReads(t *testing.T) {
	page := must.Get(os.ReadFile("../../../docs/sandbox.md"))
	for name, hosts := range hostSets() {
		if row := "| `" + name + "` | " + strings.Join(hosts, ", ") + " |"; !strings.Contains(string(page), row) {
			t.Errorf("the page lacks the row %s", row)
		}
	}
	entries, err := ParseAgents("dir/agents.yaml", regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1])
	if err != nil || len(entries) != 2 || !entries[0].KeepHome || entries[1].KeepHome || len(entries[1].Deny) != 1 {
		t.Errorf("the example reads as %+v, %v", entries, err)
	}
}

func TestAgentsReadBack(t *testing.T) {
	seeded.Check(t, func(r *rapid.T) {
		image := rapid.StringMatching(`[!-~]{1,9}`).Draw(r, "image")
		hosts := rapid.SliceOf(rapid.SampledFrom(append(HostSets(), "*.a.test", "no", "b:1"))).Draw(r, "hosts")
		text := string(must.Get(yaml.Marshal(map[string]any{"a": map[string]any{"image": image, "allow-host": hosts}})))
		if rapid.Bool().Draw(r, "from Windows") {
			text = "\ufeff" + strings.ReplaceAll("# comment\n"+text, "\n", "\r\n")
		}
		entries, err := ParseAgents("f", []byte(text))
		if err != nil || entries[0].Image != image || !slices.Equal(entries[0].AllowHosts, hosts) {
			r.Fatalf("got %+v, %v from:\n%s", entries, err, text)
		}
	})
}

var badAgents = map[string]string{
	"":                                      "not one mapping",
	"a: {image: i}\n---\nb: {image: i}":     "not one mapping",
	"a:\n  allow-host: [@npm]":              "needs quotes",
	"../a: {image: i}":                      "no name for an agent",
	"a: {image: i}\na: {image: j}":          "f:2",
	"a: i":                                  "has no settings",
	"a: {env: [A]}":                         "names no image",
	"a:\n  image: i\n  allow-hosts: [a]":    `f:3: unknown key "allow-hosts"did you mean "allow-host"?`,
	"a: {image: [i]}":                       "plain text",
	"a: {image: i, keep-home: maybe}":       "true or false",
	"a: {image: i, deny: [wbe]}":            `did you mean "web"`,
	"a: {image: i, allow-host: ['@nmp']}":   "no set",
	"a: {image: i, writable: [relative/x]}": "not an absolute path",
}

func TestBadAgentsAreNamed(t *testing.T) {
	for text, want := range badAgents {
		if _, err := ParseAgents("f", []byte(text)); err == nil || !strings.Contains(err.Error()+fault.Hint(err), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzParseAgents(f *testing.F) {
	f.Add([]byte("a: &x {image: i, deny: web}\nb: {<<: *x, keep-home: true}"))
	for text := range badAgents {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		entries, _ := ParseAgents("f", content)
		for _, e := range entries {
			if e.Image == "" || !agentName.MatchString(e.Name) || e.validate() != nil {
				t.Errorf("%+v was accepted", e)
			}
		}
	})
}
