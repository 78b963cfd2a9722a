package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// Words lists what an agent's policy can deny.
func Words() []deny.Word {
	return []deny.Word{deny.Web, deny.MCP, deny.Bypass, deny.Hooks, deny.Peers, deny.Override}
}

// IsPolicyWord reports whether it takes an agent's policy to deny a word or a tool.
func IsPolicyWord(word deny.Word) bool {
	return slices.Contains(Words(), word) || len(deny.Set{word}.Tools()) > 0
}

// A State says whether an agent has what a word stands for.
type State string

// The states. What is displaceable is off until the account takes a [Route]. A class of tools is
// partly off if only some of them are.
const (
	On           State = "on"
	Partly       State = "partly"
	Off          State = "off"
	Displaceable State = "displaceable"
	Unknown      State = "unknown"
)

// A Status is the state of one word, with its cause.
type Status struct {
	State State
	Cause string
	// Left lists the tools of a class that are on.
	Left []string
	// Unenforceable says that no policy is known to make this agent hold the denial.
	Unenforceable bool
	// Upgrade is the version that could, if the installed one is only too old.
	Upgrade string
	// Price is what else changes for the user once the word is denied, if anything does.
	Price string

	// needs are the changes that would deny the word as firmly as the agent allows.
	needs []need
}

type need struct {
	*file
	document.Change
}

// Holds reports whether the word is denied as firmly as it can be, short of [deny.Override].
func (s Status) Holds() bool { return (s.State == Off || s.State == Displaceable) && len(s.needs) == 0 }

// A Problem is a reason why a policy does less than it seems to.
type Problem struct {
	edit.Location
	// Message says what is wrong and what follows from it, and Advice what its author can do.
	Message, Advice string
	// Key tells the problem from the others of its file, whatever lines move. Stored fingerprints
	// are made from it, so it keeps its words when Message is reworded.
	Key string
	// Slip marks one entry or file that is passed over in a policy that otherwise loads. It is also
	// Minor if no denial is lost by that.
	Slip, Minor bool
	// Repair completes "fix ..." for Edits. Both are empty if only the author can fix it.
	Repair string
	Edits  []edit.Edit
}

// A Policy is one agent's managed policy as one account would load it.
type Policy struct {
	*Agent
	// Installs lists the agent's programs, the one on the PATH first.
	Installs []Install
	// Files lists the policy files that exist, whether or not they load.
	Files []string
	// Tools has the status of each of [Words], and of each tool by its name.
	Tools    map[deny.Word]Status
	Problems []Problem
	// Protected lists the paths that decide the policy, or would if they existed. It is empty
	// if there is neither a policy nor a directory for one.
	Protected []string
	// Commands lists what the policy has the agent run, each as its words.
	Commands [][]string

	routes []Route
	// rules are the denials of some uses of a tool, as the policy spells them.
	rules []string
	// afterRepair is the policy once the problems that have edits are repaired.
	afterRepair *Policy
}

// Load returns the policy of every agent that is installed, or has a policy or a directory for one.
// A file that is pending leaves the tools unknown.
func Load(tree *rootfs.Tree, account Account) ([]*Policy, error) {
	var policies []*Policy
	packages := tree.Select(globalPackages)
	for _, a := range registered {
		p, err := a.policy(tree, account, a.installs(tree, account, packages))
		if err != nil {
			return nil, err
		}
		if len(p.Installs) > 0 || len(p.Protected) > 0 {
			policies = append(policies, p)
		}
	}
	return policies, nil
}

// Load returns the policy of one agent, whether or not the tree has it.
func (a *Agent) Load(tree *rootfs.Tree, account Account) (*Policy, error) {
	return a.policy(tree, account, a.installs(tree, account, tree.Select(globalPackages)))
}

func (a *Agent) policy(tree *rootfs.Tree, account Account, installs []Install) (*Policy, error) {
	actual := loader{Policy: &Policy{Agent: a, Installs: installs}, tree: tree, account: account}
	repaired := loader{Policy: &Policy{Agent: a, Installs: installs}, tree: tree, account: account, repaired: true}
	actual.run()
	repaired.run()
	actual.afterRepair = repaired.Policy
	// A file that is skipped today names hooks and helpers that run once it loads.
	actual.Protected = repaired.Protected
	actual.Commands = repaired.Commands
	return actual.Policy, repaired.err
}

