package sandbox

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

var contentName = regexp.MustCompile(`^(.+)-[0-9a-f]{16}$`)

// Sweep removes the mounted directories that nothing uses any more, and returns them. Call it once
// Output is written. Former is what that file held before, and mounted lists the sources of the
// mounts of all containers.
//
// A directory goes only if it is just as a sandbox wrote it, and no file near Output names it. One with
// an absolute path may serve files anywhere, so it must also be one that Output has stopped using.
func (s *Sandbox) Sweep(former []byte, mounted func() []string) (removed []string) {
	entries, _ := os.ReadDir(s.root) // A sandbox without files has no directory.
	var unused []string
	for _, e := range entries {
		dir := path.Join(s.root, e.Name())
		if (s.isPortable() || bytes.Contains(former, []byte(e.Name()))) && s.isAsWritten(dir) {
			unused = append(unused, dir)
		}
	}
	near := slices.Compact([]string{launch.Resolve("."), launch.Resolve(filepath.Dir(s.Output))})
	unused, complete := withoutNamed(unused, near,
		func(dir string) bool { return dir == s.root && !slices.Contains(near, dir) })
	if len(unused) > 0 {
		sources := mounted()
		unused = slices.DeleteFunc(unused, func(dir string) bool {
			return slices.ContainsFunc(sources, func(source string) bool { return rootfs.Within(source, dir) })
		})
	}
	// A directory that stays may name further ones, as that with a dev container's compose file does.
	kept := slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(unused, path.Join(s.root, e.Name())) })
	for _, e := range kept {
		unused, _ = withoutNamed(unused, []string{path.Join(s.root, e.Name())}, nil)
	}
	for _, dir := range unused {
		if complete && os.RemoveAll(dir) == nil {
			removed = append(removed, dir)
		}
	}
	return removed
}

// isAsWritten reports whether a directory holds just the files after which it is named.
func (s *Sandbox) isAsWritten(dir string) bool {
	match := contentName.FindStringSubmatch(path.Base(dir))
	if match == nil {
		return false
	}
	files := agent.Dir{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, err := userfile.ReadRegular(path.Join(dir, name), nil)
		files[name] = agent.File{Content: content, Executable: info.Mode()&0o100 != 0}
		return err
	})
	return err == nil && s.PathOf(Dir{Target: match[1], Files: files}) == dir
}

var launchFileName = regexp.MustCompile(`(?i)\.(ya?ml|jsonc?|sh)$|^[^.]+$`)

// withoutNamed drops the directories that a launch file or script below one of tops names. It reports
// false if there were too many files to read them all.
func withoutNamed(dirs, tops []string, skip func(dir string) bool) (rest []string, complete bool) {
	const (
		maxFiles = 100_000
		maxSize  = 1 << 20
	)
	seen := 0
	for _, top := range tops {
		// What cannot be read is no file of this user's.
		_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
			seen++
			switch {
			case len(dirs) == 0 || seen > maxFiles:
				return fs.SkipAll
			case err != nil:
			case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules" || skip != nil &&
				skip(filepath.ToSlash(name))):
				return fs.SkipDir
			case entry.Type().IsRegular() && launchFileName.MatchString(entry.Name()):
				if info, err := entry.Info(); err == nil && info.Size() <= maxSize {
					content, _ := os.ReadFile(name)
					dirs = slices.DeleteFunc(dirs,
						func(dir string) bool { return bytes.Contains(content, []byte(path.Base(dir))) })
				}
			}
			return nil
		})
	}
	return dirs, seen <= maxFiles
}
