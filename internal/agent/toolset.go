package agent

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
)

// A Toolset classes the tools that an agent offers, by the agent's own names for them.
// The conformance test fails on a tool that is in none of the lists.
type Toolset struct {
	// Web tools reach the network, and Peers reach other agents.
	Web, Peers []deny.Word
	// Harmless tools do neither by themselves. The shell is one: only a launch can close its network.
	Harmless []deny.Word
	// Unconfirmed tools belong to a class, but no version was seen to offer them. They are denied with
	// the rest of their class, and a policy that leaves them out still counts as denying it.
	Unconfirmed map[deny.Word][]deny.Word

	// otherNames are what people call a tool, after another agent's name for it.
	otherNames map[string][]string
}

// All lists every tool.
func (t Toolset) All() []deny.Word {
	return slices.Concat(t.Web, t.Peers, t.Harmless, t.Unconfirmed[deny.Web], t.Unconfirmed[deny.Peers])
}

// Members returns the tools that must be off for a class to be, and nil for any other word.
func (t Toolset) Members(class deny.Word) []deny.Word {
	return map[deny.Word][]deny.Word{deny.Web: t.Web, deny.Peers: t.Peers}[class]
}

// ClassOf returns [deny.Web] or [deny.Peers] for their members, and any other word as it is.
func (t Toolset) ClassOf(tool deny.Word) deny.Word {
	for _, class := range []deny.Word{deny.Web, deny.Peers} {
		if slices.Contains(t.Members(class), tool) {
			return class
		}
	}
	return tool
}

// ParseDenials reads the words of --deny, among them the name of any agent's tool.
func ParseDenials(lists ...string) (deny.Set, error) {
	var tools []deny.Word
	for _, a := range registered {
		tools = append(tools, a.Offers.All()...)
	}
	return deny.Parse(tools, lists...)
}

// judgeTools gives each of the agent's tools its status.
func (l *loader) judgeTools(judge func(tool string) Status) {
	for _, tool := range l.Offers.All() {
		l.Tools[tool] = judge(string(tool))
	}
}

// sumUp returns the status of a class from those of its tools.
func (p *Policy) sumUp(tools []deny.Word) Status {
	var (
		sum   = p.Tools[tools[0]]
		needs []need
		left  []string
	)
	for _, tool := range tools {
		status := p.Tools[tool]
		if status.State == Unknown {
			return status
		}
		needs = append(needs, status.needs...)
		if status.State == On {
			left = append(left, string(tool))
		}
		if sum.State != On && status.State != Off {
			sum = status
		}
	}
	sum.needs = needs
	sum.Left = left
	switch {
	case len(left) > 0 && len(left) < len(tools):
		sum.State = Partly
		sum.Cause = "the policy leaves " + strings.Join(left, ", ") + " on"
	case len(left) > 1 && sum.Cause != p.Tools[tools[1]].Cause:
		sum.Cause = "the policy does not deny " + strings.Join(left, ", ")
	}
	return sum
}

func namesOf(words ...[]deny.Word) []string {
	var names []string
	for _, word := range slices.Concat(words...) {
		names = append(names, string(word))
	}
	return names
}
