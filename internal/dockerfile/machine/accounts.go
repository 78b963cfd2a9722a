package machine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-crypt/x/crypt"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

var accountPrograms = map[string]program{
	"useradd": asRoot(useradd), "adduser": asRoot(adduser), "usermod": asRoot(usermod), "userdel deluser": asRoot(deluser),
	"groupadd addgroup": asRoot(groupadd), "groupmod": asRoot(groupmod), "groupdel delgroup": asRoot(delgroup),
	"gpasswd": asRoot(gpasswd), "chpasswd": asRoot(chpasswd), "passwd": asRoot(passwd),
	"id whoami": identify, "getent": getent, "openssl mkpasswd": hashPassword,
}

func asRoot(play program) program {
	return func(p *process, name string, args []string) status {
		p.NeededRoot = p.NeededRoot || !p.elevated && !p.doubtful()
		return play(p, name, args)
	}
}

const useraddValued = "u uid g gid G groups d home-dir home s shell p password c comment k skel K key " +
	"e expiredate f inactive b base-dir"

// Valued lists the options that take a value, for each program that puts an account into a group.
var Valued = map[string]string{
	"useradd":  useraddValued,
	"usermod":  useraddValued + " l login",
	"adduser":  "u uid gid ingroup G h home s shell g gecos comment k",
	"addgroup": "g gid K key p password U users",
	"gpasswd":  "a add d delete M members A administrators",
}

func useradd(p *process, _ string, args []string) status {
	o, operands := getopt(args, Valued["useradd"])
	name := lastOf(operands)
	if name == "" {
		return presumed
	}
	group := o.Value("g gid")
	if group == "" && o.Has("N no-user-group") {
		group = "users"
	}
	p.addUser(account{
		name: name, uid: o.Value("u uid"), group: group, home: o.Value("d home-dir home"), shell: o.Value("s shell"),
		system: o.Has("r system"), makeHome: o.Has("m create-home") || p.family == redHat && !o.Has("M r system no-create-home"),
	})
	p.join(name, splitList(o.Value("G groups"))...)
	if o.Has("p password") {
		p.setPassword(name, o.Value("p password"))
	}
	return presumed
}

// adduser is Debian's, BusyBox's, or on Red Hat another name for useradd.
func adduser(p *process, program string, args []string) status {
	if p.family == redHat {
		return useradd(p, program, args)
	}
	o, operands := getopt(args, Valued["adduser"])
	switch {
	case len(operands) == 0:
		return failed
	case len(operands) == 2 && !unknown.Is(operands[0]) || len(operands) == 2 && p.lookup(passwdFile, operands[0]) != nil:
		p.join(p.user(operands[0])[nameField], operands[1])
		return presumed
	case o.Has("group") && !o.Has("system"):
		p.addGroup(operands[0], o.Value("gid"), firstOrdinaryID)
		return presumed
	}
	p.addUser(account{
		name: lastOf(operands), uid: o.Value("u uid"), group: o.Value("G ingroup gid"), home: o.Value("h home"),
		shell: o.Value("s shell"), system: o.Has("S system"), makeHome: !o.Has("H no-create-home"),
	})
	p.join(lastOf(operands), o.All("G")...)
	return presumed
}

