package privilege

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/linux/sudoers"
)

// A Break is something that start-up could do before a repair, and cannot after it.
type Break struct {
	Cause string
	// Warning says that start-up may well survive.
	Warning bool
}

// A comparison holds one container before and after a repair.
type comparison struct {
	before, after *search
	breaks        []Break
}

// Breaks compares start-up before and after a repair. The agents are the programs of coding agents,
// which run under any account.
func Breaks(before, after *Analysis, agents []string) []Break {
	c := &comparison{before: before.search, after: after.search}
	for _, command := range c.after.Commands {
		i := slices.IndexFunc(c.before.Commands, func(old Command) bool { return old.Name == command.Name })
		if i < 0 {
			continue
		}
		earlier := c.before.Commands[i]
		earlier.Argv, earlier.Entrypoint = command.Argv, command.Entrypoint
		old := c.before.startup.follow(earlier, shell.Start{Refuses: c.before.refuses})
		now := c.after.startup.follow(command, shell.Start{Refuses: c.after.refuses})
		if old.User.UID == 0 && now.User.UID != 0 {
			c.lostRoot(old, now, agents)
		}
		c.lostGrants(old, now)
		c.lostPrograms(old, now)
		c.lostFiles(old, now)
	}
	if c.before.Starter.UID == 0 && c.after.Starter.UID != 0 {
		c.rootsDirs()
	}
	return c.breaks
}

func (c *comparison) add(warning bool, format string, args ...any) {
	if b := (Break{fmt.Sprintf(format, args...), warning}); !slices.Contains(c.breaks, b) {
		c.breaks = append(c.breaks, b)
	}
}

// refuses reports whether sudo or doas would turn down a call of start-up's.
func (s *search) refuses(e shell.Elevation) bool {
	caller := s.identityOf(e.User.UID)
	if e.User.UID == s.Starter.UID {
		caller = s.Starter
	}
	if e.User.Name == "" {
		caller = s.Agent
	}
	if caller.UID == 0 {
		return false
	}
	target, known := s.startup.lookUp(e.Target)
	covers := func(users []account.User, needsPassword bool) bool {
		return (!needsPassword || s.Accounts.Password(caller.User).Strength != account.Locked) &&
			slices.ContainsFunc(users, func(u account.User) bool { return !known || u.UID == target.UID })
	}
	if e.Tool == "doas" {
		for _, g := range s.doas.Grants(caller) {
			if covers(g.RunAs, !g.NoPassword) && doasAllows(g, e) {
				return false
			}
		}
		return true
	}
	grants, _ := s.sudo.Grants(caller)
	return !slices.ContainsFunc(grants, func(g sudoers.Grant) bool {
		return (covers(g.RunAs, g.Password != sudoers.NoPassword) || known && target.UID == caller.UID) && s.sudoAllows(g, e)
	})
}

func (c *comparison) lostGrants(old, now run) {
	for _, e := range now.Elevations {
		if !e.Refused || old.User.UID != 0 && c.before.refuses(e) {
			continue
		}
		// The arguments stay out of the message, since they may hold a password.
		what := e.Tool
		if len(e.Argv) > 0 {
			what += " " + e.Argv[0].String()
		}
		if e.Guarded {
			c.add(true, "%s tries %s, and carries on without it now that it is refused", now.place(e.At), what)
		} else {
			c.add(false, "%s runs %s, which would be refused", now.place(e.At), what)
		}
	}
	bare := shell.Elevation{Site: shell.Site{User: shellUser(now.User)}, Tool: "sudo", Target: "root", Argv: shell.Literals("/bin/sh")}
	if !c.after.refuses(bare) || c.before.refuses(bare) {
		return
	}
	for _, d := range now.Doubts {
		c.add(true, "%s %s, so whether it needs sudo is not known", now.place(d.At), d.Reason)
	}
	for _, call := range now.Calls {
		if files := call.Files(); call.Kind() == program.Interpreter && len(files) > 0 {
			script := rootfs.Join(call.Cwd.String(), files[0].String())
			if text, _ := c.after.Tree.ReadFile(script); bytes.Contains(text, []byte("sudo")) {
				c.add(true, "%s runs at start-up and mentions sudo, which would be refused", script)
			}
		}
	}
}

func (c *comparison) lostPrograms(old, now run) {
	// A daemon that fails in the background stops nothing, unless the script goes on to use it.
	hasClient := slices.ContainsFunc(now.Calls, func(call shell.Call) bool { return strings.HasPrefix(call.Name, "docker") && !isDaemon(call.Name) })
	for _, call := range now.Calls {
		survives := call.Guarded || call.Background && !hasClient
		removed := call.Path == "" && slices.ContainsFunc(old.Loads, func(l shell.Load) bool {
			return l.At == call.At && program.Name(l.Path) == call.Name && c.before.Tree.Stat(l.Path) != nil && c.after.Tree.Stat(l.Path) == nil
		})
		if removed {
			c.add(survives, "%s runs %s, which would be removed", now.place(call.At), call.Name)
		} else if startsDaemon(call) && c.before.hasDaemon() && !c.after.hasDaemon() {
			c.add(survives, "%s starts the container daemon, which would be removed", now.place(call.At))
		}
	}
	for _, load := range now.Loads {
		was, is := c.before.Tree.Stat(load.Path), c.after.Tree.Stat(load.Path)
		if was == nil || is == nil || load.User.IsRoot() || !isPrivileged(was) || isPrivileged(is) {
			continue
		}
		// A shell drops the privilege by itself, and an everyday tool is seldom run for its sake.
		if name, kind := c.before.identify(was); kind != program.Shell {
			everyday := kind != program.Unknown && kind != program.Admin && !slices.Contains(rootTools, name) && !slices.Contains(switchers, name)
			c.add(load.Guarded || everyday, "%s runs %s, which would lose its privilege", now.place(load.At), load.Path)
		}
	}
}

