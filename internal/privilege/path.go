package privilege

import (
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Step is one thing that is used on the way to another identity: a group, a rule, a password or a file.
type Step struct {
	// Who names the account that takes the step.
	Who  string
	What string
	// At is zero if no one place in the image allows the step.
	At edit.Location
}

// A Path leads from the agent to another identity.
type Path []Step

func step(at edit.Location, what string) Path { return Path{{What: what, At: at}} }

// String joins the agent's name and the steps by arrows.
func (p Path) String() string {
	if len(p) == 0 {
		return ""
	}
	parts := []string{p[0].Who}
	for _, s := range p {
		parts = append(parts, s.What)
	}
	return strings.Join(parts, " → ")
}

// A Foothold is an identity that the agent can take on.
type Foothold struct {
	account.Identity
	// Steps is empty for the agent's own identity.
	Steps Path
	// Sure is false if one of the steps could not be judged.
	Sure bool
}

// Reason says how the agent comes by the identity.
func (f Foothold) Reason() string {
	if len(f.Steps) == 0 && f.UID == 0 {
		return f.DisplayName() + " has uid 0"
	}
	return f.Steps.String()
}
