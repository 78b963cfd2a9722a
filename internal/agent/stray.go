package agent

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A stray is a denial that stands where its agent never looks: in the wrong file, or under a key of
// another program's.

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

// noteStrays records the files that no opened name leads to, in the policy directory and in those
// with nearly its name.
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
	isLookalike := func(name string) bool { return name == l.Name || resembles(name, path.Base(l.Dir)) }
	for _, f := range l.filesBeside(l.Dir, isLookalike) {
		if !read[f] && plain.MatchString(f.Name) {
			l.unread(f, "its policy is in "+l.Dir, true)
		}
	}
}

// noteStrayDropIns records the files of a directory such as "policy" beside "policies". A longer
// name, such as "policies.old", is taken for a spare.
func (l *loader) noteStrayDropIns(dir string) {
	const stem = 5
	wanted := path.Base(dir)
	isLookalike := func(name string) bool { return len(name) <= len(wanted) && strings.HasPrefix(name, wanted[:stem]) }
	for _, f := range l.filesBeside(dir, isLookalike) {
		l.unread(f, "it looks in "+dir, true)
	}
}

// filesBeside returns the files below those neighbours of dir whose name matches.
func (l *loader) filesBeside(dir string, matches func(name string) bool) (files []*rootfs.File) {
	for _, other := range l.tree.ReadDir(path.Dir(dir)) {
		if !other.IsDir() || !matches(other.Name) || other == l.tree.Stat(dir) {
			continue
		}
		for f := range other.Walk() {
			if f.Mode.IsRegular() {
				files = append(files, f)
			}
		}
	}
	slices.SortFunc(files, func(a, b *rootfs.File) int { return strings.Compare(a.Path(), b.Path()) })
	return files
}

// denialKey matches the normalised keys under which people list what they deny.
var denialKey = regexp.MustCompile(`^(deny|denied|(disallow|block)(ed)?|(exclude|disable)d?|forbid(den)?)(list|tools?|rules)?$`)

// noteStrayDenials records the entries of a file that turn a tool off in a way that the agent does not
// know. read is the list that it does read, and where is the name of that.
func (l *loader) noteStrayDenials(f *file, read *document.Node, where string) {
	namesTool := func(rule string) bool {
		name, _, _ := strings.Cut(rule, "(")
		return len(l.Offers.named(name)) > 0
	}
	for _, object := range []*document.Node{f.Node, f.Get("permissions"), f.Get("tools"), f.Get("features")} {
		for _, member := range object.Children() {
			noted := slices.ContainsFunc(l.slips, func(s slip) bool { return s.node == member })
			if noted || member == read && read.Is(document.List) {
				continue
			}
			if (isMeantOff(member) || denialKey.MatchString(normalise(member.Key))) &&
				slices.ContainsFunc(deniedBy(member), namesTool) {
				l.noteIfLost(f, member, denials, "%s does not take %q for a denial; that needs %s", l.Title, member.Key,
					where)
			}
		}
	}
}

// deniedBy returns the rules that an entry was meant to deny, in whatever shape it holds them.
func deniedBy(n *document.Node) []string {
	switch {
	case isMeantOff(n) && n.Key != "":
		return []string{n.Key}
	case !n.Is(document.Object):
		return stringsOf(n)
	}
	var rules []string
	for _, member := range n.Children() {
		if !member.Equals(false) {
			rules = append(rules, member.Key)
		}
	}
	return rules
}

// needsToDeny returns the changes that deny each tool that an entry names.
func (t Toolset) needsToDeny(n *document.Node, judge func(tool string) Status) (needs []need) {
	for _, text := range deniedBy(n) {
		for _, tool := range t.named(text) {
			needs = append(needs, judge(tool).needs...)
		}
	}
	return needs
}
