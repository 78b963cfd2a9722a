// Package agent knows the coding agents: where each is installed, how it loads its managed policy,
// and how a denial is written into that policy.
//
// A managed policy is a file that root owns and that outranks the user's own settings. [Load] reads
// it as the agent's program would for one account. It gives each tool and each word of --deny a
// [Status], each reason why the policy does less than it seems to a [Problem], and each way in which
// the account can lift a denial a [Route]. Each agent has a file that registers an [Agent].
package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// An Agent is a coding agent's program.
type Agent struct {
	// Name is that of its command, and Title the one that people know.
	Name, Title string
	// Dir holds its managed policy.
	Dir string
	// NeedsRootOwner says that it skips a policy which does not belong to root, even a mounted one.
	NeedsRootOwner bool
	// KeyVariables name the variables that pass it a credential.
	KeyVariables []string
	// Hosts are those without which it does not start or reach its models. LoginHosts serve only
	// those who sign in with an account.
	Hosts, LoginHosts []string
	// UserSettings, relative to a home, and ProjectSettings, relative to a project, can name commands
	// that it runs. LoginFiles, relative to a home, hold only a credential.
	UserSettings, ProjectSettings, LoginFiles []string
	// Offers classes its tools, as far as they are known.
	Offers Toolset

	npmPackage string
	// homeDirs are where its own installer puts the command, relative to a home.
	homeDirs []string
	// holdsSince has the first version that is known to keep each denial.
	holdsSince map[deny.Word]string
	// stopsWith says what becomes of it on a file that it cannot use, if it starts at all.
	stopsWith string
	// policyFile returns the name in Dir for a user's policy with this content.
	policyFile func(content []byte) string
	// load reads the policy as the program would, and judges each tool, and each of [Words] that
	// does not stand for tools.
	load func(*loader)
}

var registered []*Agent

//nolint:unparam // The result lets a declaration call it.
func register(a *Agent) struct{} {
	registered = append(registered, a)
	slices.SortFunc(registered, func(a, b *Agent) int { return strings.Compare(a.Name, b.Name) })
	return struct{}{}
}

// All lists the agents by name.
func All() []*Agent { return slices.Clone(registered) }

// Named returns the agent that a user means by name.
func Named(name string) (*Agent, error) {
	var names []string
	for _, a := range registered {
		if strings.EqualFold(a.Name, name) {
			return a, nil
		}
		names = append(names, a.Name)
	}
	return nil, fault.WithHint(fmt.Errorf("unknown coding agent %q", name), "%s", suggest.Hint(name, names))
}

func always(name string) func([]byte) string { return func([]byte) string { return name } }

// An Account is who starts an agent, and how.
type Account struct {
	rootfs.Credentials
	Home   string
	Getenv func(name string) string
}
