package run

import (
	"cmp"
	"encoding/csv"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
)

// ParseMount reads the value of --mount.
func ParseMount(text string, at launch.Position) (launch.Mount, error) {
	fields, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		return launch.Mount{}, errors.New("a mount is not a list of key=value fields")
	}
	m, options := launch.Mount{Type: launch.Volume, At: at}, map[string]string{}
	for _, field := range fields {
		key, value, hasValue := strings.Cut(field, "=")
		switch strings.ToLower(strings.TrimSpace(key)) {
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
			m.ReadOnly = !hasValue || launch.IsTrue(value)
		case "readwrite", "rw":
			m.ReadOnly = hasValue && !launch.IsTrue(value)
		}
	}
	if m.Type == "glob" { // Podman binds whatever matches, so take the directory that holds it all.
		if i := strings.IndexAny(m.Source, "*?["); i >= 0 {
			m.Source = path.Dir(m.Source[:i])
		}
		m.Type, m.Target = launch.Bind, cmp.Or(m.Target, m.Source)
	}
	if m.Target == "" {
		return launch.Mount{}, errors.New("a mount has no target")
	}
	return m.WithDriverOptions(options), nil
}

// parseVolume reads the value of --volume: [SOURCE:]TARGET[:OPTIONS].
func parseVolume(text string, at launch.Position) (launch.Mount, error) {
	drive := ""
	if launch.HasDrive(text) && strings.Contains(text[2:], ":/") {
		drive, text = text[:2], text[2:]
	}
	parts := strings.Split(text, ":")
	if len(parts) == 1 || len(parts) == 2 && !path.IsAbs(parts[1]) {
		parts = slices.Insert(parts, 0, "")
	}
	if len(parts) > 3 || !path.IsAbs(parts[1]) {
		return launch.Mount{}, errors.New("a volume is not written as SOURCE:/TARGET or SOURCE:/TARGET:OPTIONS")
	}
	m := launch.Mount{Type: launch.Volume, Source: drive + parts[0], Target: parts[1], At: at}
	if strings.ContainsAny(m.Source, `/\`) || strings.HasPrefix(m.Source, ".") || m.Source == "~" {
		m.Type = launch.Bind
	}
	m.ReadOnly = len(parts) == 3 && launch.IsReadOnly(parts[2])
	return m, nil
}
