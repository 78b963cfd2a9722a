package launch

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/imgharden/imgharden/internal/limit"
	"github.com/imgharden/imgharden/internal/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// readFile returns a file of the user's as UTF-8. It refuses a pipe or a device, which might never end.
func readFile(name string, limits limit.Set) ([]byte, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	if err := limits.Check(limit.FileSize, info.Size()); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(transform.NewReader(io.LimitReader(f, info.Size()), unicode.BOMOverride(transform.Nop)))
}

// under returns name as seen from the working directory, if it is written relative to dir.
func under(dir, name string) string {
	if filepath.IsAbs(name) || path.IsAbs(name) || hasDrive(name) || strings.HasPrefix(name, `\\`) {
		return name
	}
	return filepath.Join(dir, name)
}

// hostPath returns name as a clean, absolute path with slashes.
func hostPath(dir, name string) string {
	if home, err := os.UserHomeDir(); err == nil && rootfs.Within(name, "~") {
		name = home + name[1:]
	}
	if abs, err := filepath.Abs(dir); err == nil {
		name = under(abs, name)
	}
	return path.Clean(filepath.ToSlash(name))
}

// Resolve returns the absolute path of name with slashes, and with links resolved as far as it exists.
func Resolve(name string) string {
	const maxLinks = 40
	dir, rest := hostPath(".", name), ""
	for links := 0; dir != path.Dir(dir); {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return path.Join(filepath.ToSlash(resolved), rest)
		}
		// What a link names may exist by the time of the launch.
		if target, err := os.Readlink(dir); err == nil && links < maxLinks {
			dir, links = hostPath(path.Dir(dir), target), links+1
		} else {
			dir, rest = path.Dir(dir), path.Join(path.Base(dir), rest)
		}
	}
	return path.Join(dir, rest)
}

// BindOf returns a bind mount of a path on this machine.
func BindOf(source, target string) Mount {
	return Mount{Type: Bind, Source: source, Target: target}.onHost(".")
}

// onHost adds what this machine shows about the source of a bind, so that rules need not look.
func (m Mount) onHost(dir string) Mount {
	if m.Type != Bind || m.Resolved != "" {
		return m
	}
	m.Source = hostPath(dir, m.Source)
	m.Resolved = Resolve(m.Source)
	info, err := os.Stat(m.Resolved)
	m.File = err == nil && !info.IsDir()
	m.socket = slices.ContainsFunc(localSockets(), func(socket string) bool { return rootfs.Within(socket, m.Resolved) })
	return m
}

// lookAtHost completes c from the files that it names. Relative paths start at dir.
func (c *Container) lookAtHost(dir string, limits limit.Set) {
	for i, m := range c.Mounts {
		c.Mounts[i] = m.onHost(dir)
	}
	for i, option := range c.SecurityOptions {
		if option.Name == "seccomp" {
			profile, _ := readFile(under(dir, option.Value), limits) // The value may as well be a word.
			c.SecurityOptions[i].Permissive = option.Permissive || isPermissive(profile)
		}
	}
}

func isPermissive(seccompProfile []byte) bool {
	var profile struct{ DefaultAction string }
	return json.Unmarshal(seccompProfile, &profile) == nil &&
		(profile.DefaultAction == "SCMP_ACT_ALLOW" || profile.DefaultAction == "SCMP_ACT_LOG")
}

// setEnv reads NAME=VALUE, or a NAME whose value is passed on.
func (c *Container) setEnv(text string, at edit.Location) {
	name, value, ok := strings.Cut(text, "=")
	c.Env = append(c.Env, Variable{Name: name, Value: value, Inherited: !ok, At: at})
}

// readEnvFile reads the format of --env-file, which knows no quotes.
func (c *Container) readEnvFile(name string, at edit.Location, limits limit.Set) {
	content, err := readFile(name, limits)
	if err != nil {
		c.gap(at, "the variables of an env file were not read: %v", err)
		return
	}
	for i, line := range strings.Split(string(content), "\n") {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			c.setEnv(line, edit.Location{Path: name, Line: i + 1})
		}
	}
}
