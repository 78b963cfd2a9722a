package command

import (
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// An Action is what a program does to the accounts.
type Action uint8

// The actions.
const (
	AddUser Action = iota + 1
	ChangeUser
	RemoveUser
	AddGroup
	ChangeGroup
	RemoveGroup
	// SetPasswords takes lines of NAME:PASSWORD from the input.
	SetPasswords
)

// An Account is a change to one account or group. What is empty stays, or gets its default.
type Account struct {
	Action        Action
	Name, NewName argv.Value
	// ID is the uid or the gid, and Group an account's primary group.
	ID, Group   argv.Value
	Home, Shell argv.Value
	// Joins and Leaves hold groups of an account. With OnlyThose, it leaves all that it does not join.
	Joins, Leaves []argv.Value
	OnlyThose     bool
	// Members holds the accounts that join a group.
	Members []argv.Value
	// SetsPassword says that the password becomes Hash, or else what the input holds.
	SetsPassword bool
	Hash         *argv.Value
	Locks        bool
	// SharesID allows an ID that is in use.
	SharesID bool
	System   bool
	// WithHome says that the home is made, moved or removed along with the account.
	WithHome bool
}

const userOptions = "u uid g gid G groups d home-dir home s shell p password c comment e expiredate f inactive "

var accountRows = map[string]row{
	"useradd": {
		flags:  "l m M N o r U create-home no-create-home no-log-init no-user-group non-unique system user-group badname",
		valued: userOptions + "K key b base-dir k skel", output: Silence, operands: useradd,
	},
	"usermod": {
		flags:  "a m o r L U append lock move-home non-unique remove unlock",
		valued: userOptions + "l login", output: Silence, operands: usermod,
	},
	// Debian's and BusyBox's differ only in how they spell their options.
	"adduser": {
		flags:  "D H S q disabled-login disabled-password group no-create-home quiet system allow-bad-names force-badname",
		valued: "u uid gid ingroup G h home s shell g gecos comment k", helpers: true, operands: adduser,
	},
	"groupadd addgroup": {
		flags: "f o r S q force non-unique quiet system", valued: "g gid K key U users", output: Silence, operands: groupadd,
	},
	"groupmod":                          {flags: "a o append non-unique", valued: "g gid n new-name U users", output: Silence, operands: groupmod},
	"userdel deluser groupdel delgroup": {flags: "f r q force group quiet remove remove-home system", operands: removeAccount},
	"gpasswd":                           {valued: "a add d delete M members", operands: gpasswd},
	"passwd":                            {flags: "d l u S q delete lock status stdin unlock", valued: "a n x w i", operands: passwd},
	"chpasswd": {
		flags: "e m encrypted", valued: "c crypt-method s", output: Silence,
		operands: func(c *Command) { c.Account = &Account{Action: SetPasswords, SetsPassword: true} },
	},
}

func (c *Command) lastOperand() argv.Value {
	if len(c.Operands) == 0 {
		return argv.Value{}
	}
	return c.Operands[len(c.Operands)-1]
}

// list returns the names in the values of options that divide them by commas.
func (c *Command) list(options string) (names []argv.Value) {
	for _, value := range c.Options.All(options) {
		for name := range strings.FieldsFuncSeq(value.Text, func(r rune) bool { return r == ',' }) {
			names = append(names, value.Part(name))
		}
	}
	return names
}

func shadowUser(c *Command, action Action) *Account {
	o := c.Options
	c.Account = &Account{
		Action: action, Name: c.lastOperand(), ID: o.Value("u uid"), Group: o.Value("g gid"), Joins: c.list("G groups"),
		Home: o.Value("d home-dir home"), Shell: o.Value("s shell"), SharesID: o.Has("o non-unique"),
		WithHome: o.Has("m create-home move-home"), SetsPassword: o.Has("p password"),
	}
	if c.Account.SetsPassword {
		c.Account.Hash = new(o.Value("p password"))
	}
	return c.Account
}

func useradd(c *Command) {
	a := shadowUser(c, AddUser)
	a.System = c.Has("r system")
	if a.Group.Text == "" && c.Has("N no-user-group") {
		a.Group = argv.Literal("users")
	}
}

func usermod(c *Command) {
	a := shadowUser(c, ChangeUser)
	a.NewName = c.Options.Value("l login")
	a.Locks = c.Has("L lock")
	a.OnlyThose = c.Has("G groups") && !c.Has("a append r remove")
	if c.Has("r remove") {
		a.Leaves = a.Joins
		a.Joins = nil
	}
}

// joining covers the form of adduser and addgroup that names an account and a group.
func joining(c *Command) bool {
	if len(c.Operands) == 2 {
		c.Account = &Account{Action: ChangeUser, Name: c.Operands[0], Joins: c.Operands[1:]}
	}
	return c.Account != nil
}

func adduser(c *Command) {
	switch o := c.Options; {
	case joining(c):
	case o.Has("group") && !o.Has("system"):
		c.Account = &Account{Action: AddGroup, Name: c.lastOperand(), ID: o.Value("gid")}
	default:
		c.Account = &Account{
			Action: AddUser, Name: c.lastOperand(), ID: o.Value("u uid"), Group: o.Value("G ingroup gid"), Joins: o.All("G"),
			Home: o.Value("h home"), Shell: o.Value("s shell"), System: o.Has("S system"), WithHome: !o.Has("H no-create-home"),
		}
	}
}

func groupadd(c *Command) {
	if !joining(c) {
		c.Account = &Account{
			Action: AddGroup, Name: c.lastOperand(), ID: c.Options.Value("g gid"), Members: c.list("U users"),
			System: c.Has("r S system"), SharesID: c.Has("o non-unique"),
		}
	}
}

func groupmod(c *Command) {
	c.Account = &Account{
		Action: ChangeGroup, Name: c.lastOperand(), NewName: c.Options.Value("n new-name"), ID: c.Options.Value("g gid"),
		Members: c.list("U users"), SharesID: c.Has("o non-unique"),
	}
}

func removeAccount(c *Command) {
	switch {
	case len(c.Operands) == 2:
		c.Account = &Account{Action: ChangeUser, Name: c.Operands[0], Leaves: c.Operands[1:]}
	case strings.Contains(c.Name, "group") || c.Has("group"):
		c.Account = &Account{Action: RemoveGroup, Name: c.lastOperand()}
	default:
		c.Account = &Account{Action: RemoveUser, Name: c.lastOperand(), WithHome: c.Has("r remove remove-home")}
	}
}

func gpasswd(c *Command) {
	switch {
	case c.Has("d delete"):
		c.Account = &Account{Action: ChangeUser, Name: c.Options.Value("d delete"), Leaves: c.Operands}
	case c.Has("a add M members"):
		c.Account = &Account{Action: ChangeGroup, Name: c.lastOperand(), Members: c.list("a add M members")}
	default:
		c.gap("a group's password")
	}
}

// passwd leaves the name empty if the caller's own password is meant.
func passwd(c *Command) {
	c.Account = &Account{Action: ChangeUser, Name: c.lastOperand(), Locks: c.Has("l lock"), SetsPassword: !c.Has("l lock S status")}
	if c.Has("d delete") {
		c.Account.Hash = new(argv.Value)
	}
}
