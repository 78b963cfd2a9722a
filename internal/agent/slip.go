package agent

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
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
}

// wholeFile is the key of a file's root.
const wholeFile = "/"

// note records an entry that the agent passes over, and that was meant as key.
func (l *loader) note(f *file, n *document.Node, key, format string, args ...any) {
	at := edit.Location{Path: f.path, Line: n.Line}
	l.slips = append(l.slips, slip{Problem{Location: at, Message: fmt.Sprintf(format, args...)}, n, key})
}

// judgeSlips reports each slip, with its correction if it costs a denial.
func (l *loader) judgeSlips() {
	for _, s := range l.slips {
		var needs []need
		if s.node != nil && l.meant != nil && l.doubt == "" {
			needs = l.meant(s.key, s.node)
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

// unread records a file that looks like a policy, but that the agent never opens. Its denials count
// as lost only if its name is plainly that of a policy: another may be a spare or a template.
func (l *loader) unread(f *rootfs.File, reason string, plain bool) {
	syntax, known := map[string]document.Syntax{
		".json": lenientJSON, ".jsonc": lenientJSON, ".toml": {TOML: document.TOML11, BOM: true},
	}[strings.ToLower(path.Ext(f.Name))]
	if !known {
		return
	}
	s := slip{key: wholeFile}
	s.Path = f.Path()
	s.Message = fmt.Sprintf("%s does not read this file: %s", l.Title, reason)
	if plain {
		content, _ := l.tree.ReadFile(f.Path()) // What cannot be read is pending, or denies nothing.
		l.values += limit.CountValues(content)
		if l.tree.Limits.Check(limit.Values, l.values) == nil {
			if parsed, invalid := document.Parse(content, syntax); invalid == nil {
				s.node = parsed.Node
			}
		}
	}
	l.slips = append(l.slips, s)
}

// noteStrays records the files in the policy directory that no opened name leads to.
func (l *loader) noteStrays(expected string, plain *regexp.Regexp) {
	read := map[*rootfs.File]bool{}
	for _, name := range slices.Concat(l.opened, l.Files) {
		read[l.tree.Stat(name)] = true
		read[l.tree.Lstat(name)] = true
	}
	for _, f := range l.tree.ReadDir(l.Dir) {
		if !f.IsDir() && !read[f] {
			l.unread(f, "its policy is "+expected, plain.MatchString(f.Name))
		}
	}
}

func (l *loader) noteDuplicates(f *file) {
	for n := range f.All() {
		if n.Replaces != nil {
			l.note(f, n.Replaces, n.Key, "%q appears again on line %d, so %s drops what it says here", n.Key, n.Line, l.Title)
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

// misspells is stricter than suggest.Closest, because known is not every word that is valid.
func misspells(word string, known []string) (meant string, ok bool) {
	if slices.Contains(known, word) {
		return "", false
	}
	plain := func(s string) string { return strings.ToLower(separators.Replace(s)) }
	for _, candidate := range known {
		tolerance := min(1+len(candidate)/8, 2) // Two letters that changed places count as two.
		if len(word) <= 2*len(candidate) && levenshtein.ComputeDistance(plain(word), plain(candidate)) <= tolerance {
			return candidate, true
		}
	}
	return "", false
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")
