package privilege

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/linux/account"
)

// A groupPower is what the members of a group get.
type groupPower struct {
	name string
	kind Kind
	// gives completes "members of the group ...".
	gives string
	// outside says that this may be root, depending on what is mounted or started.
	outside bool
}

var groupPowers = []groupPower{
	{"sudo", AdminGroup, "are the system's administrators", false},
	{"wheel", AdminGroup, "are the system's administrators", false},
	{"admin", AdminGroup, "are the system's administrators", false},
	{"shadow", AdminGroup, "can read the password hashes", false},
	{"disk", AdminGroup, "can write any disk that the container is given", true},
	{"lxd", AdminGroup, "command any LXD daemon within reach, which runs as root", true},
	{"incus-admin", AdminGroup, "command any Incus daemon within reach, which runs as root", true},
	{"abuild", AdminGroup, "run apk and adduser as root wherever abuild-sudo is installed", true},
	{"docker", DockerGroup, "command any Docker daemon within reach, which runs as root", true},
}

func (s *search) tryGroups(n *node) {
	for _, power := range groupPowers {
		if m, ok := s.Accounts.Membership(n.Identity, power.name); ok {
			s.tryGroup(n, m, power)
		}
	}
	if s.switchBarrier() != "" || !s.hasHelper(n, "newgrp") {
		return
	}
	for _, m := range s.Accounts.Memberships(n.Identity) {
		if !slices.Contains(n.GIDs, m.Group.GID) {
			s.link(n, s.withGroups(n.Identity, m.Group.GID), true, step(m.Location, "newgrp gives group "+m.Group.Name))
		}
	}
	for _, group := range s.Accounts.Groups() {
		if password := s.Accounts.GroupPassword(group); password.Strength >= account.Unjudged && !slices.Contains(n.GIDs, group.GID) {
			w := passwordWeakness("group "+group.Name, password)
			s.link(n, s.withGroups(n.Identity, group.GID), password.Strength > account.Unjudged, step(w.At, w.Message), w)
		}
	}
}

func (s *search) tryGroup(n *node, m account.Membership, power groupPower) {
	var through []Weakness
	if n == s.nodes[0] {
		w := Weakness{
			Kind: power.kind, Risk: Standing, At: m.Location, Key: power.name,
			Message: fmt.Sprintf("%s is in the group %s %s, and its members %s", n, power.name, m.Route, power.gives),
		}
		if edits := m.Revoke(); len(edits) > 0 {
			w.Repair = &Repair{"takes " + n.String() + " out of the group", "act as a member of the group " + power.name, edits}
		} else {
			w.Advice = "do not add the group when the container is started"
		}
		if !power.outside && power.name != "shadow" {
			w = w.behind(s.switchBarrier())
		}
		s.note(w)
		through = append(through, w)
	}
	switch {
	case power.kind == DockerGroup && s.daemonStarter() != "":
		daemon := Step{What: s.daemonStarter() + " starts a daemon that runs anything as root"}
		s.link(n, s.root, true, append(step(m.Location, "group docker"), daemon), through...)
	case power.outside:
		s.doubt(n, m.Location, "group "+power.name+", whose members "+power.gives)
	}
}