// Doubt makes every tool unknown, for a cause that the files do not show.
func (p *Policy) Doubt(cause string) {
	for word, status := range p.Tools {
		p.Tools[word] = Status{State: Unknown, Cause: cause, Unenforceable: status.Unenforceable}
	}
	p.routes = nil
	if p.afterRepair != nil {
		p.afterRepair.Doubt(cause)
	}
}

// InUse reports whether the image has the agent or a policy for it, and so whether a denial concerns it.
func (p *Policy) InUse() bool { return len(p.Installs) > 0 || len(p.Files) > 0 }

// Asked returns the denied words and tools that concern this agent.
func (p *Policy) Asked(denied deny.Set) []deny.Word {
	return slices.DeleteFunc(slices.Concat(Words(), p.Offers.All()), func(word deny.Word) bool { return !denied.Has(word) })
}

// Lacks returns what is denied and does not hold, a class by its tools. It sets apart what no
// policy could make hold.
func (p *Policy) Lacks(denied deny.Set) (lacking, unenforceable []deny.Word) {
	for _, word := range p.Asked(denied) {
		status := p.Tools[word]
		tools := p.Offers.Members(word)
		switch {
		case status.Holds():
			continue
		case status.Unenforceable:
			unenforceable = append(unenforceable, word)
			continue
		case len(tools) == 0 || status.State == Unknown:
			tools = []deny.Word{word}
		}
		for _, tool := range tools {
			if !p.Tools[tool].Holds() && !slices.Contains(lacking, tool) {
				lacking = append(lacking, tool)
			}
		}
	}
	return lacking, unenforceable
}

// Loses returns what an earlier policy of the same agent denied, and this one does not.
func (p *Policy) Loses(earlier *Policy) (lost []string) {
	for _, word := range slices.Concat(p.Offers.All(), Words()) {
		was := earlier.Tools[word].State
		// Without a policy there is nothing to override, which is no denial.
		denied := was == Displaceable || was == Off && len(earlier.Files) > 0
		if denied && p.Tools[word].State == On && len(p.Offers.Members(word)) == 0 {
			lost = append(lost, string(word))
		}
	}
	for _, rule := range earlier.rules {
		tool, _, _ := strings.Cut(rule, "(")
		status, known := p.Tools[deny.Word(tool)]
		if !slices.Contains(p.rules, rule) && !slices.Contains(lost, rule) && (!known || status.State == On) {
			lost = append(lost, rule)
		}
	}
	if p.Tools[deny.Bypass].State == Unknown && !p.Tools[deny.Bypass].Unenforceable {
		return nil // It does not load, which is a problem of its own.
	}
	return lost
}

// WithUnconfirmed returns a tool, and the unconfirmed ones of its class if the whole class is denied.
func (p *Policy) WithUnconfirmed(tool deny.Word, denied deny.Set) []deny.Word {
	class := p.Offers.ClassOf(tool)
	if !denied.Has(class) {
		return []deny.Word{tool}
	}
	return slices.Concat([]deny.Word{tool}, p.Offers.Unconfirmed[class])
}

// FileFor returns the file in which a denial of word would be written, or else the policy directory.
func (p *Policy) FileFor(word deny.Word) string {
	if needs := p.Tools[word].needs; len(needs) > 0 {
		return needs[0].path
	}
	return p.Dir
}

// Deny returns the edits that make the words hold, and keep all else that the policy says. They
// include the repairs without which it does not load. The error says why no edit can do that.
func (p *Policy) Deny(words ...deny.Word) ([]edit.Edit, error) {
	var needs []need
	for _, word := range words {
		status := p.afterRepair.Tools[word]
		if !status.Holds() && len(status.needs) == 0 {
			return nil, fmt.Errorf("%s cannot be denied: %s", word, status.Cause)
		}
		needs = append(needs, status.needs...)
	}
	edits, err := patch(needs)
	if err != nil {
		return nil, err
	}
	for _, problem := range p.Problems {
		if !problem.Slip {
			edits = append(edits, problem.Edits...)
		}
	}
	return edits, nil
}
