// Package userfile finds and reads the settings that Docker and podman keep for the user.
package userfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// InHome returns a path below the home directory. Without a home it is one that cannot exist, and
// never one in the working directory, which an agent may have written.
func InHome(elements ...string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(home, os.DevNull), filepath.Join(elements...))
}

// DockerDir returns the directory of Docker's config.json.
func DockerDir() string { return cmp.Or(os.Getenv("DOCKER_CONFIG"), InHome(".docker")) }

// ConfigHome returns the directory below which podman keeps its settings, on every system.
func ConfigHome() string { return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), InHome(".config")) }

// Read returns a text file without its byte order mark.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// ReadJSON fills v from a file. One that is missing or empty leaves v as it is.
func ReadJSON(path string, v any) error {
	if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil
	}
	data, err := Read(path)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	if json.Unmarshal(data, v) != nil { // The decoder's message may quote part of a password.
		return fmt.Errorf("%s is not valid JSON of the expected form", path)
	}
	return nil
}
