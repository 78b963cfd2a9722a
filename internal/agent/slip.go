package agent

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/lint/edit"
)

// lineReference is left out of keys. Released keys also lack it in text that they quote from the file.
var lineReference = regexp.MustCompile(`line \d+`)

// report records a problem. Unless it has a key, its message serves as one.
func (l *loader) report(p Problem) {
	p.Key = lineReference.ReplaceAllString(cmp.Or(p.Key, p.Message), "")
	l.Problems = append(l.Problems, p)
}

// A slip is an entry or a file that the agent passes over.
type slip struct {
	Problem
	// node is nil if what was meant is not plain. Otherwise key says as what it was meant.
	node *document.Node
	key  string
	// onlyIfLost marks an entry that may have another use, and so is no fault unless a denial is lost.
	onlyIfLost bool
}

// The keys that stand for no one setting.
const (
	// wholeFile is a file's root.
	wholeFile = "/"
	// denials is an entry that holds tools or rules to deny.
	denials = "deny"
)

// note records an entry that the agent passes over, and that was meant as key.
func (l *loader) note(f *file, n *document.Node, key, format string, args ...any) {
	problem := Problem{Location: edit.Location{Path: f.path, Line: n.Line}, Message: fmt.Sprintf(format, args...)}
	l.slips = append(l.slips, slip{Problem: problem, node: n, key: key})
}

// noteIfLost is like note, but says nothing once the policy has that denial.
func (l *loader) noteIfLost(f *file, n *document.Node, key, format string, args ...any) {
	l.note(f, n, key, format, args...)
	l.slips[len(l.slips)-1].onlyIfLost = true
}

// judgeSlips reports each slip, with its correction if it costs a denial.
func (l *loader) judgeSlips() {
	for _, s := range l.slips {
		var needs []need
		if s.node != nil && l.meant != nil && l.doubt == "" {
			needs = l.meant(s.key, s.node)
		}
		if s.onlyIfLost && len(needs) == 0 {
			continue
		}
		s.Slip = true
		s.Minor = len(needs) == 0
		if edits, err := patch(needs); err != nil {
			s.Advice = "correct it (" + err.Error() + ")"
		} else if !s.Minor {
			s.Repair = "writes the denial that was meant"
			s.Edits = edits
		}
		l.report(s.Problem)
	}
}

func (l *loader) noteDuplicates(f *file) {
	for n := range f.All() {
		if n.Replaces != nil {
			l.note(f, n.Replaces, n.Key, "%q appears again on line %d, so %s drops what it says here", n.Key, n.Line,
				l.Title)
		}
	}
}

// noteMisspeltKeys records the keys of an object that are almost one of known.
func (l *loader) noteMisspeltKeys(f *file, object *document.Node, known ...string) {
	for _, member := range object.Children() {
		if meant, ok := misspells(member.Key, known); ok {
			l.note(f, member, meant, "%s ignores the key %q; did you mean %q?", l.Title, member.Key, meant)
		}
	}
}

// noteMisplacedKeys records the keys of an object that only work elsewhere.
func (l *loader) noteMisplacedKeys(f *file, object *document.Node, where string, keys ...string) {
	for _, key := range keys {
		if member := object.Get(key); member != nil {
			l.note(f, member, key, "%s ignores %q here; it belongs %s", l.Title, key, where)
		}
	}
}

// meantByMembers adds up what the members of an object were meant as, among the known keys.
func meantByMembers(object *document.Node, known []string, meant func(string, *document.Node) []need) []need {
	var needs []need
	for _, member := range object.Children() {
		if key, ok := misspells(member.Key, known); ok || slices.Contains(known, member.Key) {
			needs = append(needs, meant(cmp.Or(key, member.Key), member)...)
		}
	}
	return needs
}

func isMeantTrue(n *document.Node) bool { return n.Equals(true) || n.Equals("true") }

func isMeantOff(n *document.Node) bool {
	words := []string{"false", "off", "deny", "denied", "disable", "disabled", "block", "blocked"}
	return n.Is(document.Bool, document.String) && slices.Contains(words, strings.ToLower(n.Text))
}

// stringsOf returns a string, or those of a list.
func stringsOf(n *document.Node) []string {
	if n.Is(document.String) {
		return []string{n.Text}
	}
	return n.Strings()
}

// firstOtherKey returns the first setting, as a dotted key, that is neither known nor inside a known one.
func firstOtherKey(object *document.Node, known []string) string {
	for _, member := range object.Children() {
		if slices.Contains(known, member.Key) {
			continue
		}
		if !member.Is(document.Object) {
			return member.Key
		}
		for _, inner := range member.Children() {
			if key := member.Key + "." + inner.Key; !slices.Contains(known, key) {
				return key
			}
		}
	}
	return ""
}
