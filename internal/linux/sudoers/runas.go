package sudoers

import (
	"slices"

	"github.com/imgharden/imgharden/internal/linux/account"
)

// A request is the -u and -g of one call of sudo.
type request struct {
	user account.User
	// groups all match the same lists, so the first stands for the rest. It is empty without -g.
	groups []account.Group
	// ownGroup says that the target has that group anyway.
	ownGroup bool
	// groupOnly says that there is no -u, which makes the caller the target.
	groupOnly bool
}

// requests lists every call that could match differently. The group matters even for a target of root,
// because a later rule that does not allow it drops out and uncovers an earlier one.
func (m *matcher) requests(named []member) []request {
	var distinct, alike []account.Group
	for _, g := range m.accounts.Groups() {
		m.spend(len(named))
		if slices.ContainsFunc(named, func(item member) bool { return m.isGroup(item, g) }) {
			distinct = append(distinct, g)
		} else {
			alike = append(alike, g)
		}
	}
	var requests []request
	for _, u := range m.accounts.Users() {
		if first, _ := m.accounts.User(u.Name); first != u && !m.reachableByID(u) || !m.spend(10*len(distinct)+len(alike)) {
			continue
		}
		own := m.accounts.Login(u).GIDs
		foreign := slices.DeleteFunc(slices.Clone(alike), func(g account.Group) bool { return slices.Contains(own, g.GID) })
		variants := []request{{user: u}}
		if len(foreign) > 0 {
			variants = append(variants, request{user: u, groups: foreign})
		}
		for i, g := range distinct {
			variants = append(variants, request{user: u, groups: distinct[i : i+1], ownGroup: slices.Contains(own, g.GID)})
		}
		if u.Name == m.caller.Name {
			variants = variants[1:] // running as oneself gains nothing
			for _, r := range variants {
				r.groupOnly = true
				requests = append(requests, r)
			}
		}
		requests = append(requests, variants...)
		if len(requests) > maxRequests {
			m.spend(maxSteps)
		}
	}
	return requests
}

const maxRequests = 100_000

func (m *matcher) reachableByID(u account.User) bool {
	first, _ := m.accounts.UserByID(u.UID)
	return first == u
}

// namedGroups returns the members of lists of groups, with aliases expanded.
func (m *matcher) namedGroups(specs []*spec) []member {
	var named []member
	seen := map[string]bool{}
	var add func([]member)
	add = func(members []member) {
		for _, item := range members {
			m.spend(1)
			if item.kind != all && !seen[item.name] {
				named = append(named, item)
				seen[item.name] = true
			}
			if a := m.set.aliases[aliasKey{runAsAlias, item.name}]; a != nil && item.kind == aliasName && !seen[" "+item.name] {
				seen[" "+item.name] = true
				add(a.members)
			}
		}
	}
	for _, s := range specs {
		if s.runAs != nil {
			add(s.runAs.groups)
		}
	}
	return named
}

func (m *matcher) isGroup(item member, g account.Group) bool {
	return (item.kind == word || item.kind == aliasName) && (isID(item.name, g.GID) || m.sameName(item.name, g.Name, m.foldGroups))
}

// permits reports whether a run-as list, which is nil if a rule has none, matches a request.
func (m *matcher) permits(list *runAs, r request) bool {
	answer := m.permitsInSudo(list, r)
	if m.dialect.rust {
		if rust := m.permitsInRust(list, r); rust != answer && m.isRust() {
			return rust
		}
	}
	return answer
}

// permitsInRust is how sudo-rs matches. The target's own groups need no permission, and nor does the
// caller's own account where only the group changes.
func (m *matcher) permitsInRust(list *runAs, r request) bool {
	ownGroup := r.groups == nil || r.ownGroup
	if list == nil {
		return r.user.UID == 0 && ownGroup
	}
	user := r.user.UID == m.caller.UID && (!ownGroup || list.users == nil) || m.list(list.users, m.targetQuery(r, nil)) == allow
	return user && (ownGroup || m.list(list.groups, m.groupQuery(r, nil)) == allow)
}

func (m *matcher) permitsInSudo(list *runAs, r request) bool {
	current := m.permitsNow(list, r)
	if r.groups == nil || !m.dialect.old {
		return current
	}
	if old := m.permittedBefore(list, r); old != current && (!m.dialect.current || m.ask(sudoIs, "is older than 1.9.14")) {
		return old
	}
	return current
}

func (m *matcher) permitsNow(list *runAs, r request) bool {
	var user bool
	switch {
	case list == nil:
		user = m.isDefaultTarget(r.user)
		list = &runAs{}
	case list.users == nil:
		user = r.user.Name == m.caller.Name
	default:
		user = m.list(list.users, m.targetQuery(r, nil)) == allow
	}
	return user && (r.groups == nil || orAllow(m.list(list.groups, m.groupQuery(r, nil)), r.ownGroup) == allow)
}

// permittedBefore is how sudo before 1.9.14 matches a request with a group. It takes any group for a
// rule with no list, ignores the users if there is no -u, and holds each alias against the whole request.
func (m *matcher) permittedBefore(list *runAs, r request) bool {
	if list == nil {
		if !r.groupOnly {
			return m.isDefaultTarget(r.user)
		}
		list = &runAs{}
	}
	both := func(user, group result) result {
		user = orAllow(user, r.user.Name == m.caller.Name)
		group = orAllow(group, r.ownGroup)
		return min(user, group)
	}
	user := silent
	if !r.groupOnly {
		user = m.list(list.users, m.targetQuery(r, func(user result) result { return both(user, silent) }))
	}
	return both(user, m.list(list.groups, m.groupQuery(r, func(group result) result { return both(silent, group) }))) == allow
}

func orAllow(r result, fallback bool) result {
	if r == silent {
		return allowIf(fallback)
	}
	return r
}

func (m *matcher) isDefaultTarget(u account.User) bool {
	return m.isUser(member{kind: word, name: m.runAsDefault}, u)
}

func (m *matcher) targetQuery(r request, adjust func(result) result) *listQuery {
	return &listQuery{kind: runAsAlias, adjust: adjust, matches: func(item member) bool { return m.isUser(item, r.user) }}
}

func (m *matcher) groupQuery(r request, adjust func(result) result) *listQuery {
	return &listQuery{kind: runAsAlias, adjust: adjust, matches: func(item member) bool { return m.isGroup(item, r.groups[0]) }}
}
