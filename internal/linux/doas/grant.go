package doas

import (
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Grant is a rule that takes effect for a caller. Unless it says NoPassword, doas asks for the caller's own.
type Grant struct {
	Rule
	// RunAs holds the other accounts that the command can run as.
	RunAs []account.User

	// hidden holds the earlier rules that would be as bad or worse without this one.
	hidden []*rule
}

// Accounts lists the accounts that a rule is for.
func (p *Policy) Accounts(r Rule) []account.User {
	return slices.DeleteFunc(p.accounts.Users(), func(u account.User) bool { return !p.Matches(r, p.accounts.Login(u)) })
}

// Matches reports whether a rule can be for a process.
func (p *Policy) Matches(r Rule, id account.Identity) bool {
	may, _ := p.match(r.source, id)
	return may
}

// match tells a group that the process is sure to have from one that newgrp or su would add or drop.
func (p *Policy) match(r *rule, id account.Identity) (may, sure bool) {
	name, isGroup := strings.CutPrefix(r.identity, ":")
	if !isGroup {
		may = p.isUser(name, id.UID) || id.IsAdded() && name == id.Name
		return may, may
	}
	gid, ok := parseID(name)
	if group, named := p.accounts.Group(name); named {
		gid = group.GID
		ok = true
	}
	may = ok && slices.ContainsFunc(p.accounts.Memberships(id), func(m account.Membership) bool { return m.Group.GID == gid })
	return may, may && slices.Contains(p.accounts.SureGroups(id), gid)
}

func (p *Policy) isUser(name string, uid int) bool {
	if user, named := p.accounts.User(name); named {
		return user.UID == uid
	}
	id, ok := parseID(name)
	return ok && id == uid
}

func parseID(text string) (int, bool) {
	id, err := strconv.ParseInt(strings.TrimLeft(text, " \t"), 10, 64)
	return int(id), err == nil && id >= 0
}

// Grants returns what a process can do with doas, after every later rule has had its say.
// A permit for any command counts in full although a later rule denies some, since a copy runs as well.
func (p *Policy) Grants(id account.Identity) []Grant {
	if _, known := p.accounts.UserByID(id.UID); !known && !id.IsAdded() {
		return nil
	}
	var grants []Grant
	for _, rules := range p.readings {
		var possible []*rule
		sure := map[*rule]bool{}
		for _, r := range rules {
			if may, certainly := p.match(r, id); may {
				possible = append(possible, r)
				sure[r] = certainly
			}
		}
		for i, r := range possible {
			if !r.permit || r.hasCommand && r.Command == "" {
				continue
			}
			overriding := slices.DeleteFunc(slices.Clone(possible[i+1:]), func(later *rule) bool { return !sure[later] || !later.covers(r) })
			if targets := p.targets(r, overriding, id); targets != nil {
				hidden := slices.DeleteFunc(slices.Clone(possible[:i]), func(earlier *rule) bool { return !r.masks(earlier) })
				grants = merge(grants, Grant{r.Rule, targets, hidden})
			}
		}
	}
	return grants
}

func merge(grants []Grant, g Grant) []Grant {
	i := slices.IndexFunc(grants, func(known Grant) bool { return known.source == g.source })
	if i < 0 {
		return append(grants, g)
	}
	known := map[account.User]bool{}
	for _, u := range grants[i].RunAs {
		known[u] = true
	}
	grants[i].RunAs = append(grants[i].RunAs, slices.DeleteFunc(g.RunAs, func(u account.User) bool { return known[u] })...)
	return grants
}

// targets leaves out the second name of a uid, since doas goes by the number.
func (p *Policy) targets(r *rule, overriding []*rule, caller account.Identity) []account.User {
	var targets []account.User
	for _, u := range p.accounts.Users() {
		reaches := func(r *rule) bool { return r.target == nil || p.isUser(*r.target, u.UID) }
		if first, _ := p.accounts.UserByID(u.UID); first == u && u.UID != caller.UID && reaches(r) && !slices.ContainsFunc(overriding, reaches) {
			targets = append(targets, u)
		}
	}
	return targets
}

// covers reports whether r matches every command that other does. doas compares them as typed.
func (r *rule) covers(other *rule) bool {
	return !r.hasCommand || other.hasCommand && r.Command == other.Command &&
		(r.Args == nil || other.Args != nil && slices.Equal(r.Args, other.Args))
}

// masks reports whether r hides an earlier rule that is laxer, or just the same.
func (r *rule) masks(earlier *rule) bool {
	if !earlier.permit || !r.covers(earlier) || r.target != nil && earlier.target != nil && *r.target != *earlier.target {
		return false
	}
	if earlier.NoPassword != r.NoPassword {
		return earlier.NoPassword
	}
	return earlier.covers(r) || earlier.KeepEnv && !r.KeepEnv
}

// Passes reports whether the caller can give a variable of the command a value of its choice.
func (r Rule) Passes(variable string) bool {
	passes := variable == "DISPLAY" || variable == "TERM" ||
		r.KeepEnv && !slices.Contains([]string{"DOAS_USER", "HOME", "LOGNAME", "PATH", "SHELL", "USER"}, variable)
	for _, item := range r.source.setEnv {
		if name, copied := setting(item); name == variable {
			passes = copied
		}
	}
	return passes
}

// setting returns the variable that an item of setenv names, and whether its value comes from the caller.
func setting(item token) (name string, copied bool) {
	name, value, assigned := strings.Cut(item.text, "=")
	name, removed := strings.CutPrefix(name, "-")
	return name, !removed && (!assigned || strings.HasPrefix(value, "$"))
}

// Block returns the edits after which none of the variables passes. They drop keepenv, and the
// variables from setenv.
func (r Rule) Block(variables ...string) []edit.Edit {
	var edits []edit.Edit
	for _, at := range r.source.keepEnv {
		edits = append(edits, r.source.cut(at))
	}
	for _, item := range r.source.setEnv {
		if name, copied := setting(item); copied && slices.Contains(variables, name) {
			edits = append(edits, r.source.cut(item.span))
		}
	}
	return edits
}

// Remove returns the edits that delete the rule.
func (r Rule) Remove() []edit.Edit { return []edit.Edit{r.source.cut(r.source.span)} }

// Remove also deletes the earlier rules that would show in the grant's place and be no better.
func (g Grant) Remove() []edit.Edit {
	edits := g.Rule.Remove()
	for _, r := range g.hidden {
		edits = append(edits, r.Remove()...)
	}
	return edits
}

func (r *rule) cut(at span) edit.Edit {
	return edit.Splice{Path: r.At.Path, Start: at.start, End: at.end}
}
