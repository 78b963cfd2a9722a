package sudoers

import (
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
)

// A caller is a process as sudo sees it.
type caller struct {
	account.User
	process rootfs.Credentials
	groups
}

// groups holds the gids that an account is sure to have, and those that it may have. Which list sudo
// takes depends on its settings, and newgrp changes that of the process.
type groups struct{ sure, possible []int }

func (p *Policy) groupsOf(id account.Identity) groups {
	return groups{p.accounts.SureGroups(id), slices.Clone(id.GIDs)}
}

// callerOf reports false for a uid with no entry, which sudo turns away.
func (p *Policy) callerOf(id account.Identity) (caller, bool) {
	first, ok := p.accounts.UserByID(id.UID)
	user, _ := p.accounts.User(first.Name)
	if !ok {
		user = id.User
	}
	if !ok && !id.IsAdded() {
		return caller{}, false
	}
	c := caller{User: user, process: id.Credentials(), groups: p.groupsOf(id)}
	c.sure = append(c.sure, user.GID)
	c.possible = append(c.possible, p.accounts.Login(user).GIDs...)
	for _, m := range p.accounts.Memberships(id) {
		c.possible = append(c.possible, m.Group.GID)
	}
	return c, true
}

// A matcher holds lists against one caller under one set of assumptions.
type matcher struct {
	*Policy
	*assumptions
	set    *ruleset
	caller caller

	// The settings that change how lists match.
	foldUsers, foldGroups, groupsByID, askPlugin bool
	runAsDefault                                 string
}

func (p *Policy) newMatcher(set *ruleset, w *assumptions, c caller) *matcher {
	return &matcher{Policy: p, assumptions: w, set: set, caller: c, foldUsers: true, foldGroups: true, runAsDefault: "root"}
}

// A result is what a list says about something.
type result int8

const (
	deny result = iota - 1
	silent
	allow
)

func allowIf(matches bool) result {
	if matches {
		return allow
	}
	return silent
}

// A listQuery holds one thing against a list and its aliases.
type listQuery struct {
	kind    aliasKind
	matches func(member) bool
	// adjust, if set, changes the result of each alias.
	adjust func(result) result

	open   []*alias
	known  map[*alias]result
	cycles int
}

// list returns the result of the last member that matches.
func (m *matcher) list(members []member, q *listQuery) result {
	for _, item := range slices.Backward(members) {
		if !m.spend(1) {
			break
		}
		if r := m.member(item, q); r != silent {
			if item.negated {
				return -r
			}
			return r
		}
	}
	return silent
}

// member takes the name of an alias that is undefined, or that is part of itself, for a plain word.
func (m *matcher) member(item member, q *listQuery) result {
	if item.kind != aliasName {
		return allowIf(item.kind == all || q.matches(item))
	}
	a := m.set.aliases[aliasKey{q.kind, item.name}]
	if a != nil && m.rustMayDrop(a.entry) {
		return silent
	}
	if r, ok := q.known[a]; ok {
		return r
	}
	m.spend(len(q.open))
	if slices.Contains(q.open, a) {
		q.cycles++
		a = nil
	}
	if a == nil {
		return allowIf(q.matches(item))
	}
	cycles := q.cycles
	q.open = append(q.open, a)
	r := m.list(a.members, q)
	q.open = q.open[:len(q.open)-1]
	if q.adjust != nil {
		r = q.adjust(r)
	}
	if q.cycles == cycles && len(q.open) > 0 {
		if q.known == nil {
			q.known = map[*alias]result{}
		}
		q.known[a] = r
	}
	return r
}

func (m *matcher) matchesCaller(users []member) bool {
	return m.list(users, &listQuery{kind: userAlias, matches: func(item member) bool { return m.isUser(item, m.caller.User) }}) == allow
}

func (m *matcher) isUser(item member, u account.User) bool {
	switch {
	case item.kind == netgroup, item.kind == userGroup && strings.HasPrefix(item.name, "%:"):
		return m.inForeignGroup(u, item.name)
	case item.kind == userGroup:
		return m.inGroup(u, item.name[1:]) || m.askPlugin && m.inForeignGroup(u, item.name)
	}
	return isID(item.name, u.UID) || m.sameName(item.name, u.Name, m.foldUsers)
}

// inForeignGroup gives one answer for all targets, since a request has only one.
func (m *matcher) inForeignGroup(u account.User, name string) bool {
	if u.Name == m.caller.Name {
		return m.ask(inOtherGroup, u.Name+" in "+name)
	}
	return m.ask(inOtherGroup, "the target in "+name)
}

func (m *matcher) inGroup(u account.User, name string) bool {
	named, exists := m.accounts.Group(name)
	fits := func(gid int) bool {
		m.spend(1)
		if m.groupsByID {
			return isID(name, gid) || exists && named.GID == gid
		}
		group, ok := m.accounts.GroupByID(gid)
		// sudo-rs looks the name up, and so finds a group's second name too.
		return isID(name, gid) || ok && m.sameName(name, group.Name, m.foldGroups) || exists && named.GID == gid && m.isRust()
	}
	of := m.caller.groups
	subject := ""
	if u.Name != m.caller.Name {
		of = m.groupsOf(m.accounts.Login(u))
		subject = " as the target"
	}
	return slices.ContainsFunc(of.sure, fits) ||
		slices.ContainsFunc(of.possible, func(gid int) bool { return fits(gid) && m.ask(hasGroup, strconv.Itoa(gid)+subject) })
}

// isID reports whether text is # and a number that stands for id. A negative one wraps around.
func isID(text string, id int) bool {
	number, ok := strings.CutPrefix(text, "#")
	if !ok {
		return false
	}
	value, err := strconv.ParseInt(number, 10, 64)
	return err == nil && value != -1 && value >= -1<<31 && value < 1<<32 && uint32(value) == uint32(id)
}

// sameName folds only ASCII letters, as sudo does in the C locale.
func (m *matcher) sameName(a, b string, fold bool) bool {
	return a == b || fold && len(a) == len(b) && strings.EqualFold(a, b) && lowerASCII(a) == lowerASCII(b) && !m.isRust()
}

func lowerASCII(s string) string {
	folded := []byte(s)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}
