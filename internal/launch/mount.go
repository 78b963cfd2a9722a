package launch

import (
	"cmp"
	"encoding/csv"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// A MountType is the type of --mount. Engines have more than the ones named here.
type MountType string

// The types that every engine has.
const (
	Bind   MountType = "bind"
	Volume MountType = "volume"
	Tmpfs  MountType = "tmpfs"
)

// Copy is a file that compose writes into the container, as root's, from the text of a config.
const Copy MountType = "copy"

// A Mount puts something from outside the image at Target.
type Mount struct {
	Type MountType
	// Source is a path on the host for a bind, and a name for a volume. An anonymous volume has none.
	Source   string
	Target   string
	ReadOnly bool
	At       edit.Location

	// Content is the text of a [Copy].
	Content string
	// Resolved is the source of a bind with its links resolved. It is empty if this machine is not the host.
	Resolved string
	// File is set if the source is known not to be a directory.
	File bool
	// socket is set if an engine's socket was seen at or below the source.
	socket bool
}

// mount adds m in place of any earlier mount at the same target.
func (c *Container) mount(m Mount) {
	m.Target = path.Join("/", m.Target)
	c.Mounts = slices.DeleteFunc(c.Mounts, func(other Mount) bool { return other.Target == m.Target })
	c.Mounts = append(c.Mounts, m)
}

// parseMount reads the value of --mount.
func parseMount(text string, at edit.Location) (Mount, error) {
	fields, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		return Mount{}, errors.New("a mount is not a list of key=value fields")
	}
	m, options := Mount{Type: Volume, At: at}, map[string]string{}
	for _, field := range fields {
		key, value, hasValue := strings.Cut(field, "=")
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "type":
			m.Type = MountType(strings.ToLower(value))
		case "source", "src":
			m.Source = value
		case "target", "dst", "dest", "destination":
			m.Target = value
		case "volume-opt":
			name, option, _ := strings.Cut(value, "=")
			options[name] = option
		case "readonly", "ro":
			m.ReadOnly = !hasValue || isTrue(value)
		case "readwrite", "rw":
			m.ReadOnly = hasValue && !isTrue(value)
		}
	}
	if m.Type == "glob" { // Podman binds whatever matches, so take the directory that holds it all.
		if i := strings.IndexAny(m.Source, "*?["); i >= 0 {
			m.Source = path.Dir(m.Source[:i])
		}
		m.Type, m.Target = Bind, cmp.Or(m.Target, m.Source)
	}
	if m.Target == "" {
		return Mount{}, errors.New("a mount has no target")
	}
	return m.withDriverOptions(options), nil
}

// withDriverOptions sees through a volume that the local driver binds to a directory of the host.
func (m Mount) withDriverOptions(options map[string]string) Mount {
	flags := strings.Split(options["o"], ",")
	if slices.Contains(flags, "bind") || slices.Contains(flags, "rbind") {
		m.Type, m.Source = Bind, options["device"]
	}
	return m
}

// parseVolume reads the value of --volume: [SOURCE:]TARGET[:OPTIONS].
func parseVolume(text string, at edit.Location) (Mount, error) {
	drive := ""
	if hasDrive(text) && strings.Contains(text[2:], ":/") {
		drive, text = text[:2], text[2:]
	}
	parts := strings.Split(text, ":")
	if len(parts) == 1 || len(parts) == 2 && !path.IsAbs(parts[1]) {
		parts = slices.Insert(parts, 0, "")
	}
	if len(parts) > 3 || !path.IsAbs(parts[1]) {
		return Mount{}, errors.New("a volume is not written as SOURCE:/TARGET or SOURCE:/TARGET:OPTIONS")
	}
	m := Mount{Type: Volume, Source: drive + parts[0], Target: parts[1], At: at}
	if strings.ContainsAny(m.Source, `/\`) || strings.HasPrefix(m.Source, ".") || m.Source == "~" {
		m.Type = Bind
	}
	m.ReadOnly = len(parts) == 3 && isReadOnly(parts[2])
	return m, nil
}

// parseTmpfs reads the value of --tmpfs: TARGET[:OPTIONS].
func parseTmpfs(text string, at edit.Location) Mount {
	target, options, _ := strings.Cut(text, ":")
	return Mount{Type: Tmpfs, Target: target, ReadOnly: isReadOnly(options), At: at}
}

func isReadOnly(options string) bool {
	list := strings.Split(options, ",")
	return slices.Contains(list, "ro") && !slices.Contains(list, "rw")
}

// hasDrive reports whether name starts like an absolute path on Windows.
func hasDrive(name string) bool {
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