func (c *comparison) lostFiles(old, now run) {
	canWrite := func(s *search, r run, w shell.Write) bool {
		id := r.User
		if w.User != shellUser(now.User) {
			id = s.identityOf(w.User.UID)
		}
		return id.UID == 0 || len(s.Tree.Openings(s.newNode(id).credentials, w.Path.String())) > 0
	}
	for _, w := range now.Writes {
		if w.User.Name != "" && path.IsAbs(w.Path.Text) && canWrite(c.before, old, w) && !canWrite(c.after, now, w) {
			c.add(w.Guarded, "%s writes %s, which %s could no longer do", now.place(w.At), w.Path, w.User.Name)
		}
	}
}

// rootTools plainly need root.
var rootTools = strings.Fields(`addgroup adduser apk apt apt-get chown chpasswd containerd cron crond dnf dockerd groupadd groupmod init
	ip6tables iptables mount nft service sshd supervisord systemctl systemd useradd usermod yum`)

// switchers need root to run a command as another account.
var switchers = []string{"gosu", "su-exec", "su", "runuser", "setpriv"}

// lostRoot covers a command that ran as root and would no longer.
func (c *comparison) lostRoot(old, now run, agents []string) {
	user := now.User.DisplayName()
	if now.Entrypoint > 0 && !c.passesThrough(old.Command, agents) {
		c.add(false, "%s, %s, runs as root and would run as %s", now.Name, now.Argv[0], user)
		return
	}
	for _, call := range now.Calls {
		if !call.User.IsRoot() && slices.Contains(rootTools, call.Name) {
			c.add(call.Guarded, "%s runs %s, which needs root and would run as %s", now.place(call.At), call.Name, user)
		}
	}
	for _, load := range now.Loads {
		name := program.Name(load.Path)
		switch {
		case load.User.IsRoot(), c.after.Tree.Stat(load.Path) == nil:
		case slices.Contains(switchers, name):
			c.add(load.Guarded, "%s runs %s, which needs root and would run as %s", now.place(load.At), name, user)
		case !c.after.Tree.Reaches(c.after.newNode(now.User).credentials, c.after.Tree.Stat(load.Path)) && !strings.HasPrefix(path.Base(load.Path), "."):
			c.add(load.Guarded, "%s runs %s, which %s cannot reach", now.place(load.At), load.Path, user)
		}
	}
}

// passesThrough reports whether an entrypoint does nothing but start a shell, a coding agent or the command.
func (c *comparison) passesThrough(command Command, agents []string) bool {
	isAgent := func(name string) bool { return slices.Contains(agents, path.Base(name)) }
	const marker = "the-command"
	command.Argv = append(slices.Clone(command.Argv[:command.Entrypoint]), marker)
	if i := slices.IndexFunc(command.Argv, isAgent); i >= 0 {
		command.Argv = append(command.Argv[:i], marker)
	}
	r := c.before.startup.follow(command, shell.Start{})
	// What a shell's own start-up files do is not the entrypoint's doing.
	own := func(site shell.Site) bool {
		return !slices.ContainsFunc(profiles, func(pattern string) bool {
			ok, _ := path.Match(pattern, site.At.Path)
			return ok
		})
	}
	return len(r.Doubts) == 0 &&
		!slices.ContainsFunc(r.Writes, func(w shell.Write) bool { return own(w.Site) }) &&
		!slices.ContainsFunc(r.Calls, func(call shell.Call) bool {
			handsOn := call.Name == marker || isAgent(call.Name) || slices.ContainsFunc(call.Args, func(v shell.Value) bool {
				return call.Kind() == program.Interpreter && v == call.Args[0] && (v.Text == marker || isAgent(v.Text))
			})
			return own(call.Site) && (!call.User.IsRoot() || !handsOn && call.Name != "sleep" && call.Name != "tail")
		})
}

// rootsDirs warns of settings that still point into root's home.
func (c *comparison) rootsDirs() {
	s := c.after
	for _, setting := range [][2]string{{"HOME", s.Getenv("HOME")}, {"WORKDIR", s.Territory.WorkDir}, {"PATH", s.Getenv("PATH")}} {
		dirs := strings.Split(setting[1], ":")
		if i := slices.IndexFunc(dirs, func(dir string) bool { return rootfs.Within(path.Clean(dir), "/root") }); i >= 0 {
			c.add(true, "%s names %s, which is root's: %s may not be able to use it", setting[0], dirs[i], s.Starter.DisplayName())
		}
	}
}
