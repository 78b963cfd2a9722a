package agent_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestInstalls(t *testing.T) {
	const nvm = "/home/agent/.nvm/versions/node/v22.1.0"
	for _, test := range []struct{ name, image, want string }{
		{"none", "", ""},
		{"by name on the PATH", "-- /opt/x/qwen 0755 --\n-- config --\n" + `{"Env": ["PATH=/opt/x"]}`, "qwen /opt/x/qwen "},
		{"once through usr-merge", "-- /usr/bin/codex 0755 --", "codex /usr/bin/codex "},
		{"not executable", "-- /usr/bin/codex --", ""},
		{"out of reach", "-- /root/claude 0755 --\n-- symlink /usr/bin/claude /root/claude --", ""},
		{"its own directory in the home", "-- /home/agent/.opencode/bin/opencode 0755 --", "opencode /home/agent/.opencode/bin/opencode "},
		{
			"native", "-- /home/agent/.local/share/claude/versions/2.1.9 0755 --\n-- symlink /home/agent/.local/bin/claude ../share/claude/versions/2.1.9 --",
			"claude /home/agent/.local/bin/claude 2.1.9",
		},
		{
			"npm off the PATH", "-- " + nvm + "/lib/node_modules/@google/gemini-cli/package.json --\n" + `{"version": "0.72.0"}` + "\n" +
				"-- " + nvm + "/lib/node_modules/@google/gemini-cli/g.js 0755 --\n-- symlink " + nvm + "/bin/gemini ../lib/node_modules/@google/gemini-cli/g.js --",
			"gemini " + nvm + "/bin/gemini 0.72.0",
		},
		{"a package without its link", "-- /opt/lib/node_modules/@github/copilot/package.json --\nbroken", "copilot /opt/lib/node_modules/@github/copilot "},
		{
			"pnpm", "-- /opt/global/5/node_modules/.pnpm/opencode-ai@1.2.3/node_modules/opencode-ai/package.json --\n" +
				"-- symlink /opt/global/5/node_modules/opencode-ai .pnpm/opencode-ai@1.2.3/node_modules/opencode-ai --",
			"opencode /opt/global/5/node_modules/opencode-ai 1.2.3",
		},
		{"a project's dependency", "-- /app/node_modules/@openai/codex/package.json --\n{}", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			_, policies := load(t, test.image)
			for _, p := range policies {
				for _, install := range p.Installs {
					got = append(got, fmt.Sprint(p.Name, " ", install.Program, " ", install.Version))
				}
			}
			if strings.Join(got, "; ") != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
