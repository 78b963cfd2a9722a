package sudoers

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
)

func (m *matcher) matchesHost(hosts []member) bool {
	return m.list(hosts, &listQuery{kind: hostAlias, matches: func(item member) bool {
		switch item.kind {
		case netgroup:
			return m.ask(inOtherGroup, "the host in "+item.name)
		case address:
			return m.ask(hostAddress, item.name)
		default:
			return m.onHost(item.name)
		}
	}}) == allow
}

// onHost matches a name or a glob. One with a dot is held against the full host name, and any other
// against its first label.
func (m *matcher) onHost(name string) bool {
	name = strings.ToLower(name)
	short, _, dotted := strings.Cut(name, ".")
	settled := &m.shortHost
	if dotted {
		settled = &m.longHost
	}
	switch {
	case strings.Trim(name, "*") == "":
		return true
	case hasWildcard(name) && *settled == "":
		return m.ask(hostMatches, name)
	case hasWildcard(name):
		return m.hostFits(name, *settled)
	case dotted && !m.onHost(short):
		return false
	case *settled == "" && !m.contradicts(name, dotted) && m.ask(hostIs, name):
		*settled = name
	}
	return *settled == name
}

// contradicts reports whether a host name goes against what was answered about globs.
func (m *matcher) contradicts(name string, dotted bool) bool {
	m.spend(len(m.asked))
	return slices.ContainsFunc(m.asked, func(q question) bool {
		return q.kind == hostMatches && strings.Contains(q.subject, ".") == dotted && m.hostFits(q.subject, name) != m.answers[q]
	})
}

func (m *matcher) hostFits(glob, name string) bool {
	if re := m.globs.compile(glob, pattern.NoGlobCase); re != nil {
		return re.MatchString(name)
	}
	return m.ask(hostMatches, glob)
}

// inHostFile reports whether the host is the one whose name led to an entry's file. Unlike a list
// of hosts, a file name tells case apart, so another spelling of the host does not read the file.
func (m *matcher) inHostFile(e placed) bool {
	return m.onHost(e.host) && !m.ask(hostIs, "another spelling of "+e.host)
}
