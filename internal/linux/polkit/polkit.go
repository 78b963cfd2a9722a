// Package polkit says whether an image's polkit lets an account do something without a password.
//
// A program such as pkexec asks polkitd, over the system bus, whether its caller may take an action.
// polkitd consults rules in JavaScript, the older .pkla files, and last the action's own defaults.
// No rule is run here. Each is read for the results that it can return, and one that does more than
// test the action and the caller can return any. Whether the bus runs is left to the caller.
package polkit

import (
	"bytes"
	"encoding/xml"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// Actions that let their caller run anything as root.
const (
	Exec        = "org.freedesktop.policykit.exec"
	ManageUnits = "org.freedesktop.systemd1.manage-units"
)

// roots hold the directories rules.d and actions. Of two files with one name, the earlier comes first.
var roots = []string{"/etc/polkit-1", "/run/polkit-1", "/usr/local/share/polkit-1", "/usr/share/polkit-1"}

// A Subject is who asks.
type Subject struct {
	User   string
	Groups []string
}

// A Grant is a place that lets a subject take an action without a password, or may.
type Grant struct {
	At   edit.Location
	Sure bool
}

// A Policy is all that an image tells polkitd.
type Policy struct {
	// Paths holds the directories and files that polkitd reads.
	Paths []string

	rules   []rule
	entries []entry
	actions []action
	// unread holds the files of defaults and entries that could not be read.
	unread []edit.Location
}

// An action is declared in a .policy file.
type action struct {
	ID string `xml:"id,attr"`
	// Default applies to a process with no login session, as in a container.
	Default     string `xml:"defaults>allow_any"`
	Annotations []struct {
		Key   string `xml:"key,attr"`
		Value string `xml:",chardata"`
	} `xml:"annotate"`
	file string
}

// Load reads the policy. The function isStock reports whether a file is as a package shipped it.
func Load(t *rootfs.Tree, isStock func(file string) bool) *Policy {
	p := &Policy{}
	for _, file := range p.list(t, roots, "rules.d", ".rules") {
		if path.Base(file) == compatRules && isStock(file) {
			continue
		}
		content, err := t.ReadFile(file)
		if err != nil {
			p.rules = append(p.rules, rule{file: file})
			continue
		}
		p.rules = append(p.rules, parseRules(file, content)...)
	}
	for _, file := range p.list(t, roots, "actions", ".policy") {
		p.actions = append(p.actions, parseActions(file, p.read(t, file))...)
	}
	if readsEntries(t) {
		for _, file := range p.listAuthorities(t) {
			p.entries = append(p.entries, parseEntries(file, string(p.read(t, file)))...)
		}
	}
	return p
}

func (p *Policy) read(t *rootfs.Tree, file string) []byte {
	content, err := t.ReadFile(file)
	if err != nil {
		p.unread = append(p.unread, edit.Location{Path: file})
	}
	return content
}

// list returns the files of one subdirectory of each parent, in the order of their names.
func (p *Policy) list(t *rootfs.Tree, parents []string, subdirectory, suffix string) (files []string) {
	byName := map[string][]string{}
	for _, parent := range parents {
		dir := parent + "/" + subdirectory
		if t.Stat(parent) != nil {
			p.Paths = append(p.Paths, dir)
		}
		for _, f := range t.ReadDir(dir) {
			target := t.Stat(f.Path())
			if strings.HasSuffix(f.Name, suffix) && target != nil && target.Mode.IsRegular() {
				byName[f.Name] = append(byName[f.Name], target.Path())
				p.Paths = append(p.Paths, f.Path())
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		files = append(files, byName[name]...)
	}
	return files
}

// parseActions keeps what precedes an error, as polkitd does.
func parseActions(file string, content []byte) []action {
	var declared struct {
		Actions []action `xml:"action"`
	}
	decoder := xml.NewDecoder(bytes.NewReader(content))
	// All that matters is in ASCII, whatever encoding is declared.
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	_ = decoder.Decode(&declared)
	for i := range declared.Actions {
		declared.Actions[i].file = file
	}
	return declared.Actions
}

// Programs returns the program of each action that pkexec asks for in place of [Exec].
func (p *Policy) Programs() map[string]string {
	programs := map[string]string{}
	for _, a := range p.actions {
		for _, note := range a.Annotations {
			if note.Key == Exec+".path" {
				programs[a.ID] = note.Value
			}
		}
	}
	return programs
}

// Grants returns the places that let a subject take an action without a password, or may.
//
// A refusal in a rule is not held against the other sources. It only makes their grants unsure, since
// an old polkitd reads no rules, and any polkitd passes over a file that its account cannot read.
func (p *Policy) Grants(id string, who Subject) (found []Grant) {
	undecided := true
	for _, r := range p.rules {
		result := r.outcome(id, who)
		if result&grants != 0 {
			found = append(found, Grant{edit.Location{Path: r.file}, undecided && result == grants})
		}
		undecided = undecided && result&refuses == 0
	}
	for _, g := range entryGrants(p.entries, id, who) {
		found = append(found, Grant{g.At, g.Sure && undecided})
	}
	for _, a := range p.actions {
		if a.ID == id && strings.TrimSpace(a.Default) == "yes" {
			found = append(found, Grant{edit.Location{Path: a.file}, undecided && len(p.entries) == 0})
		}
	}
	for _, at := range p.unread {
		found = append(found, Grant{At: at})
	}
	return found
}
