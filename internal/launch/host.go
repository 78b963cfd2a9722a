package launch

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// Under returns name as seen from the working directory, if it is written relative to dir.
func Under(dir, name string) string {
	if filepath.IsAbs(name) || path.IsAbs(name) || HasDrive(name) || strings.HasPrefix(name, `\\`) {
		return name
	}
	return filepath.Join(dir, name)
}

// HostPath returns name as a clean, absolute path with slashes.
func HostPath(dir, name string) string {
	if home, err := os.UserHomeDir(); err == nil && rootfs.Within(name, "~") {
		name = home + name[1:]
	}
	if abs, err := filepath.Abs(dir); err == nil {
		name = Under(abs, name)
	}
	return path.Clean(filepath.ToSlash(name))
}

// Resolve returns the absolute path of name with slashes, and with links resolved as far as it exists.
func Resolve(name string) string { return filepath.ToSlash(userfile.Resolve(HostPath(".", name))) }

// BindOf returns a bind mount of a path on this machine.
func BindOf(source, target string) Mount {
	return Mount{Type: Bind, Source: HostPath(".", source), Target: target}.onHost()
}

// onHost adds what this machine shows about the source of a bind, so that rules need not look.
func (m Mount) onHost() Mount {
	m.Resolved = Resolve(m.Source)
	info, err := os.Stat(m.Resolved)
	m.File = err == nil && !info.IsDir()
	m.socket = slices.ContainsFunc(localSockets(), func(socket string) bool { return rootfs.Within(socket, m.Resolved) })
	return m
}

// SetEngine says where c runs, and so whether this machine shows the sources of its binds.
func (c *Container) SetEngine(e Engine) {
	e.Podman = e.Podman || c.Engine.Podman
	c.Engine = e
	for i, m := range c.Mounts {
		switch {
		case m.Type != Bind:
		case e.Remote:
			m.Resolved = ""
			m.File = false
			m.socket = false
		default:
			m = m.onHost()
		}
		c.Mounts[i] = m
	}
}

// LookAtHost completes c from the files that it names. Relative paths start at dir.
func (c *Container) LookAtHost(dir string, limits limit.Set) {
	for i, m := range c.Mounts {
		if m.Type == Bind {
			c.Mounts[i].Source = HostPath(dir, m.Source)
		}
	}
	c.SetEngine(c.Engine)
	for i, option := range c.SecurityOptions {
		if option.Name == "seccomp" {
			profile, _ := userfile.ReadRegular(Under(dir, option.Value), limits) // The value may as well be a word.
			c.SecurityOptions[i].Permissive = option.Permissive || isPermissive(userfile.Text(profile))
		}
	}
}
