package inspect

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/rootfs"
)

// A PolicyMount is a mount that holds a policy, a part of one, or a folder above one.
type PolicyMount struct {
	launch.Mount
	// Opening says how an agent can change the policy through the launch, if one can.
	Opening string
	// Folder is set if the mount is only a part of this policy folder.
	Folder string
	// Unread says why the policy's text is not known, if it was looked for in vain.
	Unread string
}

// guarded returns the paths that must stay closed, with the image's links resolved.
func (s *Subject) guarded() (paths []string) {
	for _, a := range agent.All() {
		paths = append(paths, s.resolve(a.Folder))
		if s.Image == nil {
			continue
		}
		for _, f := range s.Image.Tree.ReadDir(a.Folder) {
			if f.IsLink() {
				paths = append(paths, s.resolve(f.Path()))
			}
		}
	}
	for _, name := range s.Protect {
		paths = append(paths, s.resolve(name))
	}
	return paths
}

// decidesPolicy reports whether what m holds shows at or in a guarded path.
func (s *Subject) decidesPolicy(m launch.Mount) bool {
	target := s.resolve(m.Target)
	return slices.ContainsFunc(s.guarded(), func(name string) bool {
		covers := func(deeper launch.Mount) bool {
			other := s.resolve(deeper.Target)
			return other != target && rootfs.Within(other, target) && rootfs.Within(name, other)
		}
		return rootfs.Within(target, name) || rootfs.Within(name, target) && !slices.ContainsFunc(s.Started().Mounts, covers)
	})
}

// PolicyMounts returns the mounts of the launch that bear on a policy.
func (s *Subject) PolicyMounts() (mounts []PolicyMount) {
	for _, m := range s.Started().Mounts {
		if !s.decidesPolicy(m) {
			continue
		}
		pm := PolicyMount{Mount: m, Opening: s.openingOf(m)}
		for _, a := range agent.All() {
			if folder := s.resolve(a.Folder); s.resolve(m.Target) != folder && rootfs.Within(s.resolve(m.Target), folder) {
				pm.Folder = a.Folder
			}
		}
		if slices.ContainsFunc(s.Started().Mounts, func(whole launch.Mount) bool { return whole.Target == pm.Folder }) {
			pm.Folder = ""
		}
		if s.Launch != nil {
			if i := slices.IndexFunc(s.Launch.unread, func(u unreadMount) bool { return u.Mount == m }); i >= 0 {
				pm.Unread = s.Launch.unread[i].cause
			}
		}
		mounts = append(mounts, pm)
	}
	return mounts
}

// openingOf pays no heed to modes on the host: Docker Desktop and rootless engines map owners, so
// that what looks closed here may be the agent's there.
func (s *Subject) openingOf(m launch.Mount) string {
	c := s.Started()
	if !m.ReadOnly {
		// A volume of its own starts as a copy of the image's files, which are judged as such.
		if s.Image != nil && m.Type == launch.Volume && m.Source == "" {
			return ""
		}
		return m.Target + " is mounted writable"
	}
	for _, writer := range slices.Concat([]*launch.Container{c}, c.Peers()) {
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
