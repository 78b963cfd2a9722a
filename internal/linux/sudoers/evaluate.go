package sudoers

import (
	"slices"

	"github.com/imgharden/imgharden/internal/linux/account"
)

// A candidate is one command of a spec that matches a request.
type candidate struct {
	leaf
	spec *spec
}

// A call holds what applies to some requests that all match the same lines.
type call struct {
	requests []request
	specs    []*spec
	defaults []*entry
}

// evaluate finds the grants under one set of assumptions.
func (m *matcher) evaluate(found *findings) {
	specs, defaults := m.applicable()
	if specs == nil {
		return
	}
	for _, e := range defaults {
		if e.perCall() && len(settings(e.settings).only(matchingSettings)) > 0 {
			found.doubts.Add(e.at(), "Defaults that change how rules match for one target or command cannot be judged")
		}
	}
	var grants []Grant
	for _, c := range m.calls(specs, defaults) {
		grants = append(grants, m.decide(c)...)
	}
	// Only now has every question been asked.
	condition, needsDirectory := m.condition()
	order := map[*spec]int{}
	for i, s := range specs {
		order[s] = i
	}
	for _, g := range grants {
		g.Condition = condition
		g.NeedsDirectory = needsDirectory
		found.add(g, order[g.ref.spec])
		if len(found.list) > maxResults {
			m.spend(maxSteps)
			return
		}
	}
}

// applicable returns the specs and the Defaults for the caller on this host at this time.
func (m *matcher) applicable() (specs []*spec, defaults []*entry) {
	defaults = m.configure()
	for _, e := range m.set.entries {
		if e.users == nil || !m.matchesCaller(e.users) || e.host != "" && !m.inHostFile(e) {
			continue
		}
		for _, p := range e.privileges {
			if m.matchesHost(p.hosts) {
				specs = append(specs, slices.DeleteFunc(slices.Clone(p.specs), func(s *spec) bool { return !m.inForce(s) })...)
			}
		}
	}
	return specs, defaults
}

func (m *matcher) inForce(s *spec) bool {
	m.spend(1)
	from := s.inherited[notBeforeOption].value
	until := s.inherited[notAfterOption].value
	if longPast(until) {
		return false
	}
	return until == "" && (from == "" || longPast(from)) || m.ask(inTime, s.entry.at().Place())
}

// calls sorts all requests by the specs and the Defaults that they match.
func (m *matcher) calls(specs []*spec, defaults []*entry) []*call {
	var calls []*call
	bySignature := map[string]*call{}
	for _, r := range m.requests(m.namedGroups(specs)) {
		if !m.spend(len(specs) + len(defaults)) {
			break
		}
		var (
			c         call
			signature = make([]byte, len(specs)+len(defaults))
		)
		for i, s := range specs {
			if m.permits(s.runAs, r) {
				c.specs = append(c.specs, s)
				signature[i] = 1
			}
		}
		if c.specs == nil {
			continue
		}
		for i, e := range defaults {
			if e.scope != ">" || m.permits(&runAs{users: e.binding}, r) {
				c.defaults = append(c.defaults, e)
				signature[len(specs)+i] = 1
			}
		}
		if bySignature[string(signature)] == nil {
			bySignature[string(signature)] = &c
			calls = append(calls, &c)
		}
		known := bySignature[string(signature)]
		known.requests = append(known.requests, r)
	}
	return calls
}

// decide returns the grants of a call: the last command that matches wins.
func (m *matcher) decide(c *call) []Grant {
	var candidates []candidate
	for _, s := range c.specs {
		for _, l := range m.set.expand(s) {
			candidates = append(candidates, candidate{l, s})
		}
	}
	users, groups := gains(c.requests, m.caller)
	var grants []Grant
	overlaps := newOverlaps(candidates)
	for i, this := range candidates {
		earlier, later := overlaps.of(i)
		if this.negated || users == nil || m.exhausted() || m.hides(later, this.spec, this.Command) {
			continue
		}
		for _, v := range m.variants(this.Command, c.defaults) {
			if !m.spend(stepsPerGrant+len(earlier)+len(later)+len(users)+len(groups)) || m.hides(later, this.spec, v.Command) {
				continue
			}
			g := m.newGrant(reference{m.set, this.spec, this.command}, v.Command, v.settings)
			g.RunAs = users
			g.RunAsGroups = groups
			except := m.exceptions(g, later)
			g.hidden = m.wouldUncover(g, earlier, c.defaults)
			g.Except = except
			grants = append(grants, g)
		}
	}
	return grants
}

