package shell

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

// A User is the account that a process runs as. The zero value is one that is not known.
type User struct {
	Name        string
	UID, GID    int
	Home, Shell string
	// Launched says that the launch names the account, and Name is empty.
	Launched bool
}

// UserOf returns an identity's account.
func UserOf(id account.Identity) User {
	return User{Name: id.DisplayName(), UID: id.UID, GID: id.GID, Home: id.Home, Shell: id.Shell}
}

// Root is the account that a system without any file of accounts has too.
var Root = User{Name: "root", Home: "/root"}

// IsRoot reports whether the account is known to have uid 0.
func (u User) IsRoot() bool { return u.Name != "" && u.UID == 0 }

// MayBeRoot is also true of an account that is not known. One that the launch names is root only by request.
func (u User) MayBeRoot() bool { return u.UID == 0 && !u.Launched }

// accounts holds what the traced steps have done to the image's accounts. Any branch may have been
// taken, so a name or a number stands for all that it ever did.
type accounts struct {
	users  map[string][]User
	groups map[string][]account.Group
	// renumbered holds the accounts whose IDs may no longer be the image's.
	renumbered map[string]bool
}

func newAccounts() accounts {
	return accounts{map[string][]User{}, map[string][]account.Group{}, map[string]bool{}}
}

func (a accounts) add(other accounts) {
	maps.Copy(a.users, other.users)
	maps.Copy(a.groups, other.groups)
	maps.Copy(a.renumbered, other.renumbered)
}

func (a accounts) addUser(u User, keys ...string) {
	for _, key := range keys {
		if !slices.Contains(a.users[key], u) && len(a.users[key]) < maxVersions {
			a.users[key] = append(slices.Clip(a.users[key]), u)
		}
	}
}

// listed returns the accounts that have a name or a number, and whether the image has one.
func (p process) listed(key string) (users []User, inImage bool) {
	if p.Accounts != nil && key != "" {
		if id, err := p.Accounts.Resolve(key); err == nil && id.Name != "" {
			users = []User{UserOf(id)}
		}
	}
	if len(users) == 0 && (key == "root" || key == "0") {
		users = []User{Root}
	}
	inImage = len(users) > 0
	for _, made := range p.accounts.users[key] {
		if !slices.Contains(users, made) {
			users = append(users, made)
		}
	}
	return users, inImage
}

// users returns the accounts that NAME or NAME:GROUP may stand for. An agent that names the account names root.
func (p process) users(spec Value) []User {
	text, _, _ := strings.Cut(strings.TrimPrefix(spec.Text, "#"), ":")
	switch name := spec.Part(text); {
	case name.Chosen():
		return []User{Root}
	case !name.Known():
		return []User{{Launched: name.Trusted()}}
	}
	if users, _ := p.listed(text); len(users) > 0 {
		return users
	}
	if uid, err := strconv.ParseUint(text, 10, 31); err == nil {
		return []User{UserOf(account.Identity{User: account.User{UID: int(uid)}})}
	}
	return []User{{}}
}

func (p process) groups(key string) (groups []account.Group, inImage bool) {
	var group account.Group
	if gid, err := strconv.Atoi(key); p.Accounts != nil && err == nil {
		group, inImage = p.Accounts.GroupByID(gid)
	} else if p.Accounts != nil {
		group, inImage = p.Accounts.Group(key)
	}
	if inImage {
		groups = append(groups, group)
	}
	return append(groups, p.accounts.groups[key]...), inImage
}

// freeID returns the first number for an ordinary account or group that is not taken.
func freeID(taken func(key string) bool) int {
	const first, last = 1000, 1100
	id := first
	for id < last && taken(strconv.Itoa(id)) {
		id++
	}
	return id
}

func (p process) changeAccounts(call *Call) {
	switch a := call.Account; {
	case !a.Name.Known():
	case a.Action == command.AddUser:
		p.addUser(call)
	case a.Action == command.ChangeUser:
		p.changeUser(a)
	case a.Action == command.AddGroup, a.Action == command.ChangeGroup:
		p.addGroup(a)
	}
}

func (p process) addUser(call *Call) {
	a := call.Account
	if _, exists := p.listed(a.Name.Text); exists {
		return
	}
	u := User{Name: a.Name.Text, Home: cmp.Or(a.Home.Text, "/home/"+a.Name.Text), Shell: a.Shell.Text}
	uid, err := strconv.Atoi(a.ID.Text)
	if err != nil {
		uid = freeID(func(key string) bool {
			_, exists := p.listed(key)
			return exists
		})
		p.accounts.renumbered[u.Name] = true
	}
	if _, taken := p.listed(strconv.Itoa(uid)); taken && !a.SharesID {
		return
	}
	u.UID = uid
	u.GID = uid
	if groups, _ := p.groups(a.Group.Text); len(groups) > 0 {
		u.GID = groups[0].GID
	}
	p.accounts.addUser(u, u.Name, strconv.Itoa(uid))
	if a.WithHome {
		home := argv.Launched.Part(u.Home)
		p.change(call, command.Change{Path: home, Owner: a.Name, KeepsLink: true, Directory: true})
	}
}

