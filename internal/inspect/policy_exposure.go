package inspect

import (
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint/edit"
)

// An Exposure is a file or directory through which the agent changes a policy or a protected path.
type Exposure struct {
	rootfs.Opening
	// Way says how the agent gets at it, and Subject names what is exposed.
	Way, Subject string
	// Sure is false if the way leads through an account that the agent only may be able to take on.
	Sure bool
	// Mounted says that a launch puts it in a policy directory.
	Mounted bool
	// Edits close it. They are nil if it is the agent's to keep, or is not in the image.
	Edits []edit.Edit
	// Copied says that the edits put a copy in a link's place, or remove a link that leads nowhere.
	Copied bool
}

// An actor is a process that the agent can have. The agent's own has no Path.
type actor struct {
	privilege.Foothold
	credentials rootfs.Credentials
}

// actors lists the agent, and then the ordinary identities that it can take on, the sure ones first.
func (s *Subject) actors() (actors []actor) {
	if s.Agent.UID == 0 {
		return nil
	}
	footholds := slices.Concat([]privilege.Foothold{{Identity: s.Agent, Sure: true}}, s.Privilege.Footholds)
	for _, sure := range []bool{true, false} {
		for _, f := range footholds {
			if f.Sure == sure {
				a := actor{f, f.Credentials()}
				a.credentials.Cwd = s.Process.WorkDir
				actors = append(actors, a)
			}
		}
	}
	return actors
}

// Exposures lists what is open to any account that the agent has, other than root.
func (s *Subject) Exposures() []*Exposure {
	var exposures []*Exposure
	known := map[*rootfs.File]*Exposure{}
	for _, a := range s.actors() {
		for _, g := range s.mustBeClosed {
			for _, o := range s.Tree.Openings(a.credentials, g.name) {
				if known[o.File] != nil {
					continue
				}
				e := s.expose(a, g, o)
				// All that is open inside an open protected directory is one finding.
				if outer := known[o.Parent()]; g.policy == nil && outer != nil && rootfs.Within(o.Parent().Path(), s.Tree.Resolve(g.top)) {
					known[o.File] = outer
					if outer.Edits != nil {
						outer.Edits = append(outer.Edits, e.Edits...)
					}
					continue
				}
				known[o.File] = e
				exposures = append(exposures, e)
			}
		}
	}
	return exposures
}

func (s *Subject) expose(a actor, g guardedPath, o rootfs.Opening) *Exposure {
	e := &Exposure{Opening: o, Way: o.Describe(a.DisplayName()), Subject: g.subject(), Sure: a.Sure}
	if len(a.Steps) > 0 {
		e.Way = a.Steps.String() + " → " + e.Way
	}
	if o.Origin.Layer < 0 {
		e.Mounted = g.policy != nil && rootfs.Within(o.Path(), s.Tree.Resolve(g.policy.Dir))
		return e
	}
	visibility := rootfs.Visibility(g.policy != nil && o.UID == a.UID || o.Permits(s.Credentials(), rootfs.Read))
	edits, stays := s.Tree.Close(a.credentials, g.name, s.Territory(), visibility)
	switch {
	case stays != nil:
	case relinks(edits[0]):
		e.Edits = edits
		e.Copied = true
	default:
		e.Edits = o.Close(a.credentials, visibility)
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

// An Overwrite is a step of root's at start-up through which the agent changes a policy or a protected path.
type Overwrite struct {
	privilege.Overwrite
	// Subject names what is changed.
	Subject string
}

// Overwrites lists each such step once.
func (s *Subject) Overwrites() (all []Overwrite) {
	for _, o := range s.Privilege.Overwrites() {
		i := slices.IndexFunc(s.mustBeClosed, func(g guardedPath) bool { return g.name == o.Guarded })
		if !slices.ContainsFunc(all, func(other Overwrite) bool { return other.Way == o.Way && other.Guarded == o.Guarded }) {
			all = append(all, Overwrite{o, s.mustBeClosed[i].subject()})
		}
	}
	return all
}
