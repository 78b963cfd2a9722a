package impact

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Confinement says how start-up fares with a read-only root, no-new-privileges and no capability
// but those that a drop needs.
type Confinement struct {
	// AsRoot says that the entrypoint has to start as root, and safely can, since it drops all of that.
	AsRoot bool
	// Dirs holds the directories in which root's steps must then be able to write.
	Dirs []string
	// Losses says which steps do not work.
	Losses []Loss
}

// A Loss is a step of start-up that a sandbox goes without.
type Loss struct {
	// What names the place and the step, and why it is lost.
	What string
	// Firewall says that the step limits the network.
	Firewall bool
	// Stops says that start-up does not expect to go without it, and so may end there.
	Stops bool
}

var firewalls = strings.Fields("ip6tables ip6tables-restore ipset iptables iptables-restore nft ufw")

func isFirewall(call shell.Call) bool { return slices.Contains(firewalls, call.Name) }

// Confine works out what start-up needs of a sandbox, and what it loses there. Writable reports whether
// the sandbox has a mount for a path. Hooks says that a dev container tool starts the container, which
// runs the label's commands and not the image's entrypoint.
func Confine(a *privilege.Analysis, writable func(name string) bool, hooks bool) (c Confinement) {
	s := containerOf(a)
	for _, command := range s.Commands {
		usual := s.Follow(command, shell.Start{Plain: true})
		switch isHook := !command.Main && command.Name != startup.HealthCheck; {
		case isHook && !hooks:
			c.lose(command.Name+" is not run, since only a dev container tool does that", usual.Calls)
		case command.Main && hooks:
			if command.Entrypoint > 0 && slices.ContainsFunc(usual.Calls, isFirewall) {
				c.lose("the entrypoint is not run, since a dev container tool replaces it", usual.Calls)
			}
		default:
			confined := command
			confined.User = s.Agent()
			r := s.Follow(confined, shell.Start{Plain: true, Refuses: func(shell.Elevation) bool { return true }})
			if command.Main && a.DropsSafely() && s.switches(r) {
				c.AsRoot = true
				c.rootsSteps(s, usual, writable)
			} else {
				c.agentsSteps(r, usual)
			}
		}
	}
	return c
}

// switches reports whether a run changes its account, even though it did not start as root.
func (s container) switches(r startup.Run) bool {
	return len(r.Elevations) > 0 || slices.ContainsFunc(r.Loads, func(l shell.Load) bool {
		return slices.Contains(switchers, program.Name(l.Path)) && s.Tree.Stat(l.Path) != nil
	})
}

func (c *Confinement) add(loss Loss, calls []shell.Call) {
	loss.Firewall = slices.ContainsFunc(calls, isFirewall)
	if !slices.Contains(c.Losses, loss) {
		c.Losses = append(c.Losses, loss)
	}
}

// lose records what is never run.
func (c *Confinement) lose(what string, calls []shell.Call) { c.add(Loss{What: what}, calls) }

// fail records a step that is run, and fails.
func (c *Confinement) fail(site shell.Site, what string, calls []shell.Call) {
	if !site.Guarded {
		what += ", and the container may stop there"
	}
	c.add(Loss{What: what, Stops: !site.Guarded}, calls)
}

func (c *Confinement) agentsSteps(r, usual startup.Run) {
	byRoot := slices.DeleteFunc(slices.Clone(usual.Calls), func(call shell.Call) bool { return !call.User.IsRoot() })
	for _, e := range r.Elevations {
		c.fail(e.Site, r.Place(e.At)+" runs "+e.Name()+", which no-new-privileges refuses", byRoot)
	}
	if usual.User.UID == 0 && usual.Entrypoint > 0 {
		c.add(Loss{What: r.Name + " is written for root, and will run as " + r.User.DisplayName(), Stops: true}, byRoot)
	}
}

func (c *Confinement) rootsSteps(s container, r startup.Run, writable func(string) bool) {
	for _, e := range r.Elevations {
		if !e.User.IsRoot() {
			c.fail(e.Site, r.Place(e.At)+" runs "+e.Name()+", which no-new-privileges refuses", r.Calls)
		}
	}
	var limited []edit.Location
	for _, call := range r.Calls {
		switch {
		case isFirewall(call) && !slices.Contains(limited, edit.Location{Path: call.At.Path}):
			limited = append(limited, edit.Location{Path: call.At.Path})
			c.fail(call.Site, r.Place(call.At)+" runs "+call.Name+", which lacks the capability NET_ADMIN", r.Calls)
		case call.Account != nil:
			c.fail(call.Site, r.Place(call.At)+" runs "+call.Name+", which cannot write the read-only /etc", nil)
		}
	}
	for _, change := range r.Changes {
		if change.By == nil || change.By.Account == nil {
			c.needs(s, r, shell.Write{Site: change.Site, Path: change.Path}, writable)
		}
	}
	for _, w := range r.Writes {
		c.needs(s, r, w, writable)
	}
}

// needs makes room for a write in the nearest directory that exists, unless that is the system's.
func (c *Confinement) needs(s container, r startup.Run, w shell.Write, writable func(string) bool) {
	if !path.IsAbs(w.Path.Text) {
		return
	}
	dir := s.Tree.Resolve(w.Path.Prefix())
	for f := s.Tree.Stat(dir); dir != "/" && (f == nil || !f.IsDir()); f = s.Tree.Stat(dir) {
		dir = path.Dir(dir)
	}
	switch {
	case writable(w.Path.Prefix()), slices.ContainsFunc(c.Dirs, func(known string) bool { return rootfs.Within(dir, known) }):
	case dir == "/" || judge.IsSystemPath(dir):
		c.fail(w.Site, r.Place(w.At)+" changes "+w.Path.String()+", which is read-only", nil)
	default:
		c.Dirs = append(c.Dirs, dir)
	}
}
