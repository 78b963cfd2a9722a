// Package sudoers reads sudo's policy from an image, says what it grants, and repairs it.
//
// It follows the sudoers plugin of sudo 1.9, quirks included. Where the answer depends on something
// that an image does not fix, such as the host name, every possibility counts. Whether sudo is
// installed, and what PAM makes of a password, is left to the caller.
package sudoers

import (
	"slices"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Policy is all that an image tells sudo. It is not safe for concurrent use.
type Policy struct {
	// Doubts holds the files that could not be judged, and the sources of rules outside the image.
	Doubts doubt.List
	// Paths holds the files and directories that sudo reads, or would read if they were there and secure.
	Paths []Path

	tree     *rootfs.Tree
	accounts *account.Database
	dialect  dialect
	// sets are independent of each other. There are several if it is unclear which file sudo starts from.
	sets   []*ruleset
	unread []*entry
	globs  globCache
	// globsByName says that sudo may hold a wildcard against the name of a command, and not against files.
	globsByName bool
	// steps counts the work of all queries so far.
	steps int
}

// A Path is a name that sudo opens. Its links are not resolved, and it may not exist.
type Path struct {
	Name string
	// Dir says that sudo reads the files in it.
	Dir bool
}

// Load reads the policy. An image without one gives a policy that grants nothing.
// The only errors are exceeded limits.
func Load(t *rootfs.Tree, accounts *account.Database, limits limit.Set) (*Policy, error) {
	p := &Policy{tree: t, accounts: accounts, globs: globCache{}}
	configs, err := p.readConf()
	if err != nil {
		return nil, err
	}
	l := newLoader(p, limits)
	for _, c := range configs {
		set, err := l.load(c)
		if err != nil {
			return nil, err
		}
		p.sets = append(p.sets, set)
	}
	if l.refusedDirectory && p.ReadsAnyDirectory() {
		set, err := l.load(config{file: p.firstPresent([]string{defaultFile, vendorFile}), anyDirectory: true})
		if err != nil {
			return nil, err
		}
		p.sets = append(p.sets, set)
	}
	p.unread = l.leftovers()
	if len(l.sources) > 0 {
		p.dialect = dialectOf(t)
		p.globsByName = p.dialect.rust || slices.ContainsFunc(p.sets, (*ruleset).hasFastGlob)
		l.doubtRejectedLines()
	}
	return p, p.doubtOtherSources()
}

// ReadsAnyDirectory reports whether an included directory is read whoever owns it, as it is by sudo-rs.
func (p *Policy) ReadsAnyDirectory() bool { return hasRustSudo(p.tree) }

// A Rule is one command that a line allows, with aliases expanded.
type Rule struct {
	// At is the line on which the entry starts, and Text is the whole entry on one line.
	At      edit.Location
	Text    string
	Command Command
	// Tagged says that the NOPASSWD tag applies to the command.
	Tagged bool
	// Unread says why sudo does not read the file, as in "its name has a dot". It is empty if sudo does.
	Unread string

	ref reference
}

// A reference names one command of one specification.
type reference struct {
	set     *ruleset
	spec    *spec
	command *command
}

func newRule(ref reference) Rule {
	e := ref.spec.entry
	return Rule{
		At: e.at(), Text: e.display(), Command: ref.command.Command,
		Tagged: ref.spec.inherited[passwordTag].value == "NOPASSWD", Unread: e.source.unread, ref: ref,
	}
}

// Rules lists every command that any line allows, whether or not it takes effect, and then those
// in the files that sudo passes over.
func (p *Policy) Rules() []Rule {
	var rules []Rule
	listed := map[*entry]bool{}
	add := func(set *ruleset, e *entry) {
		if listed[e] {
			return
		}
		listed[e] = true
		for s := range e.specs() {
			for _, l := range set.expand(s) {
				if !l.negated && len(rules) < maxResults {
					rules = append(rules, newRule(reference{set, s, l.command}))
				}
			}
		}
	}
	for _, set := range p.sets {
		for _, e := range set.entries {
			add(set, e.entry)
		}
	}
	sets := map[*source]*ruleset{}
	for _, e := range p.unread {
		if sets[e.source] == nil {
			sets[e.source] = p.sets[0].with(e.source)
		}
		add(sets[e.source], e)
	}
	return rules
}

// Accounts lists the accounts that the rule's list of users can match.
func (p *Policy) Accounts(r Rule) []account.User {
	return slices.DeleteFunc(p.accounts.Users(), func(u account.User) bool { return !p.Matches(r, p.accounts.Login(u)) })
}

// Matches reports whether the rule's list of users can match a process.
func (p *Policy) Matches(r Rule, id account.Identity) bool {
	c, ok := p.callerOf(id)
	if !ok {
		return false
	}
	var matches bool
	complete := explore(func(w *assumptions) {
		m := p.newMatcher(r.ref.set, w, c)
		m.configure()
		matches = matches || m.matchesCaller(r.ref.spec.entry.users)
	})
	return matches || !complete || p.exhausted()
}

// Bounds that keep a hostile policy from taking long. Passing one is a doubt.
const (
	maxSteps   = 50_000_000
	maxResults = 10_000
)

func (p *Policy) spend(steps int) (ok bool) {
	p.steps += steps
	return !p.exhausted()
}

func (p *Policy) exhausted() bool { return p.steps > maxSteps }

func (p *Policy) addPath(name string, dir bool) {
	if path := (Path{name, dir}); len(p.Paths) < maxResults && !slices.Contains(p.Paths, path) {
		p.Paths = append(p.Paths, path)
	}
}
