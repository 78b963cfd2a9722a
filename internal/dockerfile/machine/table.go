package machine

import (
	"cmp"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

// A table is one of the files of accounts, which have a row per line and colons between fields.
type table string

const (
	passwdFile  table = "/etc/passwd"
	groupFile   table = "/etc/group"
	shadowFile  table = "/etc/shadow"
	gshadowFile table = "/etc/gshadow"
)

// The fields of a row.
const (
	nameField, passwordField, idField = 0, 1, 2
	gidField, homeField               = 3, 5
	membersField                      = 3
)

const firstOrdinaryID, firstSystemID = 1000, 100

type row []string

func (r row) text(field int) string {
	if field >= len(r) {
		return ""
	}
	return r[field]
}

func (r row) number(field int) int {
	n, _ := strconv.Atoi(r.text(field))
	return n
}

func (m *Machine) rows(t table) (rows []row) {
	content, _ := m.Read(m.Stat(string(t)))
	for line := range strings.Lines(content) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), ":"))
	}
	m.steps += len(rows) / 64
	return rows
}

// lookup returns the row that has a name or an ID, or nil.
func (m *Machine) lookup(t table, key string) row {
	if id, ok := m.ids[key]; ok {
		key = strconv.Itoa(id)
	}
	for _, r := range m.rows(t) {
		if len(r) > membersField && (r[nameField] == key || r[idField] == key) {
			return r
		}
	}
	return nil
}

// update passes each complete row through change, which returns nil to drop it, and appends more.
func (m *Machine) update(t table, change func(row) row, more ...row) {
	f := m.Stat(string(t))
	if f == nil && (t == shadowFile || t == gshadowFile) {
		return
	}
	var content strings.Builder
	for _, r := range m.rows(t) {
		if change != nil && len(r) > membersField {
			r = change(r)
		}
		if r != nil {
			content.WriteString(strings.Join(r, ":") + "\n")
		}
	}
	for _, r := range more {
		content.WriteString(strings.Join(r, ":") + "\n")
	}
	if old, _ := m.Read(f); old != content.String() {
		m.Write(m.Create(string(t), 0o644, memfs.Owner{}), content.String())
	}
}

// set changes one field of the row with a name.
func (m *Machine) set(t table, name string, field int, value string) {
	m.update(t, func(r row) row {
		if r[nameField] == name && field < len(r) {
			r[field] = value
		}
		return r
	})
}

// newID returns the ID that was asked for, or else a free one from first on.
func (m *Machine) newID(t table, wanted string, first int) string {
	if _, err := strconv.ParseUint(wanted, 10, 31); err == nil {
		return wanted
	}
	if id, ok := m.ids[wanted]; ok {
		return strconv.Itoa(id)
	}
	used := map[int]bool{}
	for _, r := range m.rows(t) {
		used[r.number(idField)] = true
	}
	for used[first] {
		first++
	}
	if unknown.In(wanted) {
		m.ids[wanted] = first
	}
	return strconv.Itoa(first)
}

func (m *Machine) addGroup(name, gid string, first int) row {
	if existing := m.lookup(groupFile, name); existing != nil {
		return existing
	}
	r := row{name, "x", m.newID(groupFile, gid, first), ""}
	m.update(groupFile, nil, r)
	m.update(gshadowFile, nil, row{name, "!", "", ""})
	return r
}

// An account is what useradd is told.
type account struct {
	name, uid, group, home, shell string
	system, makeHome              bool
}

