package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
)

// resolve makes a file's name mean the same from wherever imgharden runs.
func (p parser) resolve(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(p.file.Path), name)
}

// mustBeRegular keeps a pipe or a device that the user did not name from stalling the run.
func mustBeRegular(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fault.WithHint(fmt.Errorf("%s is not a regular file", path), "remove it, or name another file")
	}
	return nil
}

// mustNotBeMisnamed keeps the demands in a file that was meant to be at path from being skipped in silence.
func mustNotBeMisnamed(path string) error {
	other := strings.TrimSuffix(path, ".yaml") + ".yml"
	if _, err := os.Lstat(other); err == nil {
		return fault.WithHint(fmt.Errorf("%s is not read", other), "rename it to %s, or name it with --config", path)
	}
	return nil
}

// liesIn reports whether name is below directory once links are followed.
func liesIn(dir, name string) bool {
	relative, err := filepath.Rel(realPath(dir), realPath(name))
	return err == nil && filepath.IsLocal(relative)
}

// realPath follows the links in as much of name as exists.
func realPath(name string) string {
	if !filepath.IsAbs(name) {
		// A leading .. starts from the real working directory, which filepath.Abs may name through a link.
		dir, _ := os.Getwd()
		dir, _ = filepath.EvalSymlinks(dir)
		name = filepath.Join(dir, name)
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name && filepath.IsAbs(name) {
		return filepath.Join(realPath(parent), filepath.Base(name))
	}
	return name
}
