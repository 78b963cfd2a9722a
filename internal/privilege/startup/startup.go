// Package startup traces all that runs in a container without the agent's doing, and finds the
// account to which that hands the container over.
//
// A container keeps its files when it restarts. So the start that counts is the second, at which root
// meets what the agent has left behind, also in the directories that the first start gave it.
package startup

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/internal/linux/service"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Container is an image as it is started.
type Container struct {
	Tree     *rootfs.Tree
	Accounts *account.Database
	Packages *pkgdb.Database
	// Sketched is as in a [shell.Start].
	Sketched bool
	// Starter is the account that runs the entrypoint.
	Starter  account.Identity
	Commands []Command
	WorkDir  string
	// CodingAgents names the programs of coding agents.
	CodingAgents []string
	// Getenv returns the value of one of the container's variables, or "".
	Getenv func(name string) string
}

// A Command is something that runs when the container starts.
type Command struct {
	// Name says which for people, such as "the entrypoint" or "postStartCommand".
	Name string
	Argv []string
	// Entrypoint is how many words of Argv are the image's entrypoint.
	Entrypoint int
	User       account.Identity
	// Main marks the container's own process, whose command a launch may replace.
	Main bool
	// Dir is where it starts, if that is not the container's working directory.
	Dir string
}

// HealthCheck is the [Command.Name] of the image's health check.
const HealthCheck = "the health check"

// With returns the entrypoint with another command.
func (c Command) With(command argv.Value) []argv.Value {
	return append(argv.Literals(c.Argv[:c.Entrypoint]...), command)
}

// A Run is the trace of a command.
type Run struct {
	Command
	*shell.Trace
	// Plain says that the launch is taken to add nothing to what is known of it.
	Plain bool
	// Presumed says that the command is only set up, and that nothing is seen to start it.
	Presumed bool
	// Exec says that it is whatever somebody has root run later, as through docker exec.
	Exec bool
}

// Place says where in the run something happens.
func (r Run) Place(at edit.Location) string {
	if at.Path == "" {
		return r.Name
	}
	return at.Place()
}

// Script is like Place, without the line.
func (r Run) Script(at edit.Location) string { return r.Place(edit.Location{Path: at.Path}) }

// Root is root's identity.
var Root = account.Identity{User: account.User{Name: "root", Home: "/root"}, GIDs: []int{0}}

// InRootsHome reports whether a path lies where, as a rule, no other account can go.
func InRootsHome(name string) bool { return rootfs.Within(path.Clean(name), Root.Home) }

// alwaysSet holds the variables that an engine or a shell may set without being asked.
var alwaysSet = strings.Fields("HOSTNAME TERM SHELL SHLVL PS1 container")

// Follow traces a command in the container's environment. The launch may set any other variable,
// unless the start is plain. Any arguments in start take the place of the command's.
func (c Container) Follow(command Command, start shell.Start) Run {
	if start.Argv == nil {
		start.Argv = argv.Literals(command.Argv...)
	}
	start.Input = argv.Launched
	start.Cwd = argv.Literal(rootfs.Join("/", cmp.Or(command.Dir, c.WorkDir)))
	start.Tree = c.Tree
	start.Sketched = c.Sketched
	start.Packages = c.Packages
	start.Accounts = c.Accounts
	start.CodingAgents = c.CodingAgents
	start.User = shell.UserOf(command.User)
	start.Racing = start.Racing || !command.Main && command.Entrypoint == 0
	start.Env = func(name string) argv.Value {
		switch value := c.Getenv(name); {
		case value != "":
			return argv.Literal(value)
		case name == "HOME":
			return argv.Literal(cmp.Or(command.User.Home, "/"))
		case start.Plain && !slices.Contains(alwaysSet, name), strings.HasPrefix(name, "IMGHARDEN_"): // a repair's own
			return argv.Literal("")
		}
		return argv.Launched
	}
	return Run{Command: command, Trace: shell.Follow(start), Plain: start.Plain}
}

// Bare returns the container as a daemon presents it to its children, without the image's variables.
func (c Container) Bare() Container {
	c.Getenv = func(name string) string { return map[string]string{"PATH": rootfs.DefaultPath}[name] }
	return c
}