const stepsPerGrant = 200

func gains(requests []request, c caller) (users []account.User, groups []account.Group) {
	seen := map[account.Group]bool{}
	for _, r := range requests {
		if r.user.Name == c.Name && r.ownGroup {
			continue
		}
		if len(users) == 0 || users[len(users)-1] != r.user {
			users = append(users, r.user)
		}
		for _, g := range r.groups {
			if !r.ownGroup && !seen[g] {
				groups = append(groups, g)
				seen[g] = true
			}
		}
	}
	return users, groups
}

func (m *matcher) hides(later []candidate, s *spec, c Command) bool {
	return slices.ContainsFunc(later, func(l candidate) bool { return m.covers(l.Command, c) && m.overrides(l.spec, s) })
}

// overrides reports whether a later spec is sure to be consulted wherever an earlier one is.
func (m *matcher) overrides(later, earlier *spec) bool {
	if later.inherited[chrootOption].value != earlier.inherited[chrootOption].value &&
		later.inherited[chrootOption].value != "" {
		return false
	}
	return later.entry == earlier.entry || m.understood(later.entry)
}

func (m *matcher) exceptions(g Grant, later []candidate) []Command {
	const maxExceptions = 64
	var except []Command
	for _, l := range later {
		if len(except) < maxExceptions && m.takesFrom(l.Command, g.Command) && m.overrides(l.spec, g.ref.spec) {
			except = append(except, l.Command)
		}
	}
	return except
}

// wouldUncover returns the earlier commands that g hides and that are laxer than g, or just the same.
func (m *matcher) wouldUncover(g Grant, earlier []candidate, defaults []*entry) []reference {
	var hidden []reference
	for _, e := range earlier {
		if e.negated || !m.covers(g.Command, e.Command) || !m.spend(stepsPerGrant) {
			continue
		}
		ref := reference{m.set, e.spec, e.command}
		other := m.newGrant(ref, e.Command, m.settingsFor(e.Command, defaults, nil))
		laxer := other.Password == NoPassword && g.Password != NoPassword || other.Env.Setenv && !g.Env.Setenv
		same := other.Password == g.Password && other.Env.Setenv == g.Env.Setenv && m.covers(e.Command, g.Command)
		if same || laxer && (other.Password == NoPassword || g.Password != NoPassword) {
			hidden = append(hidden, ref)
		}
	}
	return hidden
}

// A variant is a command, or a part of one, with the settings that apply to it.
type variant struct {
	Command
	settings settings
}

// variants returns the command, and each part of it for which Defaults differ.
func (m *matcher) variants(c Command, defaults []*entry) []variant {
	variants := []variant{{c, m.settingsFor(c, defaults, nil)}}
	for _, e := range defaults {
		if e.scope != "!" {
			continue
		}
		for _, l := range m.set.leaves(e.binding) {
			if part, ok := m.intersect(c, l.Command); ok && !m.exhausted() {
				if applied := m.settingsFor(part, defaults, l.command); !slices.Equal(applied, variants[0].settings) {
					variants = append(variants, variant{part, applied})
				}
			}
		}
	}
	return variants
}

// settingsFor takes the command assumed, if any, to match. Defaults for commands apply after all others.
func (m *matcher) settingsFor(c Command, defaults []*entry, assumed *command) settings {
	var general, specific settings
	for _, e := range defaults {
		m.spend(len(e.settings))
		if e.scope != "!" {
			general = append(general, e.settings...)
			continue
		}
		for _, l := range slices.Backward(m.set.leaves(e.binding)) {
			if l.command == assumed || m.covers(l.Command, c) {
				if !l.negated {
					specific = append(specific, e.settings...)
				}
				break
			}
		}
	}
	return append(general, specific...).only(grantSettings)
}
