package inspect

import (
	"path"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

type policyAnalysis struct {
	// Policies holds each coding agent that is installed, or has a policy or a directory for one.
	Policies []*agent.Policy
	// imagePolicies are those that the image has without the launch's mounts, if it has any.
	imagePolicies []*agent.Policy
	steered       []steeredHook
	mustBeClosed  []guardedPath
}

// A guardedPath must be closed to the agent.
type guardedPath struct {
	name string
	// policy is nil for what --protect covers, and top is then the path that the user gave.
	policy *agent.Policy
	top    string
}

func (g guardedPath) subject() string {
	if g.policy == nil {
		return "the protected " + g.top
	}
	return "the policy of " + g.policy.Title
}

// PolicyReader returns the agent's account as a coding agent meets it.
func (s *Subject) PolicyReader() agent.Account {
	return agent.Account{Credentials: s.Credentials(), Home: s.Home(), Getenv: s.Process.Getenv}
}

func (s *Subject) analysePolicy() (err error) {
	s.Policies, err = agent.Load(s.Tree, s.PolicyReader())
	if err == nil && s.Launch != nil && len(s.policyMounts()) > 0 {
		s.imagePolicies, err = agent.Load(s.Image.Tree, s.PolicyReader())
	}
	for _, p := range s.Policies {
		if m, ok := s.unreadMountOf(p.Dir); ok {
			p.Doubt("what is mounted at " + m.Target + " was not read")
		}
		for _, name := range p.Protected {
			s.mustBeClosed = append(s.mustBeClosed, guardedPath{name: name, policy: p})
		}
	}
	for _, top := range s.Protect {
		if s.Tree.Lstat(top) == nil {
			s.Notes = append(s.Notes, "the protected "+top+" is not in the image, so only its creation is judged")
		}
		s.guardAll(top)
	}
	return err
}

// guardAll guards a path and all below it, through links too.
func (s *Subject) guardAll(top string) {
	entered := map[*rootfs.File]bool{}
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		s.mustBeClosed = append(s.mustBeClosed, guardedPath{name: queue[0], top: top})
		if f := s.Tree.Stat(queue[0]); f != nil && f.IsDir() && !entered[f] {
			entered[f] = true
			for _, child := range f.Children() {
				queue = append(queue, path.Join(queue[0], child.Name))
			}
		}
	}
}
