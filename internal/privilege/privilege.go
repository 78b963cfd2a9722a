// Package privilege searches for a path from the agent's account to root.
//
// The nodes of the search are identities: an account with a set of groups. From each it tries every
// mechanism that leads to another, such as a sudo rule, a weak password, a setuid program or a file
// that root runs at start-up. What makes a step possible is a [Weakness], which knows its repair.
// What cannot be judged becomes a step to root that is not sure, so that it never passes for a "no".
package privilege

import (
	"slices"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/capability"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Container is an image as it is started.
type Container struct {
	Tree     *rootfs.Tree
	Accounts *account.Database
	Packages *pkgdb.Database
	Labels   map[string]string
	Limits   limit.Set
	// Sketched says that Tree is what a Dockerfile is expected to build, and lacks what its steps download.
	Sketched bool

	Agent     account.Identity
	Territory rootfs.Territory
	// NamedUser says that the engine is given the agent's name, and looks it up at each start.
	NamedUser bool
	// Starter is the account that runs the entrypoint.
	Starter  account.Identity
	Commands []startup.Command
	// Handover is what [HandoverOf] gives, which the choice of Agent has needed before.
	Handover startup.Handover
	// Guarded holds the paths of policies, and the others that must be closed to the agent.
	Guarded []string
	// Protected holds those that the user names, below which a new file counts too.
	Protected []string
	// CodingAgents names the programs of coding agents.
	CodingAgents []string
	// Getenv returns the value of one of the container's variables, or "".
	Getenv func(name string) string

	NoNewPrivileges bool
	// Holds reports whether the container's bounding set has a capability, such as SETUID.
	Holds func(capability.Capability) bool
}

// A Kind is a class of weakness.
type Kind uint8

// The kinds, each of which one rule reports.
const (
	SudoAll Kind = iota + 1
	SudoCommand
	SudoPassword
	DoasGrant
	AdminGroup
	DockerGroup
	DockerDaemon
	WeakPassword
	PAMBypass
	Setuid
	FileCapability
	WritableSystemFile
	RootRunsWritable
	PolkitGrant
	// KeepsRoot is an entrypoint that gives up root only in part, or only on some branches.
	KeepsRoot
	Unproven
)

// A Risk says how much a weakness gives the agent.
type Risk uint8

// The risks, from the least.
const (
	// Closed weaknesses give nothing as things stand.
	Closed Risk = iota
	// Possible ones serve another account, or cannot be judged.
	Possible
	// Standing ones give the agent a privilege that is not shown to lead to root.
	Standing
	// Shown ones are a step on a path to root.
	Shown
)

// A Weakness is one thing in the image that gives, or could give, a privilege.
type Weakness struct {
	Kind Kind
	Risk Risk
	At   edit.Location
	// Message says what is wrong, and Evidence is the offending text, if there is any.
	Message, Evidence string
	// Key tells the weakness from others of its kind at the same place.
	Key string
	// Repair is nil if the user has to decide, and Advice then says what to do.
	Repair *Repair
	Advice string
	// Revoke takes a sudo or doas grant away, where Repair would keep it.
	Revoke *Repair
}

// A Repair closes a weakness.
type Repair struct {
	// Summary completes "fix ...", and Effect "the agent can no longer ...".
	Summary, Effect string
	Edits           []edit.Edit
}

// An Analysis is the result of the search.
type Analysis struct {
	// Root is the shortest path to root, or one that may lead there. It is nil if there is neither.
	Root *Foothold
	// Footholds lists the other identities that the agent can take on, without its own and root's.
	Footholds []Foothold

	weaknesses []Weakness
	search     *search
}

// Weaknesses returns those of one kind.
func (a *Analysis) Weaknesses(kind Kind) []Weakness {
	return slices.DeleteFunc(slices.Clone(a.weaknesses), func(w Weakness) bool { return w.Kind != kind })
}

// Analyse searches a container. Files that are pending count as doubts, until it runs again.
func Analyse(c Container) (*Analysis, error) {
	base, err := newSearchInput(c)
	if err != nil {
		return nil, err
	}
	// One identity may change what another is granted to run. So the search is repeated with the
	// help of all that the last one reached or had root write, until that brings nothing new.
	var known []Foothold
	for {
		supplied := len(base.supplied)
		s := base.newSearch(known)
		s.explore()
		a := s.conclude()
		if s.err != nil || s.overflowed || progress(a.Footholds) <= progress(known) && len(base.supplied) == supplied {
			return a, s.err
		}
		known = a.Footholds
	}
}

// progress grows with each identity that is reached, and with each that becomes sure.
func progress(footholds []Foothold) (score int) {
	for _, f := range footholds {
		score++
		if f.Sure {
			score++
		}
	}
	return score
}
