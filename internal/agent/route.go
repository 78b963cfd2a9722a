package agent

import (
	"slices"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Route is a way in which the account gets its agent to drop what the policy denies, and changes
// none of root's files.
type Route struct {
	// Sure says that the account needs nobody else for it, and that a known denial is lost.
	Sure bool
	// Tool is the one denial that is lost. It is empty if the route replaces the whole policy.
	Tool string
	// Way says what the account does.
	Way string
	// Repair completes "fix ...", and Price is what else changes for the user then.
	Repair, Price string
	// Advice is set if a newer version would let an edit close it.
	Advice string

	needs []need
}

// Closable reports whether an edit to the policy closes the route.
func (r Route) Closable() bool { return len(r.needs) > 0 }

// Close returns the edits that close a route.
func (r Route) Close() ([]edit.Edit, error) { return patch(r.needs) }

// NextStep says what to do about a route that fix does not close unasked.
func (r Route) NextStep() string {
	switch {
	case r.Closable():
		return "--deny override prevents that; then " + r.Price
	case r.Sure && r.Advice == "":
		return "no policy can forbid that; close it in the launch, and accept this with an ignore"
	}
	return r.Advice
}

// Describe says what the account can do by a route.
func (p *Policy) Describe(r Route) string {
	switch {
	case r.Tool != "":
		return "the agent can turn " + r.Tool + " back on in " + p.Title + ": " + r.Way
	case r.Sure:
		return "the agent can turn the denied tools of " + p.Title + " back on: " + r.Way
	}
	return "the agent may be able to replace the policy of " + p.Title + ": " + r.Way
}

// Routes lists the open routes, the sure ones first. A policy whose agent is not installed has
// none, unless the user asks for one of its denials.
func (p *Policy) Routes(denied deny.Set) []Route {
	if len(p.Installs) == 0 && len(p.Asked(denied)) == 0 {
		return nil
	}
	routes := slices.DeleteFunc(slices.Clone(p.routes), func(r Route) bool { return !r.Sure })
	return append(routes, slices.DeleteFunc(slices.Clone(p.routes), func(r Route) bool { return r.Sure })...)
}

// overridden records the route that [deny.Override] closes, which replaces the whole policy.
func (l *loader) overridden(sure bool, repair string) {
	override := l.Tools[deny.Override]
	route := Route{Sure: sure, Way: override.Cause, Repair: repair, Price: override.Price, needs: override.needs}
	if override.Upgrade != "" {
		route.Advice = "install " + l.Title + " " + override.Upgrade + " or later"
	}
	l.routes = append(l.routes, route)
}

// displace marks the denials as ones that the account can lift.
func (l *loader) displace(words ...deny.Word) {
	for _, word := range words {
		if status := l.Tools[word]; status.State == Off {
			l.Tools[word] = Status{State: Displaceable, Cause: status.Cause}
		}
	}
}
