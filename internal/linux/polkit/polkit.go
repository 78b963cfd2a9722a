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

// Of two files with one name, the one in the earlier directory comes first.
var (
	ruleDirs      = []string{"/etc/polkit-1/rules.d", "/run/polkit-1/rules.d", "/usr/local/share/polkit-1/rules.d", "/usr/share/polkit-1/rules.d"}
	actionDirs    = []string{"/etc/polkit-1/actions", "/run/polkit-1/actions", "/usr/local/share/polkit-1/actions", "/usr/share/polkit-1/actions"}
	authorityDirs = []string{"/var/lib/polkit-1/localauthority", "/etc/polkit-1/localauthority"}
)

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

// Load reads the policy.
func Load(t *rootfs.Tree) *Policy {
	p := &Policy{}
	for _, file := range p.list(t, ruleDirs, ".rules") {
		content, err := t.ReadFile(file)
		if err != nil {
			p.rules = append(p.rules, rule{file: file})
			continue
		}
		p.rules = append(p.rules, parseRules(file, content)...)
	}
	for _, file := range p.list(t, actionDirs, ".policy") {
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

// list returns the files of some directories in the order of their names.
func (p *Policy) list(t *rootfs.Tree, dirs []string, suffix string) (files []string) {
	byName := map[string][]string{}
	for _, dir := range dirs {
		if t.Stat(path.Dir(dir)) != nil {
			p.Paths = append(p.Paths, dir)
		}
		for _, f := range t.ReadDir(dir) {
			if target := t.Stat(f.Path()); strings.HasSuffix(f.Name, suffix) && target != nil && target.Mode.IsRegular() {
				byName[f.Name], p.Paths = append(byName[f.Name], target.Path()), append(p.Paths, f.Path())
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
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil } // what matters is ASCII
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
