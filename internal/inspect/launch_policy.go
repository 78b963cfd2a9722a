package inspect

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

// A policyMount is a mount that holds a policy, a part of one, or a directory above one.
type policyMount struct {
	launch.Mount
	// Opening says how an agent can change the policy through the launch, if one can.
	Opening string
	// Dir is set if the mount is only a part of this policy directory.
	Dir string
	// Unread says why the policy's text is not known, if a denial depends on it.
	Unread string
}

// guarded returns the paths that must stay closed, with links resolved. Once the policies are
// loaded, that includes the programs which they run.
func (s *Subject) guarded() (paths []string) {
	for _, a := range agent.All() {
		paths = append(paths, s.resolve(a.Dir))
		if s.Image == nil || s.Image.Tree.Stat(a.Dir) == nil {
			continue
		}
		for f := range s.Image.Tree.Stat(a.Dir).Walk() {
			if f.IsLink() {
				paths = append(paths, s.resolve(f.Path()))
			}
		}
	}
	for _, name := range s.Protect {
		paths = append(paths, s.resolve(name))
	}
	for _, g := range s.mustBeClosed {
		paths = append(paths, s.Tree.Resolve(g.name))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// shows reports whether what m holds shows at or in a resolved path.
func (s *Subject) shows(m launch.Mount, name string) bool {
	target := s.resolve(m.Target)
	covers := func(deeper launch.Mount) bool {
		other := s.resolve(deeper.Target)
		return other != target && rootfs.Within(other, target) && rootfs.Within(name, other)
	}
	return rootfs.Within(target, name) || rootfs.Within(name, target) && !slices.ContainsFunc(s.Started().Mounts, covers)
}

// guardedIn returns a guarded path that m decides.
func (s *Subject) guardedIn(m launch.Mount) (string, bool) {
	for _, name := range s.guarded() {
		if s.shows(m, name) {
			return name, true
		}
	}
	return "", false
}

// policyMounts returns the mounts of the launch that bear on a policy.
func (s *Subject) policyMounts() (mounts []policyMount) {
	for _, m := range s.Started().Mounts {
		name, decides := s.guardedIn(m)
		if !decides {
			continue
		}
		pm := policyMount{Mount: m, Opening: s.openingOf(m, name)}
		for _, a := range agent.All() {
			if dir := s.resolve(a.Dir); s.resolve(m.Target) != dir && rootfs.Within(s.resolve(m.Target), dir) {
				pm.Dir = a.Dir
			}
		}
		if slices.ContainsFunc(s.Started().Mounts, func(whole launch.Mount) bool { return whole.Target == pm.Dir }) {
			pm.Dir = ""
		}
		i := slices.IndexFunc(s.host.unread, func(u policyMount) bool { return u.Mount == m })
		if i >= 0 && (s.Deny.Named(deny.All) || slices.ContainsFunc(s.Deny, agent.IsPolicyWord)) {
			pm.Unread = s.host.unread[i].Unread
		}
		mounts = append(mounts, pm)
	}
	return mounts
}

func (s *Subject) policyMountFacts() (facts []Fact) {
	for _, m := range s.policyMounts() {
		var f Fact
		switch {
		case m.Opening != "":
			f = settingFact(PolicyMounted, Critical, m.At, "the policy can be changed: "+m.Opening,
				"mount the policy's directory read-only, from a place outside every writable mount")
			f.answer(Yes, m.Opening, Policy)
			if !m.ReadOnly {
				f.Remedy = MakeReadOnly
			}
		case m.Unread != "":
			f = settingFact(PolicyMounted, Medium, m.At, "the policy at "+m.Target+" cannot enforce --deny: "+m.Unread,
				"mount a directory of this machine")
			f.Key = m.Target + " unread"
		case m.Dir != "":
			f = settingFact(PolicyMounted, Low, m.At, "only "+m.Target+" is mounted, which does not stop files from being added beside it",
				"mount the whole of "+m.Dir+" read-only")
		default:
			continue
		}
		facts = append(facts, f)
	}
	return facts
}

// openingOf pays no heed to modes on the host: Docker Desktop and rootless engines map owners, so
// that what looks closed here may be the agent's there.
func (s *Subject) openingOf(m launch.Mount, guarded string) string {
	c := s.Started()
	if !m.ReadOnly {
		// A volume of its own starts as a copy of the image's files, which are judged as such.
		if s.Image != nil && s.Sketch == nil && m.Type == launch.Volume && m.Source == "" && !m.Chowned {
			return ""
		}
		if !rootfs.Within(s.resolve(m.Target), guarded) {
			return m.Target + " is mounted writable, and holds " + guarded
		}
		return m.Target + " is mounted writable"
	}
	for _, writer := range slices.Concat([]*launch.Container{c}, launch.Agents(c.Neighbours)) {
		for _, other := range writer.Mounts {
			place, exposed := writer.Exposes(other, m)
			switch {
			case other.ReadOnly || !exposed:
			case writer == c:
				return fmt.Sprintf("the source of %s is writable at %s", m.Target, place)
			default:
				return fmt.Sprintf("the source of %s is writable at %s in %s", m.Target, place, writer.Name)
			}
		}
	}
	return ""
}
