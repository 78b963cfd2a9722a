package agent

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/lint/edit"
)

// geminiFileNames are those that are plainly meant as rules or as the settings.
var geminiFileNames = regexp.MustCompile(`(?i)\.toml$|^(managed[-_.]?|system[-_.]?)?settings?\.jsonc?$`)

func (p geminiPolicy) noteSlips(l *loader) {
	l.noteStrays("settings.json and policies/*.toml", geminiFileNames)
	for _, r := range p.rules {
		for _, name := range stringsOf(r.Get("toolName")) {
			if name == "" {
				at := edit.Location{Path: r.file.path, Line: r.Line}
				l.fail(Problem{Location: at, Advice: `write "*" for every tool`}, stops, "toolName is empty")
			} else if meant := correctGeminiTools(name); meant != "" && r.Get("mcpName") == nil {
				l.note(r.file, r.Get("toolName"), "toolName", "Gemini CLI has no tool %q; did you mean %s?", name, meant)
			}
		}
	}
	excluded := p.settings.Get("tools", "exclude")
	for _, entry := range excluded.Children() {
		if meant := correctGeminiTools(entry.Text); meant != "" && geminiClasses[entry.Text] == "" {
			l.note(p.settings, entry, "exclude", "Gemini CLI has no tool %q; did you mean %s?", entry.Text, meant)
		}
	}
	l.noteMisspeltKeys(p.settings, p.settings.Get("tools"), "exclude")
	l.noteMisplacedKeys(p.settings, p.settings.Node, `in "security"`, geminiNoYolo)
	l.noteStrayDenials(p.settings, excluded, "a rule in policies/*.toml")
	if admin := p.settings.Get("admin"); admin != nil {
		l.note(p.settings, admin, "admin", `Gemini CLI takes "admin" only from its server, never from a file`)
	}
}

// correctGeminiTools quotes the tools that a name was meant as. It is empty for a sound name, and
// for one with an argument.
func correctGeminiTools(name string) string {
	tools := geminiTools.named(name)
	if len(tools) == 0 || tools[0] == name || strings.Contains(name, "(") {
		return ""
	}
	return strings.Trim(document.ListOf(tools...), "[]")
}

// meant returns the rules that deny what an entry would have, had it stood in its place under key.
func (p geminiPolicy) meant(key string, n *document.Node) []need {
	var needs []need
	switch key {
	case wholeFile, "tools":
		return meantByMembers(n, []string{"rule", "tools", "exclude", "admin"}, p.meant)
	case "rule":
		for _, rule := range n.Children() {
			needs = append(needs, p.meant("toolName", rule.Get("toolName"))...)
		}
	case "toolName":
		// A rule with a condition is not rewritten, as it would then deny more than was meant.
		if n == nil || !n.Parent.Get("decision").Equals("deny") || isConditional(n.Parent) ||
			n.Parent.Get("mcpName") != nil {
			return nil
		}
		return p.meant("exclude", n)
	case "exclude", denials:
		return geminiTools.needsToDeny(n, p.ruled)
	case geminiNoYolo:
		if isMeantTrue(n) {
			return p.ruledBypass().needs
		}
	case "admin":
		if n.Get("secureModeEnabled").Equals(true) {
			needs = p.ruledBypass().needs
		}
		if n.Get("mcp", "enabled").Equals(false) {
			needs = append(needs, p.ruledServer("*").needs...)
		}
	}
	return needs
}

func isConditional(rule *document.Node) bool {
	return rule.Get("modes") != nil || slices.ContainsFunc(geminiConditions,
		func(key string) bool { return rule.Get(key) != nil })
}
