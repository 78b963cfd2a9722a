// Package impact works out what start-up can no longer do after a repair, or in a sandbox.
//
// It traces each command again under the new rules and files, and compares the traces.
package impact

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// A container is one that has been searched.
type container struct {
	*privilege.Analysis
	startup.Container
}

func containerOf(a *privilege.Analysis) container { return container{a, a.Startup()} }

// refuses reports whether sudo or doas would turn down a call.
func (c container) refuses(e shell.Elevation) bool { return !c.Allows(e, false) }

func (c container) credentials(id account.Identity) rootfs.Credentials {
	credentials := id.Credentials()
	credentials.Cwd = c.WorkDir
	return credentials
}

// A comparison holds one container before and after a repair.
type comparison struct {
	before, after container
	breaks        []lostStep
	// suspects may be breaks, and warnings are none.
	suspects, warnings []Break
}

// A rerun is the run of a command after the repair, with those that it is held against.
type rerun struct {
	startup.Run
	old startup.Run
	// plainOld and plainNow are starts with no mount and no further variable.
	plainOld, plainNow startup.Run
}

// always reports whether a start needs nothing from the launch to come to a place.
func (r rerun) always(at edit.Location) bool {
	return r.plainOld.Reaches(at) || r.plainNow.Reaches(at)
}

// Breaks compares start-up before and after a repair.
func Breaks(before, after *privilege.Analysis) []Break {
	c := &comparison{before: containerOf(before), after: containerOf(after)}
	for _, command := range c.after.Commands {
		i := slices.IndexFunc(c.before.Commands, func(old startup.Command) bool { return old.Name == command.Name || old.Main && command.Main })
		if i < 0 {
			continue
		}
		earlier := c.before.Commands[i]
		if !slices.ContainsFunc(command.Argv, c.isAdded) { // its words may have lost a secret
			earlier.Argv = command.Argv
			earlier.Entrypoint = command.Entrypoint
		}
		r := rerun{
			Run:      c.after.Follow(command, shell.Start{Refuses: c.after.refuses}),
			old:      c.before.Follow(earlier, shell.Start{Refuses: c.before.refuses}),
			plainNow: c.after.Follow(command, shell.Start{Refuses: c.after.refuses, Plain: true}),
			plainOld: c.before.Follow(earlier, shell.Start{Refuses: c.before.refuses, Plain: true}),
		}
		if r.old.User.UID == 0 && r.User.UID != 0 {
			c.lostRoot(r)
		}
		c.lostGrants(r)
		c.lostPrograms(r)
		c.lostWrites(r)
		c.lostInputs(r)
	}
	c.lostHostKeys()
	if c.before.Starter.UID == 0 && c.after.Starter.UID != 0 {
		c.rootsDirs()
	}
	return slices.Concat(group(c.breaks), c.suspects, c.warnings)
}

// isAdded reports whether a word names a file that the repair added.
func (c *comparison) isAdded(word string) bool {
	return path.IsAbs(word) && c.before.Tree.Stat(word) == nil && c.after.Tree.Stat(word) != nil
}

// add records a step that is lost. Always says that a plain start takes it.
func (c *comparison) add(r rerun, site shell.Site, what, advice string, always bool) {
	l := lostStep{script: r.Script(site.At), lines: []int{site.At.Line}, what: what, advice: advice}
	if !always {
		l.kind = onlyIf
	} else if site.Guarded {
		l.kind = survived
	}
	c.breaks = append(c.breaks, l)
}

func (c *comparison) warn(format string, args ...any) {
	if b := (Break{Cause: fmt.Sprintf(format, args...), Warning: true}); !slices.Contains(c.warnings, b) {
		c.warnings = append(c.warnings, b)
	}
}

// lost reports whether a call worked before the repair, and would not after it.
func (c *comparison) lost(r rerun, e shell.Elevation) bool {
	if e.Refused && (r.old.User.UID == 0 && r.User.UID != 0 || c.before.RewritesRules()) {
		return true
	}
	return e.Refused && c.before.Allows(e, false) || !c.after.Allows(e, true) && c.before.Allows(e, true)
}

func (c *comparison) lostGrants(r rerun) {
	for _, e := range r.Elevations {
		if !c.lost(r, e) {
			continue
		}
		what := "runs " + e.Name() + ", which would be refused"
		always := len(r.plainNow.Doubts) > 0 || slices.ContainsFunc(r.plainNow.Elevations, func(plain shell.Elevation) bool {
			return e.SameCall(plain) && c.lost(r, plain)
		})
		if why := c.before.WhyNoRule(e); why != "" && always && !e.Guarded {
			what += "; no safe rule can allow it, since " + why
		}
		c.add(r, e.Site, what, c.before.SafeCall(e), always)
	}
	if c.losesGrant() {
		c.suspectHidden(r)
	}
}

// losesGrant reports whether the agent had a rule of sudo or doas that it no longer has.
func (c *comparison) losesGrant() bool {
	kept := c.after.UsableRules()
	return slices.ContainsFunc(c.before.UsableRules(), func(rule string) bool { return !slices.Contains(kept, rule) })
}

