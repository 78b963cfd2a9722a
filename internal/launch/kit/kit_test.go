package kit

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func TestWithoutRemovesOnlyWhatItIsTold(t *testing.T) {
	const daemon = namespace + "dockerd@1"
	types := rapid.SliceOfN(rapid.SampledFrom([]string{daemon, namespace + "sbx@1", "com.example/other@1"}), 1, 2)
	seeded.Check(t, func(r *rapid.T) {
		var items, kept []any
		for _, names := range rapid.SliceOfN(types, 1, 4).Draw(r, "items") {
			item := map[string]any{"type": names[0]}
			if len(names) > 1 {
				item = map[string]any{"group": map[string]any{"capabilities": []any{item, map[string]any{"type": names[1]}}}}
			}
			items = append(items, item)
			if !slices.Contains(names, daemon) {
				kept = append(kept, item)
			}
		}
		marshal := rapid.SampledFrom([]func(any) ([]byte, error){json.Marshal, yaml.Marshal}).Draw(r, "format")
		text := Without(string(must.Get(marshal(map[string]any{"schemaVersion": "3", "capabilities": items}))), []string{daemon})
		var got struct{ Capabilities []any }
		must.Do(yaml.Unmarshal([]byte(text), &got))
		if string(must.Get(json.Marshal(got.Capabilities))) != string(must.Get(json.Marshal(kept))) {
			r.Errorf("got %s", text)
		}
		if c := must.Get(Parse("kit", []byte(text))); c.Kit.Daemon.Value || (len(c.Unknown) > 0) != strings.Contains(text, "other") {
			r.Errorf("%s reads as %+v", text, c)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`{schemaVersion: "3", capabilities: [{group: {capabilities: [{type: com.docker.sandbox/lifecycle@1, config: {files: [1]}}]}}, 2]}`)
	f.Add(`{schemaVersion: "2", volumes: [{}], setup: {install: [{}], startup: [{command: ["${{ kit.args.a }}"]}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("kit", []byte(text))
		if err != nil {
			return
		}
		for _, hook := range c.Hooks {
			if len(hook.Argv) == 0 || hook.User == "" {
				t.Errorf("a hook is %+v", hook)
			}
		}
	})
}