// addUser keeps an account that is there. It may only have been assumed, so the command need not fail.
func (m *Machine) addUser(a account) row {
	if existing := m.lookup(passwdFile, a.name); existing != nil {
		return existing
	}
	first := firstOrdinaryID
	if a.system {
		first = firstSystemID
	}
	uid := m.newID(passwdFile, a.uid, first)
	gid := m.groupID(a.group)
	if a.group == "" {
		free := uid
		if m.lookup(groupFile, uid) != nil {
			free = ""
		}
		gid = m.addGroup(a.name, free, first).number(idField)
	}
	r := row{a.name, "x", uid, strconv.Itoa(gid), "", cmp.Or(a.home, "/home/"+a.name), cmp.Or(a.shell, "/bin/sh")}
	m.update(passwdFile, nil, r)
	m.update(shadowFile, nil, row{a.name, "!", "", "", "", "", "", "", ""})
	if a.makeHome && m.Stat(r[homeField]) == nil {
		m.MakeDir(r[homeField]+"/..", memfs.Owner{})
		m.Create(r[homeField], fs.ModeDir|0o755, memfs.Owner{UID: r.number(idField), GID: gid})
	}
	return r
}

func isNumber(text string) bool {
	_, err := strconv.ParseUint(text, 10, 32)
	return err == nil
}

// user returns the account with a name or an ID. A name that is missing is taken to come from the
// base or from a script, since the real build would fail without it.
func (m *Machine) user(key string) row {
	switch r := m.lookup(passwdFile, key); {
	case r != nil:
		return r
	case key == "" || key == "root" || key == "0":
		return row{"root", "x", "0", "0", "", "/root"}
	case isNumber(key):
		return row{key, "x", key, "0", "", "/"}
	}
	return m.addUser(account{name: key, makeHome: true})
}

// groupID is like user, for a group.
func (m *Machine) groupID(key string) int {
	switch {
	case key == "" || key == "root":
		return 0
	case isNumber(key):
		return row{key}.number(0)
	}
	if id, ok := m.ids[key]; ok {
		return id
	}
	return m.addGroup(key, "", firstSystemID).number(idField)
}

// Identity returns the owner of what a process of USER spec creates, and its home.
func (m *Machine) Identity(spec string) (owner memfs.Owner, home string) {
	name, group, _ := strings.Cut(spec, ":")
	r := m.user(name)
	owner = memfs.Owner{UID: r.number(idField), GID: r.number(gidField)}
	if group != "" {
		owner.GID = m.groupID(group)
	}
	return owner, cmp.Or(r.text(homeField), "/")
}

// Owner reads an owner as chown does. What spec leaves out is taken from current.
func (m *Machine) Owner(spec string, current memfs.Owner) memfs.Owner {
	name, group, hasColon := strings.Cut(spec, ":")
	if name != "" {
		r := m.user(name)
		current.UID = r.number(idField)
		if hasColon {
			current.GID = r.number(gidField)
		}
	}
	if group != "" {
		current.GID = m.groupID(group)
	}
	return current
}

// changeMembers edits the member list of every group, in both files.
func (m *Machine) changeMembers(change func(group string, members []string) []string) {
	for _, t := range []table{groupFile, gshadowFile} {
		m.update(t, func(r row) row {
			r[membersField] = strings.Join(change(r[nameField], splitList(r[membersField])), ",")
			return r
		})
	}
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (m *Machine) join(user string, groups ...string) {
	for _, key := range groups {
		r := m.lookup(groupFile, key)
		if r == nil {
			r = m.addGroup(key, key, firstSystemID)
		}
		m.changeMembers(func(group string, members []string) []string {
			if group != r[nameField] || slices.Contains(members, user) {
				return members
			}
			return append(members, user)
		})
	}
}

// leave takes a user out of the groups that match.
func (m *Machine) leave(user string, matches func(group string) bool) {
	if m.doubtful() {
		return
	}
	m.changeMembers(func(group string, members []string) []string {
		return slices.DeleteFunc(members, func(member string) bool { return member == user && matches(group) })
	})
}

func (m *Machine) drop(name string, tables ...table) {
	for _, t := range tables {
		m.update(t, func(r row) row {
			if r[nameField] == name && !m.doubtful() {
				return nil
			}
			return r
		})
	}
}
