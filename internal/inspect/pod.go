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

// ChangesPolicy reports whether a grant lets the agent change its own policy.
func (s *Subject) ChangesPolicy(g launch.Grant) bool {
	return g.Power == launch.OverItself || slices.ContainsFunc(s.Started().Mounts, func(m launch.Mount) bool {
		if m.Target != g.Target {
			return false
		}
		_, guarded := s.guardedIn(m)
		return guarded
	})
}

// policyByCluster answers for what the pod's token may ask.
func (s *Subject) policyByCluster() Answer {
	answer := Answer{Certainty: No}
	for _, g := range s.Started().Grants {
		answer = worse(answer, YesIf(s.ChangesPolicy(g)).at(g.At.Location, g.What))
	}
	return answer
}

// beyondPod is Unknown if the agent may start another pod or change its own, since admission decides what that gets.
func (s *Subject) beyondPod() Answer {
	for _, g := range s.Started().Grants {
		if g.Power > launch.Unjudged {
			return Unknown.at(g.At.Location, g.What)
		}
	}
	return Answer{Certainty: No}
}
