package launch

import (
	"encoding/csv"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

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

// A Mount puts something from outside the image at Target.
type Mount struct {
	Type MountType
	// Source is a path on the host for a bind, and a name for a volume. An anonymous volume has none.
	Source   string
	Target   string
	ReadOnly bool
	At       edit.Location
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
		return Mount{}, fmt.Errorf("mount %q is not a list of key=value fields", text)
	}
	m := Mount{Type: Volume, At: at}
	for _, field := range fields {
		key, value, hasValue := strings.Cut(field, "=")
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "type":
			m.Type = MountType(strings.ToLower(value))
		case "source", "src":
			m.Source = value
		case "target", "dst", "dest", "destination":
			m.Target = value
		case "readonly", "ro":
			m.ReadOnly = !hasValue || isTrue(value)
		case "readwrite", "rw":
			m.ReadOnly = hasValue && !isTrue(value)
		}
	}
	if m.Target == "" {
		return Mount{}, errors.New("a mount has no target")
	}
	return m, nil
}
