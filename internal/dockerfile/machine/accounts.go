package machine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-crypt/x/crypt"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

var accountPrograms = map[string]program{
	"useradd adduser usermod userdel deluser groupadd addgroup groupmod groupdel delgroup gpasswd chpasswd passwd": asRoot(manageAccounts),

	"id whoami": identify, "getent": getent, "openssl mkpasswd": hashPassword,
}

func asRoot(play program) program {
	return func(p *process, name string, args []string) status {
		p.NeededRoot = p.NeededRoot || !p.elevated && !p.doubtful()
		return play(p, name, args)
	}
}

func manageAccounts(p *process, name string, args []string) status {
	if name == "adduser" && p.family == redHat { // there it is another name for useradd
		name = "useradd"
	}
	c := command.ReadWords(name, args)
	switch a := c.Account; {
	case a == nil:
	case a.Action == command.SetPasswords:
		p.setPasswords(c.Has("e encrypted"))
	case a.Name.Text == "" && name != "passwd":
	case a.Action == command.AddUser:
		p.newUser(a, a.WithHome || p.family == redHat && !a.System && !c.Has("M no-create-home"))
	case a.Action == command.ChangeUser && name == "adduser" && unknown.Is(a.Name.Text) && p.lookup(passwdFile, a.Name.Text) == nil:
		p.addUser(account{name: a.Joins[0].Text, makeHome: true}) // its options are in a variable
	case a.Action == command.ChangeUser:
		p.changeUser(a)
	case a.Action == command.RemoveUser:
		p.removeUser(a)
	case a.Action == command.RemoveGroup:
		p.drop(a.Name.Text, groupFile, gshadowFile)
	default:
		p.changeGroup(a)
	}
	return assumedOK
}

func (p *process) newUser(a *command.Account, makeHome bool) {
	p.addUser(account{
		name: a.Name.Text, uid: a.ID.Text, group: a.Group.Text, home: a.Home.Text, shell: a.Shell.Text,
		system: a.System, makeHome: makeHome,
	})
	p.join(a.Name.Text, argv.Texts(a.Joins)...)
	if a.Hash != nil {
		p.setPassword(a.Name.Text, a.Hash.Text)
	}
}

func (p *process) changeUser(a *command.Account) {
	r := p.user(cmp.Or(a.Name.Text, strconv.Itoa(p.owner.UID)))
	name := r[nameField]
	joins := argv.Texts(a.Joins)
	p.leave(name, func(group string) bool {
		return slices.Contains(argv.Texts(a.Leaves), group) || a.OnlyThose && !slices.Contains(joins, group)
	})
	p.join(name, joins...)
	switch typed, _, _ := strings.Cut(p.stdin, "\n"); {
	case a.Locks:
		p.lock(name)
	case a.Hash != nil:
		p.setPassword(name, a.Hash.Text)
	case a.SetsPassword && typed != "":
		p.setPassword(name, hashOf(typed))
	}
	if a.Group.Text != "" {
		p.set(passwdFile, name, gidField, strconv.Itoa(p.groupID(a.Group.Text)))
	}
	if uid := a.ID.Text; unknown.In(uid) {
		p.ids[uid] = r.number(idField)
	} else if uid != "" {
		p.set(passwdFile, name, idField, uid)
		p.execute([]string{"chown", "-R", uid, "/home/" + name})
	}
	if home := a.Home.Text; home != "" {
		p.set(passwdFile, name, homeField, home)
		if a.WithHome && p.Stat(r.text(homeField)).IsDir() && r.text(homeField) != "/" {
			p.execute([]string{"mv", "-T", r.text(homeField), home})
		}
	}
	if a.NewName.Text != "" {
		p.rename(name, a.NewName.Text)
	}
}

func (p *process) removeUser(a *command.Account) {
	name := a.Name.Text
	if r := p.lookup(passwdFile, name); r != nil && a.WithHome && r.text(homeField) != "" {
		p.remove(r.text(homeField))
	}
	p.leave(name, func(string) bool { return true })
	p.drop(name, passwdFile, shadowFile, groupFile, gshadowFile)
}

