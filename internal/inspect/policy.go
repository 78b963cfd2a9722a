package inspect

import (
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/deny"
	"github.com/imgharden/imgharden/internal/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

type policyFacts struct {
	// Policies holds each coding agent that is installed, or has a policy or a folder for one.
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

func (s *Subject) analysePolicy() (err error) {
	s.Policies, err = agent.Load(s.Tree, agent.Account{Credentials: s.Credentials(), Home: s.Home(), Getenv: s.Process.Getenv})
	for _, p := range s.Policies {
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

// An Exposure is a file or folder through which the agent changes a policy or a protected path.
type Exposure struct {
	rootfs.Opening
	// Account is the agent's own, or one that it can become. Subject names what is exposed.
	Account, Subject string
	// Mounted says that a launch puts it in a policy folder.
	Mounted bool
	// Edits close it. They are nil if it is the agent's to keep, or is not in the image.
	Edits []edit.Edit
	// Copied says that the edits put a copy in a link's place, or remove a link that leads nowhere.
	Copied bool
}

// An actor is a process that the agent can have.
type actor struct {
	name string
	rootfs.Credentials
}

// actors lists the agent and the ordinary accounts that it can become.
func (s *Subject) actors() []actor {
	return slices.DeleteFunc([]actor{{NameOf(s.Agent), s.Credentials()}}, func(a actor) bool { return a.UID == 0 })
}

// Exposures lists what is open to any account that the agent has, other than root.
func (s *Subject) Exposures() []*Exposure {
	var exposures []*Exposure
	known := map[*rootfs.File]*Exposure{}
	for _, a := range s.actors() {
		for _, g := range s.mustBeClosed {
			for _, o := range s.Tree.Openings(a.Credentials, g.name) {
				if known[o.File] != nil {
					continue
				}
				e := s.expose(a, g, o)
				// All that is open inside an open protected folder is one finding.
				if outer := known[o.Parent()]; g.policy == nil && outer != nil && rootfs.Within(o.Parent().Path(), s.Tree.Resolve(g.top)) {
					if known[o.File] = outer; outer.Edits != nil {
						outer.Edits = append(outer.Edits, e.Edits...)
					}
					continue
				}
				known[o.File], exposures = e, append(exposures, e)
			}
		}
	}
	return exposures
}

func (s *Subject) expose(a actor, g guardedPath, o rootfs.Opening) *Exposure {
	e := &Exposure{Opening: o, Account: a.name, Subject: g.subject()}
	if o.Origin.Layer < 0 {
		e.Mounted = g.policy != nil && rootfs.Within(o.Path(), s.Tree.Resolve(g.policy.Folder))
		return e
	}
	visibility := rootfs.Visibility(g.policy != nil && o.UID == a.UID || o.Permits(a.Credentials, rootfs.Read))
	edits, stays := s.Tree.Close(a.Credentials, g.name, s.Territory(), visibility)
	switch {
	case stays != nil:
	case relinks(edits[0]):
		e.Edits, e.Copied = edits, true
	default:
		e.Edits = o.Close(a.Credentials, visibility)
	}
	return e
}

func relinks(e edit.Edit) bool {
	switch e.(type) {
	case edit.ReplaceLink, edit.Remove:
		return true
	}
	return false
}

// CanChangePolicy answers the second question for the image. It is only called if there is one.
func (s *Subject) CanChangePolicy() Answer {
	if exposures := s.Exposures(); len(exposures) > 0 {
		e := exposures[0]
		if e.Account != NameOf(s.Agent) {
			return Answer{Yes, NameOf(s.Agent) + " can become " + e.Account + ", and " + e.Describe(e.Account)}
		}
		return Answer{Yes, e.Describe(e.Account)}
	}
	root := s.CanBecomeRoot().Certainty
	if len(s.mustBeClosed) == 0 {
		return Answer{root, map[Certainty]string{
			Yes:     "there is no managed policy, and root could write one",
			Unknown: "there is no managed policy; root could write one, and the agent may become root",
			No:      "there is no managed policy, and only root could write one",
		}[root]}
	}
	closed := "the policy is closed to the agent"
	if root != No {
		switch open := slices.IndexFunc(s.mustBeClosed, func(g guardedPath) bool { return len(s.Tree.Openings(rootfs.Credentials{}, g.name)) > 0 }); {
		case open < 0:
			closed = "the policy is read-only even for root"
		case root == Yes:
			return Answer{Yes, "as root, which can write " + s.mustBeClosed[open].name}
		default:
			return Answer{Unknown, "the files are closed, but the agent may become root"}
		}
	}
	if i := slices.IndexFunc(s.Policies, (*agent.Policy).Displaceable); i >= 0 {
		p := s.Policies[i]
		return Answer{Unknown, "the files are closed, but for " + p.Title + ", " + p.Tools[deny.Override].Cause}
	}
	return Answer{No, closed}
}

// ToolLines describes each coding agent that is installed or has a policy. It is only called if there is an image.
func (s *Subject) ToolLines() (lines []ToolLine) {
	for _, p := range s.Policies {
		if !p.InUse() {
			continue
		}
		line := ToolLine{Agent: p.Name}
		if len(p.Installs) > 0 {
			line.Version, line.Program = p.Installs[0].Version, p.Installs[0].Program
		}
		for _, word := range agent.Words() {
			line.Tools = append(line.Tools, ToolState{string(word), string(p.Tools[word].State), p.Tools[word].Cause})
		}
		lines = append(lines, line)
	}
	return lines
}
