package privilege

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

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

// with returns the entrypoint with another command.
func (c Command) with(command shell.Value) []shell.Value {
	return append(shell.Literals(c.Argv[:c.Entrypoint]...), command)
}

// A run is the trace of a command.
type run struct {
	Command
	*shell.Trace
	// presumed says that the command is only set up, and that nothing is seen to start it.
	presumed bool
}

// place says where in the run something happens.
func (r run) place(at edit.Location) string {
	if at.Path == "" {
		return r.Name
	}
	return at.Place()
}

// script is like place, without the line.
func (r run) script(at edit.Location) string { return r.place(edit.Location{Path: at.Path}) }

// A startup is all that runs without the agent's doing. It is traced only on demand, since that
// may cost a second read of a layer.
type startup struct {
	Container
	// runs holds the container's commands, and the services of a supervisor that one of them starts.
	runs func() []run
	// privileged is like runs, without the commands that the agent's own account starts.
	privileged func() []run
	// gifts is set once privileged has been called.
	gifts gifts
}

func newStartup(c Container, effort *shell.Effort, open func(pattern string) bool) *startup {
	s := &startup{Container: c}
	start := shell.Start{Effort: effort, Open: func(pattern string) bool {
		return open(pattern) || s.gifts.open(s.Tree, pattern)
	}}
	s.privileged = sync.OnceValue(func() []run {
		runs := s.followAll(false, start)
		s.gifts = s.giftsIn(runs)
		if slices.ContainsFunc(s.gifts, func(g gift) bool { return !open(g.name) }) {
			return s.followAll(false, start) // a restart finds more of the agent's files than the first start
		}
		return runs
	})
	s.runs = sync.OnceValue(func() []run { return append(s.followAll(true, start), s.privileged()...) })
	return s
}

func (s *startup) followAll(asAgent bool, start shell.Start) (runs []run) {
	var calls []shell.Call
	for _, command := range s.Commands {
		if (command.User.UID == s.Agent.UID) == asAgent {
			r := s.follow(command, start)
			runs, calls = append(runs, r), append(calls, r.Calls...)
		}
	}
	if asAgent || s.Starter.UID != 0 {
		return runs
	}
	// Whatever else root is given to run is looked up in the same PATH.
	runs = append(runs, s.follow(Command{Name: "any command of root's", Argv: []string{"env"}, User: s.Starter}, start))
	presumed := []run{s.follow(Command{Name: "root's shell", Argv: []string{"/bin/bash", "-lic", ":"}, User: s.Starter}, start)}
	presumed = append(presumed, watch("root's shell", s.Tree, profiles...))
	for _, scheduler := range schedulers {
		if i := slices.IndexFunc(calls, scheduler.isStartedBy); i >= 0 {
			runs = append(runs, s.scheduled(scheduler.configuredBy(calls[i]), start)...)
		} else if scheduler.isCron() {
			presumed = append(presumed, s.scheduled(scheduler, start)...)
		}
	}
	for _, r := range presumed {
		r.presumed = true
		runs = append(runs, r)
	}
	return runs
}

// StartUpLoads returns the paths that the container's commands run, or would if they existed.
func (a *Analysis) StartUpLoads() (paths []string) {
	for _, command := range a.search.Commands {
		for _, load := range a.search.startup.follow(command, shell.Start{}).Loads {
			paths = append(paths, load.Path)
		}
	}
	return paths
}

var profiles = []string{"/etc/profile", "/etc/profile.d/*", "/etc/bash.bashrc", "/etc/bashrc", "/etc/zsh/*", "/root/.bashrc", "/root/.profile"}

// watch returns a run in which root loads the files that match, and any that is added beside them.
func watch(name string, t *rootfs.Tree, patterns ...string) run {
	r := run{Command: Command{Name: name}, Trace: &shell.Trace{}}
	for _, pattern := range patterns {
		for _, file := range expand(t, pattern) {
			if t.Lstat(file) != nil {
				r.Loads = append(r.Loads, shell.Load{Site: shell.Site{User: shellUser(rootIdentity)}, Path: file})
			}
		}
	}
	return r
}

var rootIdentity = account.Identity{User: account.User{Name: "root", Home: "/root"}, GIDs: []int{0}}

// alwaysSet holds the variables that an engine or a shell may set without being asked.
var alwaysSet = strings.Fields("HOME HOSTNAME TERM SHELL SHLVL IFS PS1 container")

// follow traces a command in the container's environment. The launch may set any other variable,
// unless the start is plain. Any arguments in start take the place of the command's.
func (s *startup) follow(command Command, start shell.Start) run {
	if start.Argv == nil {
		start.Argv = shell.Literals(command.Argv...)
	}
	start.Input, start.Cwd = shell.Unknown, shell.Literal(rootfs.Join("/", cmp.Or(command.Dir, s.Territory.WorkDir)))
	start.Tree, start.Packages, start.User, start.Users = s.Tree, s.Packages, shellUser(command.User), s.lookUp
	start.Env = func(name string) shell.Value {
		switch value := s.Getenv(name); {
		case value != "":
			return shell.Literal(value)
		case name == "HOME" && command.User.Home != "":
			return shell.Literal(command.User.Home)
		case start.Plain && !slices.Contains(alwaysSet, name):
			return shell.Literal("")
		}
		return shell.Unknown
	}
	return run{Command: command, Trace: shell.Follow(start)}
}

func shellUser(id account.Identity) shell.User {
	return shell.User{Name: id.DisplayName(), UID: id.UID, Home: id.Home}
}

func (s *startup) lookUp(name string) (shell.User, bool) {
	id, err := s.Accounts.Resolve(strings.TrimPrefix(name, "#"))
	return shellUser(id), err == nil && name != ""
}
