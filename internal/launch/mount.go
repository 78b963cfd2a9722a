package launch

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A MountType is the type of --mount. Engines have more than the ones named here.
type MountType string

// The types that every engine has.
const (
	Bind   MountType = "bind"
	Volume MountType = "volume"
	Tmpfs  MountType = "tmpfs"
)

// The types of what is no plain mount.
const (
	// Image shows the files of another image.
	Image MountType = "image"
	// Secret is a file from podman's store.
	Secret MountType = "secret"
	// Copy is a file that compose writes into the container from the text of a config.
	Copy MountType = "copy"
	// Sync is a path to which compose's watch copies files of the host.
	Sync MountType = "sync"
	// Projected holds the files that a kubelet makes of ConfigMaps, Secrets and tokens.
	Projected MountType = "projected"
)

// A Mount puts something from outside the image at Target.
type Mount struct {
	Type MountType
	// Source is a path on the host for a bind, and a name for a volume. An anonymous volume has none.
	Source   string
	Target   string
	ReadOnly bool
	At       Position

	// Chowned is set if the engine gives the files to the container's user.
	Chowned bool
	// NoCopy is set for a volume that does not start with the image's files.
	NoCopy bool
	// Options are those of a tmpfs, as --tmpfs takes them.
	Options string
	// Content is the text of a [Copy].
	Content string
	// Supplied is set for the volumes of a pod, except for paths of the node.
	Supplied *Supplied
	// Resolved is the source of a bind with its links resolved. It is empty if this machine is not the host.
	Resolved string
	// File is set if the source is known not to be a directory.
	File bool
	// socket is set if an engine's socket was seen at or below the source.
	socket bool
}

// Mount adds m in place of any earlier mount at the same target.
func (c *Container) Mount(m Mount) {
	m.Target = path.Join("/", m.Target)
	c.Mounts = slices.DeleteFunc(c.Mounts, func(other Mount) bool { return other.Target == m.Target })
	c.Mounts = append(c.Mounts, m)
}

// MountAt returns the mount that shows at a path, if one does.
func (c *Container) MountAt(name string) (deepest Mount, ok bool) {
	for _, m := range c.Mounts {
		if rootfs.Within(name, m.Target) && len(m.Target) > len(deepest.Target) {
			deepest = m
			ok = true
		}
	}
	return deepest, ok
}

// IsAgents reports whether the agent can write all that m shows. The owner of a bind on the host says
// nothing: a dev container gives its user the host's uid, and other engines map owners.
func (m Mount) IsAgents() bool { return !m.ReadOnly && (m.Type == Bind || m.Chowned) }

// ShowsKernel reports whether m shows the host's processes, or lets its kernel be set.
func (m Mount) ShowsKernel() bool {
	kernel := rootfs.Within(m.Source, "/proc") || rootfs.Within(m.Source, "/sys")
	return m.Type == Bind && (m.Source == "/proc" || kernel && !m.ReadOnly)
}

// WithDriverOptions sees through a volume that the local driver binds to a directory of the host.
// One that mounts a disk or another file system of the host is recorded as unknown.
func (c *Container) WithDriverOptions(m Mount, options map[string]string) Mount {
	flags := strings.Split(options["o"], ",")
	switch {
	case slices.Contains(flags, "bind") || slices.Contains(flags, "rbind"):
		m.Type = Bind
		m.Source = options["device"]
	case !slices.Contains([]string{"tmpfs", "nfs", "nfs4", "cifs"}, options["type"]) && options["type"]+options["device"] != "":
		c.Unknown.Add(m.At, "the volume at %s mounts a device or a file system of the host", m.Target)
	}
	return m
}

// AllowsSetuid reports whether m is a tmpfs without the nosuid that engines give one by default.
func (m Mount) AllowsSetuid() bool {
	options := strings.Split(m.Options, ",")
	return m.Type == Tmpfs && slices.Contains(options, "suid")
}

// MountTmpfs reads the value of --tmpfs: TARGET[:OPTIONS].
func (c *Container) MountTmpfs(text string, at Position) {
	target, options, _ := strings.Cut(text, ":")
	c.Mount(Mount{Type: Tmpfs, Target: target, Options: options, ReadOnly: IsReadOnly(options), At: at})
}

// IsReadOnly reads the options of --volume or --tmpfs.
func IsReadOnly(options string) bool {
	list := strings.Split(options, ",")
	return slices.Contains(list, "ro") && !slices.Contains(list, "rw")
}

// HasDrive reports whether name starts like an absolute path on Windows.
func HasDrive(name string) bool {
	return len(name) > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/')
}

// sources returns the names under which the source is known, in a form that [rootfs.Within] can compare.
func (m Mount) sources() []string {
	switch {
	case m.Type == Bind && m.Resolved != "":
		return []string{m.Source, m.Resolved}
	case m.Type == Bind:
		return []string{m.Source}
	case m.Type == Volume && m.Source != "":
		return []string{"volume:" + m.Source}
	}
	return nil
}

// Contains reports whether the source of other is that of m, or lies below it.
func (m Mount) Contains(other Mount) bool {
	return slices.ContainsFunc(m.sources(), func(mine string) bool {
		return slices.ContainsFunc(other.sources(), func(theirs string) bool { return rootfs.Within(theirs, mine) })
	})
}

// Exposes returns the place in c at which its mount m shows some or all of the source of other.
// A place that a deeper mount hides does not count, unless a directory on the way can be renamed.
func (c *Container) Exposes(m, other Mount) (place string, ok bool) {
	if other.Contains(m) {
		return m.Target, true
	}
	for _, mine := range m.sources() {
		for _, theirs := range other.sources() {
			place := path.Join(m.Target, strings.TrimPrefix(theirs, mine))
			hides := func(cover Mount) bool {
				return cover != m && path.Dir(cover.Target) == m.Target && rootfs.Within(place, cover.Target)
			}
			if rootfs.Within(theirs, mine) && !slices.ContainsFunc(c.Mounts, hides) {
				return place, true
			}
		}
	}
	return "", false
}
