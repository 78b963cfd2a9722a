package run

import (
	"cmp"
	"encoding/csv"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
)

// harmlessMountOptions change nothing that is judged. A subpath only shows less than its source.
var harmlessMountOptions = strings.Fields(`
	bind-create-src bind-nonrecursive bind-propagation bind-recursive consistency dev digest exec gid idmap
	image-subpath max mode name no-dereference nodev noexec nosuid noatime noswap notmpcopyup ptmxmode relabel subpath
	suid title tmpcopyup tmpfs-mode tmpfs-size uid volume-label volume-subpath z
	private rprivate shared rshared slave rslave unbindable runbindable`)

// AddMount reads the value of --mount.
func AddMount(c *launch.Container, text string, at launch.Position) error {
	fields, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		return errors.New("a mount is not a list of key=value fields")
	}
	m := launch.Mount{Type: launch.Volume, At: at}
	options := map[string]string{}
	writable := false
	for _, field := range fields {
		key, value, hasValue := strings.Cut(field, "=")
		key = strings.ToLower(strings.TrimSpace(key))
		on := !hasValue || launch.IsTrue(value)
		switch key {
		case "type":
			m.Type = launch.MountType(strings.ToLower(value))
		case "source", "src":
			m.Source = value
		case "target", "dst", "dest", "destination":
			m.Target = value
		case "volume-opt":
			name, option, _ := strings.Cut(value, "=")
			options[name] = option
		case "readonly", "ro":
			m.ReadOnly = on
		case "readwrite", "rw":
			m.ReadOnly = !on
			writable = on
		case "u", "chown":
			m.Chowned = on
		case "volume-nocopy":
			m.NoCopy = on
		case "volume-driver":
			c.SetUnmodelled(key, key, launch.Set(value, at))
		default:
			if !slices.Contains(harmlessMountOptions, key) { // It is not named, as it may be the end of a source.
				c.Unknown.Add(at, "a mount has an option that is not known")
			}
		}
	}
	switch m.Type {
	case launch.Image, "artifact": // Only podman's rw makes one writable.
		m.ReadOnly = !writable
	case "ramfs":
		m.Type = launch.Tmpfs
	default:
	}
	if m.Type == "glob" { // Podman binds whatever matches, so take the directory that holds it all.
		if i := strings.IndexAny(m.Source, "*?["); i >= 0 {
			m.Source = path.Dir(m.Source[:i])
		}
		m.Type = launch.Bind
		m.Target = cmp.Or(m.Target, m.Source)
	}
	if m.Target == "" {
		return errors.New("a mount has no target")
	}
	c.Mount(c.WithDriverOptions(m, options))
	return nil
}

// addVolume reads the value of --volume: [SOURCE:]TARGET[:OPTIONS].
func addVolume(c *launch.Container, text string, at launch.Position) error {
	drive := ""
	if launch.HasDrive(text) && strings.Contains(text[2:], ":/") {
		drive = text[:2]
		text = text[2:]
	}
	parts := strings.Split(text, ":")
	if len(parts) == 1 || len(parts) == 2 && !path.IsAbs(parts[1]) {
		parts = slices.Insert(parts, 0, "")
	}
	if len(parts) > 3 || !path.IsAbs(parts[1]) {
		return errors.New("a volume is not written as SOURCE:/TARGET or SOURCE:/TARGET:OPTIONS")
	}
	m := launch.Mount{Type: launch.Volume, Source: drive + parts[0], Target: parts[1], At: at}
	if strings.ContainsAny(m.Source, `/\`) || strings.HasPrefix(m.Source, ".") || m.Source == "~" {
		m.Type = launch.Bind
	}
	if len(parts) == 3 {
		options := strings.Split(parts[2], ",")
		m.ReadOnly = launch.IsReadOnly(parts[2])
		m.Chowned = slices.Contains(options, "U")
		m.NoCopy = slices.Contains(options, "nocopy")
	}
	c.Mount(m)
	return nil
}

// addSecret reads the value of podman's --secret: NAME[,OPTION=VALUE...].
func addSecret(c *launch.Container, text string, at launch.Position) {
	options := map[string]string{}
	for field := range strings.SplitSeq(text, ",") {
		key, value, ok := strings.Cut(field, "=")
		if !ok {
			key = "source"
			value = field
		}
		options[key] = value
	}
	target := cmp.Or(options["target"], options["source"])
	if options["type"] == "env" {
		c.SetEnv(target, at)
		return
	}
	if !path.IsAbs(target) {
		target = path.Join("/run/secrets", target)
	}
	// It is root's and closed to others, unless the options say otherwise.
	mode, _ := strconv.ParseUint(options["mode"], 8, 32)
	open := cmp.Or(options["uid"], "0") != "0" || mode&0o022 != 0
	c.Mount(launch.Mount{Type: launch.Secret, Target: target, ReadOnly: !open, Chowned: open, File: true, At: at})
}
