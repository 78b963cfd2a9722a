// Package userfile reads files on the user's own machine, and finds those that Docker and podman
// keep there. An agent may have written such a file, so every read is bounded.
package userfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/imgharden/imgharden/internal/base/limit"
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

// Read returns the bytes of a file, up to [limit.FileSize]. It also reads a pipe, and so suits a
// path that the user typed.
func Read(path string, limits limit.Set) ([]byte, error) {
	return read(path, math.MaxInt64, limits)
}

// ReadStream is [Read] for what is open already, such as standard input.
func ReadStream(stream io.Reader, limits limit.Set) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, min(limits.Of(limit.FileSize), math.MaxInt64-1)+1))
	if err != nil {
		return nil, err
	}
	if err := limits.Check(limit.FileSize, int64(len(data))); err != nil {
		return nil, err
	}
	return data, nil
}

// ReadRegular is [Read] for a path that was found, or named by another file. It refuses a pipe or
// a device, which might never end.
func ReadRegular(path string, limits limit.Set) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	// Files in /proc claim to be empty, and some never end.
	return read(path, info.Size(), limits)
}

func read(path string, atMost int64, limits limit.Set) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := ReadStream(io.LimitReader(file, atMost), limits)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}

// Text returns a file's bytes as UTF-8, decoded as its byte order mark says and without the mark.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode
	return text
}

// ReadJSON fills v from a file. One that is missing or empty leaves v as it is.
func ReadJSON(path string, v any) error {
	if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil
	}
	data, err := Read(path, nil)
	data = Text(data)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	if json.Unmarshal(data, v) != nil { // The decoder's message may quote part of a password.
		return fmt.Errorf("%s is not valid JSON of the expected form", path)
	}
	return nil
}