// changeGroup adds a group, or changes one.
func (p *process) changeGroup(a *command.Account) {
	name := a.Name.Text
	gid := a.ID.Text
	switch {
	case a.Action == command.AddGroup && a.System:
		p.addGroup(name, gid, firstSystemID)
	case a.Action == command.AddGroup:
		p.addGroup(name, gid, firstOrdinaryID)
	case unknown.In(gid):
		p.ids[gid] = p.groupID(name)
	case gid != "":
		old := strconv.Itoa(p.groupID(name))
		p.set(groupFile, name, idField, gid)
		p.update(passwdFile, func(r row) row {
			if r[gidField] == old {
				r[gidField] = gid
			}
			return r
		})
	}
	for _, member := range a.Members {
		p.join(p.user(member.Text)[nameField], name)
	}
	if a.NewName.Text != "" {
		p.groupID(name)
		p.set(groupFile, name, nameField, a.NewName.Text)
		p.set(gshadowFile, name, nameField, a.NewName.Text)
	}
}

func (p *process) setPasswords(hashed bool) {
	for line := range strings.Lines(p.stdin) {
		user, password, ok := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		if !ok || p.Exhausted() {
			continue
		}
		if !hashed {
			password = hashOf(password)
		}
		p.setPassword(user, password)
	}
}

func (m *Machine) rename(user, name string) {
	m.set(passwdFile, user, nameField, name)
	m.set(shadowFile, user, nameField, name)
	m.changeMembers(func(_ string, members []string) []string {
		if i := slices.Index(members, user); i >= 0 {
			members[i] = name
		}
		return members
	})
}

// hashOf uses the cheapest scheme that the rules judge, since the hash guards nothing.
func hashOf(password string) string {
	const salt, longest = "sketch", 256
	return "$1$" + salt + "$" + string(crypt.KeyMD5Crypt([]byte(password[:min(len(password), longest)]), []byte(salt)))
}

func (p *process) setPassword(user, hash string) {
	p.steps += 20
	if unknown.In(hash) {
		hash = hashOf(unknown.Output)
	}
	name := p.user(user)[nameField]
	file := shadowFile
	if p.Stat(string(shadowFile)) == nil {
		file = passwdFile
	}
	p.set(file, name, passwordField, hash)
}

func (p *process) lock(user string) {
	if !p.doubtful() {
		p.setPassword(user, "!")
	}
}

func hashPassword(p *process, program string, args []string) status {
	_, operands := getopt(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-stdin" }), "m method S")
	if program == "openssl" {
		if len(operands) == 0 || operands[0] != "passwd" {
			return p.unknownProgram()
		}
		operands = operands[1:]
	}
	p.steps += 20
	p.print(hashOf(cmp.Or(lastOf(operands), strings.TrimSuffix(p.stdin, "\n"))) + "\n")
	return succeeded
}

func identify(p *process, program string, args []string) status {
	o, operands := getopt(args, "")
	r := p.lookup(passwdFile, cmp.Or(lastOf(operands), strconv.Itoa(p.owner.UID)))
	answer := unknown.Output
	switch {
	case r == nil:
	case program == "whoami", o.Has("u user") && o.Has("n name"):
		answer = r[nameField]
	case o.Has("u user"):
		answer = r[idField]
	case o.Has("g group") && !o.Has("n name"):
		answer = r[gidField]
	}
	p.print(answer + "\n")
	return p.exists(r != nil)
}

func getent(p *process, _ string, args []string) status {
	if len(args) != 2 || args[0] != "passwd" && args[0] != "group" {
		return p.unknownProgram()
	}
	r := p.lookup(table("/etc/"+args[0]), args[1])
	if r != nil || !p.exact {
		p.print(cmp.Or(strings.Join(r, ":"), unknown.Output) + "\n")
	}
	return p.exists(r != nil)
}