func usermod(p *process, _ string, args []string) status {
	o, operands := getopt(args, Valued["usermod"])
	if len(operands) == 0 {
		return failed
	}
	r := p.user(lastOf(operands))
	name, groups := r[nameField], splitList(o.Value("G groups"))
	if o.Has("r remove") {
		p.leave(name, func(group string) bool { return slices.Contains(groups, group) })
	} else if o.Has("G groups") {
		p.leave(name, func(group string) bool { return !o.Has("a append") && !slices.Contains(groups, group) })
		p.join(name, groups...)
	}
	if o.Has("p password") {
		p.setPassword(name, o.Value("p password"))
	}
	if o.Has("L lock") {
		p.lock(name)
	}
	if o.Has("g gid") {
		p.set(passwdFile, name, gidField, strconv.Itoa(p.groupID(o.Value("g gid"))))
	}
	if uid := o.Value("u uid"); unknown.In(uid) {
		p.ids[uid] = r.number(idField)
	} else if uid != "" {
		p.set(passwdFile, name, idField, uid)
		p.execute([]string{"chown", "-R", uid, "/home/" + name})
	}
	if home := o.Value("d home-dir home"); home != "" {
		p.set(passwdFile, name, homeField, home)
		if o.Has("m move-home") && p.Stat(r.text(homeField)).IsDir() && r.text(homeField) != "/" {
			p.execute([]string{"mv", "-T", r.text(homeField), home})
		}
	}
	if login := o.Value("l login"); login != "" {
		p.rename(name, login)
	}
	return presumed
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

func deluser(p *process, program string, args []string) status {
	o, operands := getopt(args, "")
	if len(operands) == 2 || o.Has("group") {
		return delgroup(p, program, operands)
	}
	name := lastOf(operands)
	if r := p.lookup(passwdFile, name); r != nil && o.Has("r remove remove-home") && r.text(homeField) != "" {
		p.remove(r.text(homeField))
	}
	p.leave(name, func(string) bool { return true })
	p.drop(name, passwdFile, shadowFile, groupFile, gshadowFile)
	return presumed
}

func delgroup(p *process, _ string, args []string) status {
	if _, operands := getopt(args, ""); len(operands) == 2 {
		p.leave(operands[0], func(group string) bool { return group == operands[1] })
	} else {
		p.drop(lastOf(operands), groupFile, gshadowFile)
	}
	return presumed
}

func groupadd(p *process, _ string, args []string) status {
	o, operands := getopt(args, Valued["addgroup"])
	first := firstOrdinaryID
	if o.Has("r S system") {
		first = firstSystemID
	}
	switch len(operands) {
	case 1:
		p.addGroup(operands[0], o.Value("g gid"), first)
		for _, user := range splitList(o.Value("U users")) {
			p.join(user, operands[0])
		}
	case 2:
		p.join(p.user(operands[0])[nameField], operands[1])
	}
	return presumed
}

func groupmod(p *process, _ string, args []string) status {
	o, operands := getopt(args, "g gid n new-name p password U users")
	name := lastOf(operands)
	old := p.groupID(name)
	if gid := o.Value("g gid"); unknown.In(gid) {
		p.ids[gid] = old
	} else if gid != "" {
		p.set(groupFile, name, idField, gid)
		p.update(passwdFile, func(r row) row {
			if r[gidField] == strconv.Itoa(old) {
				r[gidField] = gid
			}
			return r
		})
	}
	for _, user := range splitList(o.Value("U users")) {
		p.join(user, name)
	}
	for _, t := range []table{groupFile, gshadowFile} {
		p.set(t, name, nameField, cmp.Or(o.Value("n new-name"), name))
	}
	return presumed
}

func gpasswd(p *process, _ string, args []string) status {
	o, operands := getopt(args, Valued["gpasswd"])
	for _, user := range splitList(o.Value("a add M members")) {
		p.join(p.user(user)[nameField], lastOf(operands))
	}
	p.leave(o.Value("d delete"), func(group string) bool { return group == lastOf(operands) })
	return presumed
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
	name, file := p.user(user)[nameField], shadowFile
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

func chpasswd(p *process, _ string, args []string) status {
	o, _ := getopt(args, "c crypt-method s")
	for line := range strings.Lines(p.stdin) {
		user, password, ok := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		if !ok || p.Exhausted() {
			continue
		}
		if !o.Has("e encrypted") {
			password = hashOf(password)
		}
		p.setPassword(user, password)
	}
	return presumed
}

func passwd(p *process, _ string, args []string) status {
	o, operands := getopt(args, "a n x w i")
	user := cmp.Or(lastOf(operands), strconv.Itoa(p.owner.UID))
	switch typed, _, _ := strings.Cut(p.stdin, "\n"); {
	case o.Has("l lock"):
		p.lock(user)
	case o.Has("d delete"):
		p.setPassword(user, "")
	case typed != "":
		p.setPassword(user, hashOf(typed))
	}
	return presumed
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
