package judge

import (
	"slices"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

func (j *judge) call(c *shell.Call) {
	if c.Absent && !c.Modelled { // its load covers whoever could put it there
		return
	}
	f := Flaw{Site: c.Site, Call: c}
	runs := "runs " + c.Name + " " + j.as(c.Site)
	j.arguments(f, runs)
	switch {
	case c.Kind() == program.Interactive && !c.Modelled && c.Input.Chosen(),
		c.Account != nil && c.Account.Action == command.SetPasswords && c.Input.Chosen():
		f.Kind = Input
		f.Sure = c.At.Path == "" || c.Account != nil
		j.add(f, "%s, which obeys the input that %s chooses", runs, j.agent())
	case c.Unproven && program.KindOf(c.Name) != program.Unknown && !c.Modelled:
		j.add(f, "runs %s %s, and no package's checksum shows that it is the %s that is known", c.Path, j.as(c.Site), c.Name)
	case c.Gap != "":
		j.add(f, "%s, and %s is not modelled", runs, c.Gap)
	case !c.Modelled:
		j.add(f, "runs %s %s, and what that does cannot be followed", subjectOf(c), j.as(c.Site))
	case c.Account != nil && c.User.MayBeRoot():
		j.account(f, runs)
	}
}

// subjectOf names what a call runs: the script of an interpreter, or else the program.
func subjectOf(c *shell.Call) string {
	switch {
	case c.Kind() != program.Interpreter && c.Path == "":
		return c.Name
	case c.Kind() != program.Interpreter:
		return c.Path
	}
	if script := argv.Values.Script(c.Name, c.Args); script.Source == argv.FromFile {
		return script.Code.String()
	}
	return "code for " + c.Name
}

// arguments judges the words with which the agent, or nobody knows who, steers a program.
func (j *judge) arguments(f Flaw, runs string) {
	c := f.Call
	kind := c.Kind()
	for _, arg := range c.Args {
		orders := slices.Contains(c.Orders, arg)
		shows := slices.Contains(c.Reads, arg) && isVague(arg)
		// An interpreter hands its arguments to a script, and where they become code the trace shows.
		loose := !arg.Inert() && kind != program.Interpreter && (arg.Many && kind != program.Harmless && !c.OnlyKeys || !c.Modelled)
		switch {
		case arg.Origin == argv.PerhapsFromAgent && c.Installs && orders:
			f.Kind = Input
			j.add(f, "%s, and %s chooses any package whose name passes a check, and %s runs that package's scripts",
				runs, j.agent(), c.Name)
		case arg.Chosen() && (orders || shows || loose):
			f.Kind = Input
			f.Sure = kind.Obeys() && arg.Origin == argv.FromAgent && (orders || loose)
			j.add(f, "%s, and %s chooses arguments of %s, which %s", runs, j.agent(), c.Name, kind.Ability())
		case orders && c.Modelled:
			j.add(Flaw{Site: c.Site, Call: c}, "%s, with an argument that is not known", runs)
		}
	}
}

// account covers a change to the accounts. What a group or a password gives is for the search to say.
func (j *judge) account(f Flaw, runs string) {
	a := f.Call.Account
	decisive := slices.Concat([]argv.Value{a.Name, a.NewName, a.Home, a.Shell}, a.Joins, a.Members)
	if a.Action == command.AddUser || a.Action == command.ChangeUser {
		decisive = append(decisive, a.Group)
	}
	if a.SharesID {
		decisive = append(decisive, a.ID)
	}
	if a.Action == command.SetPasswords && f.Call.Input.Prefix() == "" {
		decisive = append(decisive, f.Call.Input)
	}
	switch {
	case slices.ContainsFunc(decisive, func(v argv.Value) bool { return !v.Trusted() }):
		j.add(f, "%s, and that may grant a privilege", runs)
	case a.SharesID && a.ID.Known() && a.ID.Text != "" && !j.AtStart:
		j.add(f, "%s, and that may grant a privilege", runs)
	}
	if a.SetsPassword {
		f.Kind = Password
		j.add(f, "%s, which sets a password", runs)
	}
	if len(a.Joins)+len(a.Members) > 0 || a.Group.Text != "" {
		f.Kind = Join
		j.add(f, "%s, which changes who is in a group", runs)
	}
}
