// Package doas reads the configuration of OpenDoas from an image, says what it grants, and repairs it.
// doas is a small substitute for sudo, common on Alpine, in which the last rule that matches decides.
// Whether doas is installed, and what PAM makes of a password, is left to the caller.
package doas

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

const (
	confFile = "/etc/doas.conf"
	// confDir is read by Alpine's build only.
	confDir = "/etc/doas.d"
	// maxRules bounds the search for the last match, which compares every pair.
	maxRules = 1000

	// SafePath is where doas looks for a rule's command, and the PATH that the command gets.
	SafePath = "/bin:/sbin:/usr/bin:/usr/sbin:/usr/local/bin:/usr/local/sbin"
)

// A Policy is all that an image tells doas.
type Policy struct {
	// Doubts holds the files that could not be judged.
	Doubts doubt.List
	// Paths holds the files and directories that doas reads, or would read if they were there.
	Paths []Path

	accounts *account.Database
	files    []*file
	// readings holds the rules that apply, once for each way in which doas may have been built.
	readings [][]*rule
}

// A Path is a name that doas opens. Its links are not resolved, and it may not exist.
type Path struct {
	Name string
	// Dir says that doas reads the files in it.
	Dir bool
}

type file struct {
	rules []*rule
	// fault says why the file makes doas refuse everything.
	fault string
	// unread says why the rules have no effect.
	unread string
}

// Load reads the policy. An image without one gives a policy that grants nothing.
// The only errors are exceeded limits.
func Load(t *rootfs.Tree, accounts *account.Database) (*Policy, error) {
	p := &Policy{accounts: accounts, Paths: []Path{{Name: confFile}}}
	main, err := p.read(t, confFile)
	if err != nil {
		return nil, err
	}
	alpine := slices.ContainsFunc([]string{"/etc/alpine-release", "/etc/apk", "/lib/apk"}, func(name string) bool { return t.Stat(name) != nil })
	readsDir := alpine || t.Stat("/var/lib/dpkg") == nil
	if readsDir {
		p.Paths = append(p.Paths, Path{confDir, true})
	}
	var dropIns []*file
	for _, child := range t.ReadDir(confDir) {
		name := confDir + "/" + child.Name
		files, err := p.read(t, name)
		if err != nil {
			return nil, err
		}
		switch {
		case files == nil:
		case !readsDir:
			files[0].unread = "this build of doas does not read " + confDir
		case !strings.HasSuffix(name, ".conf"):
			files[0].unread = "its name does not end in .conf"
		default:
			dropIns = append(dropIns, files...)
			p.Paths = append(p.Paths, Path{Name: name})
		}
	}
	// Alpine's releases read the directory either after the file or in place of it.
	p.addReading(slices.Concat(main, dropIns))
	p.addReading(dropIns)
	if !alpine {
		p.addReading(main)
	}
	return p, nil
}

// read returns the file, or nothing.
func (p *Policy) read(t *rootfs.Tree, name string) ([]*file, error) {
	target := t.Stat(name)
	if target == nil || !target.Mode.IsRegular() {
		return nil, nil
	}
	content, err := t.ReadFile(name)
	if err != nil {
		return nil, p.Doubts.Unread(target.Path(), err)
	}
	room := maxRules
	for _, f := range p.files {
		room -= len(f.rules)
	}
	rules, badLine := parse(target.Path(), string(content), room+1)
	if len(rules) > room {
		p.Doubts.Add(edit.Location{Path: target.Path()}, "the policy is too long to judge")
		rules = rules[:room]
	}
	f := &file{rules: rules}
	switch {
	case target.UID != 0:
		f.fault = fmt.Sprintf("%s is owned by uid %d", name, target.UID)
	case target.Mode&0o022 != 0:
		f.fault = name + " is writable by others than root"
	case badLine > 0:
		f.fault = fmt.Sprintf("%s has a syntax error on line %d", name, badLine)
	}
	p.files = append(p.files, f)
	return []*file{f}, nil
}

func (p *Policy) addReading(files []*file) {
	if i := slices.IndexFunc(files, func(f *file) bool { return f.fault != "" }); i >= 0 {
		for _, f := range files {
			f.unread = "doas refuses everything, since " + files[i].fault
		}
		return
	}
	var rules []*rule
	for _, f := range files {
		rules = append(rules, f.rules...)
	}
	for _, r := range rules {
		r.effective = true
	}
	p.readings = append(p.readings, rules)
}

// A Rule is a line that permits something.
type Rule struct {
	At   edit.Location
	Text string
	// Command is empty if any is allowed. Without a slash it is looked up in [SafePath].
	Command string
	// Args is nil if any are allowed.
	Args       []string
	NoPassword bool
	// KeepEnv lets the caller's whole environment through.
	KeepEnv bool
	// Unread says why the rule has no effect. It is empty if doas reads it.
	Unread string

	source *rule
}

// Rules lists every line that permits something, whether or not it takes effect.
func (p *Policy) Rules() []Rule {
	var rules []Rule
	for _, f := range p.files {
		for _, r := range f.rules {
			if public := r.Rule; r.permit {
				if !r.effective {
					public.Unread = f.unread
				}
				rules = append(rules, public)
			}
		}
	}
	return rules
}
