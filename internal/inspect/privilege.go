package inspect

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/capability"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

func (s *Subject) analysePrivilege() (err error) {
	s.Privilege, err = privilege.Analyse(s.container())
	return err
}

func (s *Subject) container() privilege.Container {
	var programs []string
	for _, a := range agent.All() {
		programs = append(programs, a.Name)
	}
	var guarded []string
	for _, g := range s.mustBeClosed {
		guarded = append(guarded, g.name)
	}
	started := s.Started()
	starter := s.Starter
	if name := started.User.Value; s.Launch == nil && name != "" {
		starter = s.resolveOr(name, starter)
	}
	user, _, _ := strings.Cut(cmp.Or(s.Process.RemoteUser, s.Process.User, s.User), ":")
	_, notNumber := strconv.Atoi(user)
	return privilege.Container{
		Tree: s.Tree, Accounts: s.Accounts, Packages: s.Packages, Labels: s.Image.Config.Labels, Limits: s.Limits,
		Agent: s.Agent, Territory: s.Territory(), NamedUser: user != "" && notNumber != nil,
		Starter: starter, Commands: s.startCommands(starter), Handover: s.handover,
		CodingAgents: programs, Getenv: s.Process.Getenv,
		Guarded: guarded, Protected: s.Protect, Sketched: s.Sketch != nil, NoNewPrivileges: s.Process.NoNewPrivileges,
		Holds: func(c capability.Capability) bool {
			_, ok := started.Holds(c)
			return ok
		},
	}
}

func (s *Subject) resolveOr(user string, fallback account.Identity) account.Identity {
	if id, err := s.Accounts.Resolve(user, s.Process.GroupAdd...); err == nil && user != "" {
		return id
	}
	return fallback
}

// startCommands lists what runs without anybody's asking.
func (s *Subject) startCommands(starter account.Identity) (commands []startup.Command) {
	add := func(name string, argv []string, entrypoint int, user account.Identity) {
		if len(argv) > 0 {
			commands = append(commands, startup.Command{Name: name, Argv: argv, Entrypoint: entrypoint, User: user})
		}
	}
	p := s.Process
	name := "the entrypoint"
	if len(p.Entrypoint) == 0 {
		name = "the command"
	}
	add(name, slices.Concat(p.Entrypoint, p.Command), len(p.Entrypoint), starter)
	if len(commands) > 0 {
		commands[0].Main = true
	}
	if check := s.Image.Config.Healthcheck; check != nil && len(check.Test) > 1 {
		argv := check.Test[1:]
		if check.Test[0] == "CMD-SHELL" {
			argv = []string{"/bin/sh", "-c", strings.Join(argv, " ")}
		}
		add(startup.HealthCheck, argv, 0, starter)
	}
	for _, hook := range p.Hooks {
		argv := hook.Argv
		user := s.resolveOr(p.RemoteUser, starter)
		if argv == nil {
			argv = []string{"/bin/sh", "-c", hook.Script}
		}
		entrypoint := 0
		if hook.AsContainerUser {
			user = starter
			entrypoint = len(argv)
		}
		add(cmp.Or(hook.Of, "the dev container's")+" "+hook.Name, argv, entrypoint, s.resolveOr(hook.User, user))
		if workspace := s.Started().Workspace; workspace != nil && !hook.AsContainerUser && len(argv) > 0 {
			commands[len(commands)-1].Dir = workspace.Remote
		}
	}
	return append(commands, s.otherStarts...)
}

// instruction splits an entry of the history into its build arguments and its script.
var instruction = regexp.MustCompile(`(?s)^(?:RUN )?(?:\|\d+ (.*?) )?(?:\S*sh(?: -\S+| pipefail)*? -\w*c )(.*)$`)

// nextArgument matches where a build argument begins. The history does not quote their values.
var nextArgument = regexp.MustCompile(` (\w+=)`)

func buildArguments(text string) []string {
	return strings.Split(nextArgument.ReplaceAllString(text, "\x00$1"), "\x00")
}

// historyPasswords returns the passwords that the build set in clear.
func historyPasswords(image *Image) (passwords []account.Password) {
	for _, entry := range image.History {
		if !strings.Contains(entry.CreatedBy, "passwd") && !strings.Contains(entry.CreatedBy, "adduser") {
			continue
		}
		build := Process{Env: image.Config.Env}
		script := strings.TrimPrefix(entry.CreatedBy, "RUN ")
		if match := instruction.FindStringSubmatch(entry.CreatedBy); match != nil {
			build.Env = slices.Concat(build.Env, buildArguments(match[1]))
			script = match[2]
		}
		start := shell.Start{Argv: shell.Script(script), Env: func(name string) argv.Value {
			return cmp.Or(argv.Literal(build.Getenv(name)), argv.Unknown)
		}}
		for _, p := range shell.Follow(start).Passwords() {
			passwords = append(passwords, account.Password(p))
		}
	}
	return passwords
}
