package privilege

import (
	"cmp"
	"slices"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/linux/sudoers"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

// This file answers for the calls of sudo and doas that start-up makes.

func (s *search) callerOf(e shell.Elevation) account.Identity {
	switch {
	case e.User.Name == "":
		return s.Agent
	case e.User.UID == s.Starter.UID:
		return s.Starter
	}
	return s.identityOf(e.User.UID)
}

// Allows reports whether sudo or doas would run a start-up command. Arguments that are not known are
// taken to fit a rule, unless the answer has to be sure.
func (a *Analysis) Allows(e shell.Elevation, surely bool) bool {
	s := a.search
	caller := s.callerOf(e)
	if caller.UID == 0 {
		return true
	}
	if !s.hasHelper(s.newNode(caller), e.Tool) {
		return false
	}
	policies := s.authorities
	if written := s.written(); written != nil {
		policies = written.authorities
	}
	target, known := s.lookUp(e.Target)
	covers := func(users []account.User, needsPassword bool) bool {
		return (!needsPassword || s.Accounts.Password(caller.User).Strength != account.Locked) &&
			slices.ContainsFunc(users, func(u account.User) bool { return !known || u.UID == target.UID })
	}
	if e.Tool == "doas" {
		for _, g := range policies.doas.Grants(caller) {
			if covers(g.RunAs, !g.NoPassword) && doasAllows(g, e) {
				return true
			}
		}
		return false
	}
	grants, _ := policies.sudo.Grants(caller)
	return slices.ContainsFunc(grants, func(g sudoers.Grant) bool {
		return (covers(g.RunAs, g.Password != sudoers.NoPassword) || known && target.UID == caller.UID) && s.sudoAllows(g, e, surely)
	})
}

// RewritesRules reports whether start-up changes the rules in a way that is not known.
func (a *Analysis) RewritesRules() bool {
	s := a.search
	return slices.ContainsFunc(s.started(false), func(r startup.Run) bool {
		return slices.ContainsFunc(r.Writes, func(w shell.Write) bool { return w.How != command.Remove && s.HoldsRules(w.Path) && !showsRules(w) })
	})
}

// UsableRules names the rules that the agent can use without a password.
func (a *Analysis) UsableRules() (rules []string) {
	s := a.search
	n := s.newNode(s.Agent)
	grants, _ := s.sudoGrants(n)
	for _, g := range append(grants, s.doasGrants(n)...) {
		if g.passwordOf == nil && s.toolBarrier(n, g.tool) == "" {
			rules = append(rules, g.tool+" "+g.command)
		}
	}
	return rules
}

// WhyNoRule says why no safe rule can allow a start-up command, or "".
func (a *Analysis) WhyNoRule(e shell.Elevation) string {
	s := a.search
	n := s.newNode(s.callerOf(e))
	n.reached = s.reached
	grants, _ := s.sudoGrants(n)
	for _, g := range append(grants, s.doasGrants(n)...) {
		if g.tool == e.Tool && g.narrower != nil && g.narrower.covers(e) {
			if _, why := s.judgeNeed(n, g, e); why != programMissing {
				return why
			}
		}
	}
	return ""
}

// SafeCall shows how a command that no safe rule can allow may be written.
func (a *Analysis) SafeCall(e shell.Elevation) string {
	caller := a.search.callerOf(e)
	if len(e.Argv) > 0 && e.Argv[0].Text == "chown" {
		owner := cmp.Or(caller.Name, "UID")
		return e.Tool + " chown -R " + owner + ":" + owner + " DIR, with fixed words, where DIR is not the home and only root can change the directories above it; " +
			"or start as root, and end with " + startup.DropLine(caller)
	}
	if len(e.Argv) > 0 && e.Argv[0].Text == "mkdir" {
		return "mkdir without " + e.Tool + ", in a directory that the build gives to " + caller.DisplayName()
	}
	return e.Tool + " /usr/local/sbin/NAME, a script of root's that takes no argument, variable or file from " +
		caller.DisplayName() + "; or start as root, and end with " + startup.DropLine(caller)
}
