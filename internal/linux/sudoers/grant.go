package sudoers

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Password says whose password sudo asks for.
type Password int

// The passwords.
const (
	NoPassword      Password = iota
	OwnPassword              // the caller's
	RootPassword             // rootpw
	DefaultPassword          // runaspw: that of runas_default
	TargetPassword           // targetpw
)

// A Waiver says why sudo asks for no password.
type Waiver string

// The waivers. A grant that needs a password has none.
const (
	ByTag          Waiver = "NOPASSWD"
	ByAuthenticate Waiver = "!authenticate"
	ByExemptGroup  Waiver = "exempt_group"
)

// A Grant is a command that a caller can run, after every later rule has had its say.
//
// Its Command is narrower than that of its line where Defaults for a command single out a part.
type Grant struct {
	Rule
	// RunAs holds the accounts that the command can run as. The caller is one only if it gains a group.
	RunAs []account.User
	// RunAsGroups holds the groups that -g can add to those of some account in RunAs.
	RunAsGroups []account.Group
	// Except holds the later commands that are sure to take a part of this one. That is no limit to [All],
	// under which a copy of any program runs.
	Except []Command

	Password Password
	Waiver   Waiver
	// WaiverAt is the line of the Defaults, or of the rule.
	WaiverAt edit.Location
	// PAMServices holds the services that sudo may authenticate with. The caller picks one.
	PAMServices []string

	Env    Environment
	NoExec bool
	// Cwd and Chroot are empty, a directory, or "*" if the caller chooses.
	Cwd, Chroot string

	// Condition is what must hold at run time, as in "the host name is web1". It is mostly empty.
	Condition string
	// NeedsDirectory says that the condition involves a netgroup or a group from a plugin.
	NeedsDirectory bool

	caller        string
	passwordOwner account.User
	// hidden holds the earlier rules that would be as bad or worse without this one.
	hidden []reference
}

// PasswordOf returns the account whose password is asked for running as target. It reports false if
// none is asked, or if the account does not exist, in which case sudo refuses.
func (g Grant) PasswordOf(target account.User) (account.User, bool) {
	if g.Password == TargetPassword {
		return target, true
	}
	return g.passwordOwner, g.passwordOwner.Name != ""
}

// Grants returns what a process can do with sudo on any host, in the order of the policy.
// If there are doubts, there may be more grants.
func (p *Policy) Grants(id account.Identity) ([]Grant, doubt.List) {
	c, ok := p.callerOf(id)
	if !ok {
		return nil, nil
	}
	found := &findings{index: map[grantKey]*finding{}}
	for _, set := range p.sets {
		complete := explore(func(w *assumptions) {
			if !p.exhausted() {
				p.newMatcher(set, w, c).evaluate(found)
			}
		})
		if !complete || p.exhausted() {
			found.doubts.Add(edit.Location{Path: cmp.Or(set.first, defaultFile)}, "the policy is too intricate to judge in full")
		}
	}
	slices.SortStableFunc(found.list, func(a, b *finding) int { return cmp.Compare(a.order, b.order) })
	var grants []Grant
	for _, f := range found.list {
		f.caller = id.Name
		grants = append(grants, f.Grant)
	}
	return grants, found.doubts
}

// newGrant works out what a command of a spec is worth under the settings that apply to it.
func (m *matcher) newGrant(ref reference, c Command, applied settings) Grant {
	tags := ref.spec.inherited
	g := Grant{
		Rule: newRule(ref), Env: m.environment(applied), NoExec: applied.flag("noexec", false),
		Cwd:    cmp.Or(tags[cwdOption].value, applied.text("runcwd", "")),
		Chroot: cmp.Or(tags[chrootOption].value, applied.text("runchroot", "")),
		PAMServices: slices.Compact([]string{
			applied.text("pam_askpass_service", "sudo"), applied.text("pam_service", "sudo"), applied.text("pam_login_service", "sudo-i"),
		}),
	}
	g.Command = c
	if tag := tags[execTag].value; tag != "" {
		g.NoExec = tag == "NOEXEC"
	}
	if tag := ref.spec.setenv(); tag != "" {
		g.Env.Setenv = tag == "SETENV"
	}
	exempt := applied.last("exempt_group")
	if exempt != nil && exempt.on() && m.inGroup(m.caller.User, exempt.value) {
		g.Waiver = ByExemptGroup
		g.WaiverAt = exempt.entry.at()
		g.Env.SecurePath = ""
	}
	switch tag := tags[passwordTag].value; {
	case tag == "NOPASSWD":
		g.Waiver = ByTag
		g.WaiverAt = g.At
	case tag == "" && !applied.flag("authenticate", true):
		g.Waiver = ByAuthenticate
		g.WaiverAt = applied.last("authenticate").entry.at()
	case g.Waiver == "":
		g.Password, g.passwordOwner = m.password(applied)
	}
	return g
}

// setenv returns the tag that applies. ALL implies SETENV, and in some releases overrides an inherited NOSETENV.
func (s *spec) setenv() string {
	if s.command.kind == all && s.own[setenvTag].value == "" {
		return "SETENV"
	}
	return s.inherited[setenvTag].value
}

func (m *matcher) password(applied settings) (Password, account.User) {
	switch {
	case applied.flag("rootpw", false):
		root, _ := m.accounts.UserByID(0)
		return RootPassword, root
	case applied.flag("runaspw", false):
		owner, ok := m.accounts.User(m.runAsDefault)
		if uid, err := strconv.Atoi(strings.TrimPrefix(m.runAsDefault, "#")); !ok && err == nil {
			owner, _ = m.accounts.UserByID(uid)
		}
		return DefaultPassword, owner
	case applied.flag("targetpw", false):
		return TargetPassword, account.User{}
	}
	return OwnPassword, m.caller.User
}
