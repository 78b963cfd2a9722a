package agent

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
)

var (
	claudeTopLevel = slices.Concat(claudeSwitches, []string{claudeServers, "deniedMcpServers"})
	claudeKeys     = slices.Concat(claudeTopLevel, []string{"permissions", "deny", claudeBypass})
	// claudeFileNames are those that are plainly meant as the policy.
	claudeFileNames = regexp.MustCompile(`(?i)^(managed[-_.]?)?(settings?|policy)\.jsonc?$`)
	// claudeRules finds the rules in a string, which should hold one.
	claudeRules = regexp.MustCompile(`([^\s,;|(]+)\s*(\(.*?\)\s*(,|$))?`)
	// claudeEveryUse matches a rule whose argument is meant to cover each call of a web tool.
	claudeEveryUse = regexp.MustCompile(`^(WebFetch|WebSearch)\((\w*:\*+|\*:\*|\*\*+|https?://\*+)\)$`)
)

// The keys of an item in a list of denials. With everyUse, it was meant to take its tool away.
const (
	oneRule  = "[]"
	everyUse = "[*]"
)

func noteClaudeSlips(l *loader, f *file) {
	permissions := f.Get("permissions")
	rules := permissions.Get("deny")
	l.noteMisspeltKeys(f, f.Node, slices.Concat(claudeTopLevel, []string{"permissions"})...)
	l.noteMisspeltKeys(f, permissions, "deny", claudeBypass)
	l.noteMisplacedKeys(f, f.Node, `in "permissions"`, "deny", claudeBypass)
	l.noteMisplacedKeys(f, permissions, "at the top level", claudeTopLevel...)
	expect := func(n *document.Node, kind document.Kind, wanted string) {
		if !n.Is(kind, document.Absent, document.Null) {
			l.note(f, n, n.Key, "%s must be %s to count", cmp.Or(n.Key, "a rule"), wanted)
		}
	}
	expect(permissions, document.Object, "an object")
	expect(rules, document.List, "a list")
	expect(f.Get(claudeServers), document.List, "a list")
	for _, key := range claudeSwitches {
		expect(f.Get(key), document.Bool, "true or false")
	}
	if ban := permissions.Get(claudeBypass); ban.Is(document.String) && !ban.Equals("disable") {
		l.noteIfLost(f, ban, claudeBypass, `%s must be "disable" to count`, claudeBypass)
	}
	l.noteStrayDenials(f, rules, "permissions.deny")
	if !rules.Is(document.List) {
		return
	}
	for _, rule := range rules.Children() {
		expect(rule, document.String, "a string")
		if rule.Is(document.String) {
			noteClaudeRule(l, f, rule)
		}
	}
}

func noteClaudeRule(l *loader, f *file, rule *document.Node) {
	name, _, _ := strings.Cut(rule.Text, "(")
	switch meant := correctClaudeRule(rule.Text); {
	case claudeEveryUse.MatchString(rule.Text):
		l.noteIfLost(f, rule, everyUse, "%q leaves the tool on offer; only %q takes it away", rule.Text, name)
	case len(meant) == 0 || meant[0] == rule.Text:
	case len(meant) > 1:
		l.note(f, rule, oneRule, "%q denies nothing; give each tool a string of its own", rule.Text)
	case strings.HasSuffix(rule.Text, "()"):
		l.note(f, rule, oneRule, "%q denies nothing; leave out the brackets", rule.Text)
	case meant[0] == rule.Text+")":
		l.note(f, rule, oneRule, "%q denies nothing; close its bracket", rule.Text)
	default:
		tool, _, _ := strings.Cut(meant[0], "(")
		l.note(f, rule, oneRule, "Claude Code has no tool %q; did you mean %q?", name, tool)
	}
}

// correctClaudeRule returns the rules that a string was meant as. A sound rule comes back as it is.
func correctClaudeRule(text string) []string {
	// What is in brackets is free text, and so is no list of further rules.
	if name, argument, found := strings.Cut(text, "("); found && !strings.Contains(name, ",") {
		argument = "(" + strings.TrimRight(argument, " ")
		if !strings.Contains(argument, ")") {
			argument += ")"
		}
		if argument == "()" {
			argument = ""
		}
		return correctClaudeName(name, argument)
	}
	if whole := correctClaudeName(text, ""); whole[0] != text {
		return whole
	}
	var rules []string
	for _, match := range claudeRules.FindAllStringSubmatch(text, -1) {
		rules = append(rules, correctClaudeName(match[1], strings.TrimRight(match[2], ", "))...)
	}
	return rules
}

// correctClaudeName returns a rule with the argument for each tool that name was meant as.
func correctClaudeName(name, argument string) []string {
	tools := claudeTools.correct(name)
	if len(tools) == 0 || slices.ContainsFunc(tools, func(tool string) bool { return claudeDenies(name, tool) }) {
		return []string{name + argument}
	}
	for i := range tools {
		tools[i] += argument
	}
	return tools
}

// meant returns the changes that deny what an entry would have, had it stood in its place under key.
func (s claudeSettings) meant(key string, n *document.Node) []need {
	switch {
	case key == oneRule:
		if rules := correctClaudeRule(n.Text); len(s.missing(rules)) > 0 {
			return []need{{s.holding(n), document.Replace(n, strings.Trim(document.ListOf(rules...), "[]"))}}
		}
	case key == everyUse:
		tool, _, _ := strings.Cut(n.Text, "(")
		return s.tool(tool).needs
	case key == denials:
		return s.meantDenials(n)
	case key == wholeFile, key == "permissions":
		return meantByMembers(n, claudeKeys, s.meant)
	case key == claudeBypass && isMeantBan(n):
		return s.bypass().needs
	case key == claudeServers && n.Is(document.List) && len(n.Children()) == 0:
		if !slices.ContainsFunc(s, func(f *file) bool { return f.Get(key).Is(document.List) }) {
			return []need{{s[0], document.Set("[]", key)}}
		}
	case slices.Contains(claudeSwitches, key) && isMeantTrue(n):
		return s.lock(key).needs
	}
	return nil
}

func isMeantBan(n *document.Node) bool {
	return isMeantTrue(n) || n.Is(document.String) && resembles(n.Text, "disable")
}

func (s claudeSettings) meantDenials(n *document.Node) []need {
	var rules []string
	for _, text := range deniedBy(n) {
		rules = append(rules, correctClaudeRule(text)...)
	}
	missing := s.missing(rules)
	switch f := s.holding(n); {
	case len(missing) == 0:
		return nil
	case f != nil && f.Get("permissions", "deny") == n:
		return []need{{f, document.Replace(n, document.ListOf(rules...))}}
	default:
		return []need{{s[0], document.Add(missing, "permissions", "deny")}}
	}
}

// holding returns the file in which a node is written, or nil if that is not part of the policy.
func (s claudeSettings) holding(n *document.Node) *file {
	for _, f := range s {
		if f.Document == n.Document() {
			return f
		}
	}
	return nil
}

// missing returns the rules that no rule of the policy covers.
func (s claudeSettings) missing(rules []string) []string {
	return slices.DeleteFunc(slices.Clone(rules), func(wanted string) bool {
		tool, _, _ := strings.Cut(wanted, "(")
		covers := func(rule string) bool { return rule == wanted || claudeDenies(rule, tool) }
		return slices.ContainsFunc(s, func(f *file) bool {
			list := f.Get("permissions", "deny")
			return list.Is(document.List) && slices.ContainsFunc(list.Strings(), covers)
		})
	})
}
