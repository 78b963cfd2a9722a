package inspect

import (
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

type policyFacts struct {
	// Policies holds each coding agent that is installed, or has a policy or a directory for one.
	Policies     []*agent.Policy
	mustBeClosed []guardedPath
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

// canChangePolicy answers the second question for the image, given the answer to the first.
func (s *Subject) canChangePolicy(root Certainty) Answer {
	var ways []Answer
	for _, e := range s.Exposures() {
		ways = append(ways, certainty(e.Sure).because(e.Way))
	}
	for _, o := range s.Overwrites() {
		ways = append(ways, certainty(o.Sure).because(o.Way))
	}
	if i := slices.IndexFunc(ways, func(a Answer) bool { return a.Certainty == Yes }); i >= 0 {
		return ways[i]
	}
	if len(ways) > 0 {
		return worse(ways[0], s.canChangeClosedPolicy(root))
	}
	return s.canChangeClosedPolicy(root)
}

func certainty(sure bool) Certainty {
	if sure {
		return Yes
	}
	return Unknown
}

// canChangeClosedPolicy answers for files that no ordinary account can change.
func (s *Subject) canChangeClosedPolicy(root Certainty) Answer {
	if len(s.mustBeClosed) == 0 {
		return root.because(map[Certainty]string{
			Yes:     "there is no managed policy, and root could write one",
			Unknown: "there is no managed policy; root could write one, and the agent may become root",
			No:      "there is no managed policy, and only root could write one",
		}[root])
	}
	closed := "the policy is closed to the agent"
	if root != No {
		switch open := slices.IndexFunc(s.mustBeClosed, func(g guardedPath) bool { return len(s.Tree.Openings(rootfs.Credentials{}, g.name)) > 0 }); {
		case open < 0:
			closed = "the policy is read-only even for root"
		case root == Yes:
			return Yes.because("as root, which can write " + s.mustBeClosed[open].name)
		default:
			return Unknown.because("the files are closed, but the agent may become root")
		}
	}
	if i := slices.IndexFunc(s.Policies, (*agent.Policy).Displaceable); i >= 0 {
		return Unknown.because("the files are closed, but the account can displace the policy of " + s.Policies[i].Title)
	}
	return No.because(closed)
}
