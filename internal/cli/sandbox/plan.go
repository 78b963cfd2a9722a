package sandbox

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

// RunProxyImage is the name under which the run command builds the proxy, from [ProxyDockerfile].
const RunProxyImage = "imgharden-proxy:1"

// runOutside is the network that leads out for the proxies of all runs. Nothing else is on it.
const runOutside = "imgharden-outside"

// A Plan is the sandbox of one agent, for the run command to start. It mounts nothing of this
// machine: a mount with supplied files is a volume to fill first.
type Plan struct {
	// Name is the agent's. ID starts the name of all that is made for this run alone.
	Name, ID string
	// Setup and Proxy may be nil.
	Agent, Setup, Proxy *launch.Container
	Volumes             []Volume
	Checkout            string
	// Clones says that the checkout's branch is to be pushed into the source. Otherwise its tracked
	// files go to [OriginalTarget], where Include always goes.
	Clones  bool
	Include []string
}

// Plan returns that of the first agent.
func (s *Sandbox) Plan() Plan {
	m := s.members[0]
	p := Plan{
		Name: m.name, ID: m.volume("run"), Volumes: s.Volumes(),
		Checkout: m.checkout, Clones: m.clones(), Include: m.Include,
	}
	containers := s.containers()
	for _, c := range containers {
		c.Neighbours = slices.DeleteFunc(slices.Clone(containers), func(other *launch.Container) bool { return other == c })
		switch c.Labels[launch.RoleLabel] {
		case launch.RoleAgent:
			p.Agent = c
		case launch.RoleProxy:
			p.Proxy = c
		default:
			p.Setup = c
		}
	}
	return p
}

// mountOf returns the read-only mount of a directory.
func (s *Sandbox) mountOf(m member, dir Dir) launch.Mount {
	if s.Format != Run {
		return bindOf(s.PathOf(dir), dir.Target, true)
	}
	files := dir.Files.MountedAt(dir.Target).Files
	for i, f := range files {
		if dir.Files[f.Name].Executable {
			files[i].Mode = dirMode
		}
	}
	dirs := map[string]bool{}
	for name := range dir.Files {
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			dirs[parent] = true
		}
	}
	for name := range maps.Keys(dirs) {
		files = append(files, rootfs.MountedFile{Name: name, Mode: fs.ModeDir | dirMode})
	}
	slices.SortFunc(files, func(a, b rootfs.MountedFile) int { return strings.Compare(a.Name, b.Name) })
	return launch.Mount{
		Type: launch.Volume, Source: m.volume("run-" + path.Base(dir.Target)), Target: dir.Target,
		ReadOnly: true, NoCopy: true, Supplied: &launch.Supplied{Files: files},
	}
}