func (c *comparison) lostPrograms(r rerun) {
	// A daemon that fails in the background stops nothing, unless the script goes on to use it.
	hasClient := slices.ContainsFunc(r.Calls, func(call shell.Call) bool {
		return strings.HasPrefix(call.Name, "docker") && !privilege.IsDaemon(call.Name)
	})
	for _, call := range r.Calls {
		site := call.Site
		site.Guarded = call.Guarded || call.Background && !hasClient
		advice := "if command -v " + call.Name + " >/dev/null; then …; fi"
		removed := call.Path == "" && slices.ContainsFunc(r.old.Loads, func(l shell.Load) bool {
			return l.At == call.At && program.Name(l.Path) == call.Name && c.removed(l.Path)
		})
		if removed {
			c.add(r, site, "runs "+call.Name+", which would be removed", advice, r.always(call.At))
		} else if privilege.StartsDaemon(call) && c.before.HasDaemon() && !c.after.HasDaemon() {
			advice = "if command -v dockerd >/dev/null; then …; fi"
			c.add(r, site, "starts the container daemon, which would be removed", advice, r.always(call.At))
		}
	}
	for _, load := range r.Loads {
		was := c.before.Tree.Stat(load.Path)
		is := c.after.Tree.Stat(load.Path)
		if was == nil || is == nil || load.User.IsRoot() || !privilege.IsPrivileged(was) || privilege.IsPrivileged(is) {
			continue
		}
		// A shell drops the privilege by itself, and an everyday tool is seldom run for its sake.
		if name, kind := c.before.Identify(was); kind != program.Shell && name != "sudo" && name != "doas" {
			everyday := kind != program.Unknown && kind != program.Admin && !slices.Contains(switchers, name) &&
				!startup.NeedsRoot(shell.Call{Command: command.Read(name, nil)}) && name != "chown"
			load.Guarded = load.Guarded || everyday
			advice := "start as root, and end with " + startup.DropLine(c.after.Agent())
			c.add(r, load.Site, "runs "+load.Path+", which would lose its privilege", advice, r.always(load.At))
		}
	}
}

// switchers need root to run a command as another account.
var switchers = []string{"gosu", "su-exec", "su", "runuser", "setpriv", "capsh", "chpst", "chroot", "s6-setuidgid", "setuidgid"}

// lostRoot covers a command that ran as root and would no longer.
func (c *comparison) lostRoot(r rerun) {
	user := r.User.DisplayName()
	advice := "keep USER root, and end the entrypoint with " + startup.DropLine(r.User)
	if r.Entrypoint > 0 && !c.before.passesThrough(r.old.Command) {
		c.add(r, shell.Site{}, "is "+r.Argv[0]+", which runs as root and would run as "+user, advice, true)
		return
	}
	for _, call := range r.Calls {
		if !call.User.IsRoot() && (startup.NeedsRoot(call) || call.Name == "chown") {
			c.add(r, call.Site, "runs "+call.Name+", which needs root and would run as "+user, advice, r.always(call.At))
		}
	}
	for _, load := range r.Loads {
		name := program.Name(load.Path)
		file := c.after.Tree.Stat(load.Path)
		switch {
		case load.User.IsRoot(), file == nil:
		case slices.Contains(switchers, name):
			c.add(r, load.Site, "runs "+name+", which needs root and would run as "+user, advice, r.always(load.At))
		case !c.after.Tree.Reaches(c.after.credentials(r.User), file) && !strings.HasPrefix(path.Base(load.Path), "."):
			c.add(r, load.Site, "runs "+load.Path+", which "+user+" cannot reach", "install it under /usr/local", r.always(load.At))
		}
	}
}

// EntrypointNeedsRoot reports whether an entrypoint starts as root, and does more than hand the container on.
func EntrypointNeedsRoot(a *privilege.Analysis) bool {
	c := containerOf(a)
	return slices.ContainsFunc(c.Commands, func(command startup.Command) bool {
		return command.Main && command.Entrypoint > 0 && command.User.UID == 0 && !c.passesThrough(command)
	})
}

// passesThrough reports whether an entrypoint does nothing but start a shell, a coding agent or the command.
func (c container) passesThrough(command startup.Command) bool {
	isAgent := func(name string) bool { return slices.Contains(c.CodingAgents, path.Base(name)) }
	const marker = "the-command"
	command.Argv = append(slices.Clone(command.Argv[:command.Entrypoint]), marker)
	if i := slices.IndexFunc(command.Argv, isAgent); i >= 0 {
		command.Argv = append(command.Argv[:i], marker)
	}
	r := c.Follow(command, shell.Start{})
	// What a shell's own start-up files do is not the entrypoint's doing.
	own := func(site shell.Site) bool { return !site.InProfile }
	return len(r.Doubts) == 0 &&
		!slices.ContainsFunc(r.Writes, func(w shell.Write) bool { return own(w.Site) }) &&
		!slices.ContainsFunc(r.Calls, func(call shell.Call) bool {
			handsOn := call.Name == marker || isAgent(call.Name) || slices.ContainsFunc(call.Args, func(v argv.Value) bool {
				return call.Kind() == program.Interpreter && v == call.Args[0] && (v.Text == marker || isAgent(v.Text))
			})
			return own(call.Site) && (!call.User.IsRoot() || !handsOn && call.Name != "sleep" && call.Name != "tail")
		})
}

// rootsDirs warns of settings that still point into root's home.
func (c *comparison) rootsDirs() {
	s := c.after
	for _, setting := range [][2]string{{"HOME", s.Getenv("HOME")}, {"WORKDIR", s.WorkDir}, {"PATH", s.Getenv("PATH")}} {
		dirs := strings.Split(setting[1], ":")
		if i := slices.IndexFunc(dirs, startup.InRootsHome); i >= 0 {
			c.warn("%s names %s, which is root's: %s may not be able to use it", setting[0], dirs[i], s.Starter.DisplayName())
		}
	}
}