// Restart traces the commands that other accounts than the agent's start, as a second start finds the
// container. It adds to the agent's access what the first start gave it.
func (c Container) Restart(agent *judge.Access, effort *shell.Effort) []Run {
	commands := slices.DeleteFunc(slices.Clone(c.Commands), func(command Command) bool {
		return command.User.UID == agent.Identities[0].UID
	})
	start := shell.Start{Agent: agent, Effort: effort}
	runs := c.followAll(commands, start)
	var opened []judge.OpenedPath
	for _, r := range runs {
		opened = append(opened, agent.OpenedIn(r.Trace)...)
	}
	opensMore := slices.ContainsFunc(opened, func(g judge.OpenedPath) bool { return !agent.CanChange(g.Path) })
	agent.Opened = opened
	if len(runs) > 0 && (opensMore || runs[0].LeavesState()) {
		start.Earlier = runs[0].Trace
		runs = c.followAll(commands, start)
	}
	if c.Starter.UID != 0 {
		return runs
	}
	return append(runs, c.later(runs, start)...)
}

// followAll traces each command twice: for any launch, and for one that leaves every other variable unset.
func (c Container) followAll(commands []Command, start shell.Start) (runs []Run) {
	plain := start
	plain.Plain = true
	plain.Earlier = nil
	for _, command := range commands {
		runs = append(runs, c.Follow(command, start), c.Follow(command, plain))
	}
	return runs
}

// Profiles holds the patterns of the files that root's shell reads.
var Profiles = strings.Fields("/etc/profile /etc/profile.d/* /etc/bash.bashrc /etc/bashrc /etc/zsh/* /root/.bashrc /root/.profile")

// later returns what root may come to run once the container is up.
func (c Container) later(started []Run, start shell.Start) []Run {
	// Whatever else root is given to run is looked up in the same PATH.
	command := c.Follow(Command{Name: "any command of root's", Argv: []string{"env"}, User: c.Starter}, start)
	command.Exec = true
	login := c.Follow(Command{Name: "root's shell", Argv: []string{"/bin/bash", "-lic", ":"}, User: c.Starter}, start)
	login.Exec = true
	login.Presumed = true
	profiles := c.Watch("root's shell", Profiles...)
	profiles.Exec = true
	runs := []Run{command, login, profiles}
	startsCron := slices.ContainsFunc(started, func(r Run) bool {
		return slices.ContainsFunc(r.Calls, func(call shell.Call) bool { return strings.Contains(call.Name, "cron") })
	})
	if !startsCron {
		cron := c.Bare().Follow(Command{Name: "cron", Argv: []string{"cron"}, User: Root}, start)
		cron.Presumed = true
		cron.Loads = slices.DeleteFunc(cron.Loads, func(l shell.Load) bool { return l.At.Path == "" && l.How == shell.Searched })
		runs = append(runs, cron)
	}
	return runs
}

// Watch returns a presumed run in which root loads the files that match, and any that is added beside them.
func (c Container) Watch(name string, patterns ...string) Run {
	r := Run{Command: Command{Name: name}, Trace: &shell.Trace{}, Presumed: true}
	for _, pattern := range patterns {
		for _, file := range c.Tree.Sources(pattern) {
			if c.Tree.Lstat(file) != nil {
				r.Loads = append(r.Loads, shell.Load{Site: shell.Site{User: shell.Root}, Path: file})
			}
		}
	}
	return r
}

// rootTools need root, beside the daemons and the programs that change accounts or install packages.
var rootTools = strings.Fields(`apk apt apt-get containerd dnf dockerd dpkg ip6tables ip6tables-restore ipset iptables iptables-restore
	locale-gen ldconfig mount nft sysctl systemctl ufw update-ca-certificates yum`)

// NeedsRoot reports whether a call plainly fails for another account.
func NeedsRoot(c shell.Call) bool {
	return c.Account != nil || c.Installs || service.Knows(c.Name) || slices.Contains(rootTools, c.Name)
}
