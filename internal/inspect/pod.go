package inspect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/account"
)

// applyPodAccount turns Kubernetes' choice of groups into the one that Docker would need for the same result.
// A kubelet ignores the group in the image's USER, and runAsGroup does not take away those of /etc/group.
func (s *Subject) applyPodAccount() {
	c := s.Started()
	if c.Pod == nil {
		return
	}
	user, _, _ := strings.Cut(s.Process.User, ":")
	plain, err := s.Accounts.Resolve(user)
	if err != nil {
		return // Choosing the accounts reports it.
	}
	s.Process.User = user
	switch {
	case c.Group.Value != "":
		s.Process.User += ":" + c.Group.Value
	case c.Pod.StrictGroups:
		s.Process.User += ":" + strconv.Itoa(plain.GID)
	}
	if c.Pod.StrictGroups {
		return
	}
	for _, m := range s.Accounts.Memberships(plain) {
		if m.Route == account.Listed {
			s.Process.GroupAdd = append(s.Process.GroupAdd, strconv.Itoa(m.Group.GID))
		}
	}
}

// changesPolicy reports whether a grant lets the agent change its own policy.
func (s *Subject) changesPolicy(g launch.Grant) bool {
	return g.Power == launch.OverItself || slices.ContainsFunc(s.Started().Mounts, func(m launch.Mount) bool {
		if m.Target != g.Target {
			return false
		}
		_, guarded := s.guardedIn(m)
		return guarded
	})
}

// clusterFacts are what the pod's tokens may ask.
func (s *Subject) clusterFacts() (facts []Fact) {
	for _, g := range s.Started().Grants {
		f := settingFact(ClusterAccess, Medium, g.At, g.What,
			"set automountServiceAccountToken: false, or give the pod an account without such a role")
		f.answer(Unknown, g.What, Policy, Host)
		if g.Power == launch.Unbound {
			f.Severity = Low
		}
		if g.Power > launch.Unjudged {
			f.Severity = High
			f.answer(Unknown, g.What, Root) // Admission decides what another pod would get.
		}
		if s.changesPolicy(g) {
			f.Severity = Critical
			f.answer(Yes, g.What, Policy)
		}
		facts = append(facts, f)
	}
	return facts
}