// changeUser keeps an account's uid, since its files and its rights go along, unless it gets that of another.
func (p process) changeUser(a *command.Account) {
	users, _ := p.listed(a.Name.Text)
	if len(users) == 0 {
		return
	}
	u := users[0]
	if a.ID.Text != "" || a.Group.Text != "" {
		p.accounts.renumbered[u.Name] = true
	}
	others, taken := p.listed(a.ID.Text)
	switch {
	case taken && a.SharesID:
		u.UID = others[0].UID
	case !taken && a.ID.Known() && a.ID.Text != "":
		p.accounts.addUser(u, a.ID.Text)
	}
	if a.Group.Text == "0" || a.Group.Text == "root" {
		u.GID = 0
	}
	if a.Home.Known() {
		u.Home = cmp.Or(a.Home.Text, u.Home)
	}
	if u != users[0] {
		p.accounts.addUser(u, u.Name)
	}
	if a.NewName.Known() && a.NewName.Text != "" {
		p.accounts.addUser(u, a.NewName.Text)
	}
}

func (p process) addGroup(a *command.Account) {
	group := account.Group{Name: cmp.Or(a.NewName.Text, a.Name.Text)}
	gid, err := strconv.Atoi(a.ID.Text)
	if err != nil {
		gid = freeID(func(key string) bool {
			_, exists := p.groups(key)
			return exists
		})
	}
	group.GID = gid
	if a.Action == command.ChangeGroup && err != nil {
		return
	}
	for _, key := range []string{group.Name, strconv.Itoa(gid)} {
		if !slices.Contains(p.accounts.groups[key], group) && len(p.accounts.groups[key]) < maxVersions {
			p.accounts.groups[key] = append(slices.Clip(p.accounts.groups[key]), group)
		}
	}
	users, _ := p.listed(a.Name.Text)
	if a.Action == command.ChangeGroup && gid == 0 && a.SharesID && len(users) > 0 {
		p.changeUser(&command.Account{Name: a.Name, Group: a.ID})
	}
}

// exists is the status of a search for an account or a group. Whether a step has made it may depend on a branch.
func exists(found, inImage bool) status {
	if found && !inImage {
		return undecided
	}
	return statusOf(found)
}

// candidates returns the accounts that a key may stand for. The launch is taken to name an ordinary one.
func (p process) candidates(key Value) (users []User, result status) {
	if key.Known() {
		users, inImage := p.listed(key.Text)
		return users, exists(len(users) > 0, inImage)
	}
	const firstOrdinary, nobody = 1000, 65534
	for _, u := range p.Accounts.Users() {
		if u.UID >= firstOrdinary && u.UID < nobody && len(users) < maxVersions {
			users = append(users, UserOf(p.Accounts.Login(u)))
		}
	}
	return users, undecided
}

// getent follows a look-up of one account or group.
func (p process) getent(call *Call) (options, status) {
	database := call.Verb()
	key := argv.Nth(call.Operands, 1)
	if strings.Contains(database, "hosts") {
		return one(factAbout(key)), undecided
	}
	if len(call.Operands) != 2 || p.Accounts == nil || !key.Trusted() {
		return one(argv.Blur(append(call.Args, argv.Unknown)...)), undecided
	}
	var lines options
	if !key.Known() {
		lines = one(argv.Launched)
	}
	switch database {
	case "passwd":
		users, result := p.candidates(key)
		for _, u := range users {
			for _, ids := range p.ids(u, fmt.Sprintf("%d:%d", u.UID, u.GID), hole+":"+hole).words() {
				line := argv.Literal(u.Name + ":x:").Plus(ids).Plus(argv.Launched.Part("::" + u.Home + ":" + u.Shell + "\n"))
				lines = lines.or(one(line))
			}
		}
		return orNothing(lines, result), result
	case "group":
		groups, inImage := p.groups(key.Text)
		for _, g := range groups { // its members are left open
			lines = lines.or(one(argv.Fact.Part(fmt.Sprintf("%s:x:%d:%s\n", g.Name, g.GID, hole))))
		}
		if !key.Known() {
			return lines, undecided
		}
		return orNothing(lines, exists(len(groups) > 0, inImage)), exists(len(groups) > 0, inImage)
	}
	return one(argv.Unknown), undecided
}

func orNothing(lines options, result status) options {
	if result == failure {
		return one(Value{})
	}
	return lines
}

// ids returns an account's numbers as the image has them, and also as the launch may have changed them.
func (p process) ids(u User, known, changed string) options {
	if p.accounts.renumbered[u.Name] {
		return anyOf(argv.Literal(known), argv.Fact.Part(changed))
	}
	return one(argv.Literal(known))
}

// whoIs follows id and whoami.
func (p process) whoIs(call *Call) (options, status) {
	users := []User{p.site.User}
	result := success
	if key := argv.Nth(call.Operands, 0); key.Text != "" {
		if !key.Known() || p.Accounts == nil {
			return one(factAbout(key)), undecided
		}
		users, result = p.candidates(key)
	}
	var lines options
	for _, u := range users {
		switch named := call.Has("n name"); {
		case u.Name == "" && !u.Launched:
			lines = lines.or(one(Value{Text: hole, Shape: argv.Plain}))
		case u.Launched:
			lines = lines.or(one(argv.Fact))
		case call.Name == "whoami", call.Has("u user") && named:
			lines = lines.or(one(argv.Literal(u.Name)))
		case call.Has("u user"):
			lines = lines.or(p.ids(u, strconv.Itoa(u.UID), hole))
		case call.Has("g group") && !named:
			lines = lines.or(p.ids(u, strconv.Itoa(u.GID), hole))
		case call.Has("g group"):
			lines = lines.or(one(p.groupName(u.GID)))
		default:
			lines = lines.or(one(argv.Fact))
		}
	}
	return orNothing(lines.cross(one(newline), glue), result), result
}

func (p process) groupName(gid int) Value {
	if groups, _ := p.groups(strconv.Itoa(gid)); len(groups) > 0 {
		return argv.Literal(groups[0].Name)
	}
	return Value{Text: hole, Shape: argv.Plain}
}
