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
	claudeRules = regexp.MustCompile(`([^\s,(]+)\s*(\(.*?\)\s*(,|$))?`)
)

// oneRule is the key of an item in a list of denials.
const oneRule = "[]"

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
	for _, rule := range rules.Children() {
		expect(rule, document.String, "a string")
		name, _, _ := strings.Cut(rule.Text, "(")
		switch meant := correctClaudeRule(rule.Text); {
		case !rule.Is(document.String) || len(meant) == 0 || meant[0] == rule.Text:
		case len(meant) > 1:
			l.note(f, rule, oneRule, "%q denies nothing; give each tool a string of its own", rule.Text)
		case strings.HasSuffix(rule.Text, "()"):
			l.note(f, rule, oneRule, "%q denies nothing; leave out the brackets", rule.Text)
		default:
			tool, _, _ := strings.Cut(meant[0], "(")
			l.note(f, rule, oneRule, "Claude Code has no tool %q; did you mean %q?", name, tool)
		}
	}
}

// correctClaudeRule returns the rules that a string was meant as. A sound rule comes back as it is.
func correctClaudeRule(text string) []string {
	known := append(namesOf(claudeTools.Web, claudeTools.Peers), "Bash", "Read", "Edit", "Write")
	correct := func(name string) string {
		if meant, ok := misspells(name, known); ok && !strings.Contains(name, "*") {
			return meant
		}
		return name
	}
	// What is in brackets is free text, and so is no list of further rules.
	if name, argument, found := strings.Cut(text, "("); found && !strings.Contains(name, ",") {
		return []string{correct(name) + strings.TrimSuffix("("+argument, "()")}
	}
	if whole := correct(text); whole != text {
		return []string{whole}
	}
	var rules []string
	for _, match := range claudeRules.FindAllStringSubmatch(text, -1) {
		rules = append(rules, correct(match[1])+strings.TrimRight(match[2], ", "))
	}
	return rules
}

// meant returns the changes that deny what an entry would have, had it stood in its place under key.
func (s claudeSettings) meant(key string, n *document.Node) []need {
	switch {
	case key == oneRule:
		if rules := correctClaudeRule(n.Text); len(s.missing(rules)) > 0 {
			return []need{{s.holding(n), document.Replace(n, strings.Trim(document.ListOf(rules...), "[]"))}}
		}
	case key == "deny":
		return s.meantDenials(n)
	case key == wholeFile, key == "permissions":
		return meantByMembers(n, claudeKeys, s.meant)
	case key == claudeBypass && (n.Equals("disable") || isMeantTrue(n)):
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

func (s claudeSettings) meantDenials(n *document.Node) []need {
	var rules []string
	for _, text := range stringsOf(n) {
		rules = append(rules, correctClaudeRule(text)...)
	}
	switch missing, f := s.missing(rules), s.holding(n); {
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
