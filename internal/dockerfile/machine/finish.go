package machine

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

// grantedProgram matches a command of a sudo or doas rule.
var grantedProgram = regexp.MustCompile(`(?m)(?:[:,)=]|\bcmd)[ \t]*(/[\w./+-]*\w)(?:[\s,]|$)`)

// AssumeGrantedPrograms adds the programs that rules of sudo and doas name, and that the real build
// may have. A grant of a missing program would read as closed.
func (m *Machine) AssumeGrantedPrograms() {
	if m.exact {
		return
	}
	for _, name := range []string{sudoersPath, sudoersPath + ".d", "/etc/doas.conf", "/etc/doas.d"} {
		top := m.Stat(name)
		if top == nil {
			continue
		}
		for f := range top.Walk() {
			content, _ := m.Read(f)
			for number, line := range strings.Split(content, "\n") {
				for _, match := range grantedProgram.FindAllStringSubmatch(strings.ReplaceAll(line, ",", " ,"), -1) {
					isRule := !strings.HasPrefix(line, "Defaults") && !strings.HasPrefix(line, "#")
					if isRule && m.Stat(match[1]) == nil && !m.WasRemoved(match[1]) {
						m.Now = f.OriginOf(number + 1)
						m.Chmod(m.assume(match[1], false), "+x")
					}
				}
			}
		}
	}
}

// AssumeGroup adds a group that the machine's files lack.
func (m *Machine) AssumeGroup(name string) { m.groupID(name) }

// UserSpec returns a value of USER as the machine's files know it, and adds an account or a group that they lack.
func (m *Machine) UserSpec(spec string) string {
	name, group, hasGroup := strings.Cut(spec, ":")
	if r := m.user(name); unknown.In(name) {
		name = r[nameField]
	}
	if !hasGroup {
		return name
	}
	id := strconv.Itoa(m.groupID(group))
	if unknown.In(group) {
		group = id
	}
	if i := slices.IndexFunc(m.rows(groupFile), func(r row) bool { return r.text(idField) == id }); i >= 0 {
		m.Claim(m.Stat(string(groupFile)), i+1) // a rule reports the membership there
	}
	return name + ":" + group
}
