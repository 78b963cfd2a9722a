package agent

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
)

// claudeCommands are the settings whose value is a command for a shell.
var claudeCommands = []string{"apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "otelHeadersHelper"}

// protectClaudePrograms protects what one file of the policy has Claude Code run.
func protectClaudePrograms(l *loader, f *file) {
	for _, key := range []string{"hooks", "managedMcpServers", "statusLine", "fileSuggestion", "sandbox"} {
		l.protectHooks(f.Get(key))
	}
	for _, key := range claudeCommands {
		if command := f.Get(key); command.Is(document.String) {
			l.protectCommand("sh", "-c", command.Text)
		}
	}
	l.protectNamed(f.Get("sandbox", "bwrapPath"))
	l.protectNamed(f.Get("sandbox", "socatPath"))
	for _, helpers := range []*document.Node{f.Get("policyHelper"), f.Get("policyHelpers")} {
		if helpers.Is(document.Absent, document.Null) {
			continue
		}
		l.doubt = cmp.Or(l.doubt, fmt.Sprintf("the output of the %s at %s replaces the policy", helpers.Key,
			f.place(helpers)))
		for n := range helpers.All() {
			if n.Key == "path" || n == helpers {
				l.protectNamed(n)
			}
		}
	}
}

// protectClaudePlugins protects the plugins that the policy turns on, whose hooks count as managed.
// It reports whether there are any. A variable of the account moves the place where they are kept.
func protectClaudePlugins(l *loader, settings claudeSettings) (forced bool) {
	for _, f := range settings {
		for _, plugin := range f.Get("enabledPlugins").Children() {
			if !plugin.Equals(true) {
				continue
			}
			forced = true
			dir := cmp.Or(l.account.Getenv("CLAUDE_CODE_PLUGIN_CACHE_DIR"), path.Join(claudeConfigDir(l), "plugins"))
			_, marketplace, _ := strings.Cut(plugin.Key, "@")
			for _, other := range slices.Backward(settings) {
				source := other.Get("extraKnownMarketplaces", marketplace, "source")
				if source.Get("source").Equals("directory") && source.Get("path").Is(document.String) {
					dir = source.Get("path").Text
					break
				}
			}
			l.protectTree(dir)
		}
	}
	return forced
}
