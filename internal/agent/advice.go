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

// note records an entry that the agent passes over.
func (l *loader) note(f *file, n *document.Node, format string, args ...any) {
	at := edit.Location{Path: f.path, Line: n.Line}
	l.report(Problem{Location: at, Message: fmt.Sprintf(format, args...), Minor: true})
}

// unread records a file that looks like a policy, but that the agent never opens.
func (l *loader) unread(f *rootfs.File, reason string) {
	if slices.Contains([]string{".json", ".jsonc", ".toml"}, strings.ToLower(path.Ext(f.Name))) {
		l.report(Problem{
			Location: edit.Location{Path: f.Path()}, Minor: true,
			Message: fmt.Sprintf("%s does not read this file: %s", l.Title, reason),
		})
	}
}

// noteStrays records the files in the policy directory that no opened name leads to.
func (l *loader) noteStrays(expected string) {
	read := map[*rootfs.File]bool{}
	for _, name := range slices.Concat(l.opened, l.Files) {
		read[l.tree.Stat(name)], read[l.tree.Lstat(name)] = true, true
	}
	for _, f := range l.tree.ReadDir(l.Dir) {
		if !f.IsDir() && !read[f] {
			l.unread(f, "its policy is "+expected)
		}
	}
}

func (l *loader) noteDuplicates(f *file) {
	for n := range f.All() {
		if n.Replaces != nil {
			l.note(f, n.Replaces, "%q appears again on line %d, so %s drops what it says here", n.Key, n.Line, l.Title)
		}
	}
}

// noteMisspeltKeys records the keys of an object that are almost one of known.
func (l *loader) noteMisspeltKeys(f *file, object *document.Node, known ...string) {
	for _, member := range object.Children() {
		if meant, ok := misspells(member.Key, known); ok {
			l.note(f, member, "%s ignores the key %q; did you mean %q?", l.Title, member.Key, meant)
		}
	}
}

// noteMisplacedKeys records the keys of an object that only work elsewhere.
func (l *loader) noteMisplacedKeys(f *file, object *document.Node, where string, keys ...string) {
	for _, key := range keys {
		if member := object.Get(key); member != nil {
			l.note(f, member, "%s ignores %q here; it belongs %s", l.Title, key, where)
		}
	}
}

// misspells is stricter than suggest.Closest, because known is not every word that is valid.
func misspells(word string, known []string) (meant string, ok bool) {
	if slices.Contains(known, word) {
		return "", false
	}
	plain := func(s string) string { return strings.ToLower(separators.Replace(s)) }
	for _, candidate := range known {
		tolerance := 1 + len(candidate)/16
		if len(word) <= 2*len(candidate) && levenshtein.ComputeDistance(plain(word), plain(candidate)) <= tolerance {
			return candidate, true
		}
	}
	return "", false
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")
