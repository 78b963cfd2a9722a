package sandbox

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

// A Dir is written to the host, and mounted read-only at Target.
type Dir struct {
	Target string
	Files  agent.Dir
	// NeedsRootOwner is set if the agent passes over a policy that is not root's.
	NeedsRootOwner bool
}

// The container's account is not the user's, so everyone must be able to read.
const (
	dirMode  fs.FileMode = 0o755
	fileMode fs.FileMode = 0o644
)

func modeOf(f agent.File) fs.FileMode {
	if f.Executable {
		return dirMode
	}
	return fileMode
}

// DefaultDir returns the directory for the files of sandboxes.
func DefaultDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "imgharden"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "imgharden"), fault.WithHint(err, "choose a directory with --dir")
}

// PathOf returns the place of a directory on the host. It is named by its content, so that a new
// sandbox never changes one that is running.
func (s *Sandbox) PathOf(f Dir) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(f.Files)) {
		fmt.Fprintf(sum, "%q %o %q\n", name, modeOf(f.Files[name]), f.Files[name].Content)
	}
	return path.Join(s.root, fmt.Sprintf("%s-%x", path.Base(f.Target), sum.Sum(nil)[:8]))
}

// pathsFrom returns the way to spell a path of the host in a file that lies in dir.
func (s *Sandbox) pathsFrom(dir string) func(path string) string {
	return func(name string) string {
		relative, err := filepath.Rel(launch.Resolve(dir), name)
		if err != nil || !s.isPortable() {
			return name
		}
		if relative == "." || !filepath.IsLocal(relative) {
			return filepath.ToSlash(relative)
		}
		return "./" + filepath.ToSlash(relative)
	}
}

// dirs returns all that the agent and its proxy mount.
func (m member) dirs() []Dir {
	dirs := slices.Concat(m.Policies, m.tools())
	if m.proxy != nil {
		dirs = append(dirs, *m.proxy)
	}
	return dirs
}

// WriteFiles writes the directories that the sandbox mounts. Each appears whole or not at all.
func (s *Sandbox) WriteFiles() error {
	if s.Format == Kubernetes { // They are in the text, as ConfigMaps.
		return nil
	}
	var dirs []Dir
	for _, m := range s.members {
		dirs = append(dirs, m.dirs()...)
	}
	compose, err := s.devContainerCompose()
	if err != nil {
		return err
	}
	if compose != nil {
		dirs = append(dirs, *compose)
	}
	for _, f := range dirs {
		dir := filepath.FromSlash(s.PathOf(f))
		if err := f.write(dir); err != nil {
			return fault.WithHint(err, "choose another directory with --dir")
		}
		if f.NeedsRootOwner && !belongsToRoot(dir) {
			return fault.WithHint(fmt.Errorf("the agent would pass over the policy for %s, since its files are not root's", f.Target),
				"put the policy in the image with imgharden fix, or run this and try again: %s", shellLine("sudo",
					"chown", "-R", "0:0", dir))
		}
	}
	return nil
}

func belongsToRoot(dir string) bool {
	return filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if uid, _ := userfile.Owner(info); uid != 0 {
			return fs.ErrPermission
		}
		return nil
	}) == nil
}

func (f Dir) write(dir string) error {
	if _, err := os.Lstat(dir); err == nil {
		return f.verify(dir)
	}
	if err := makeDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	for name, file := range f.Files {
		if err := writeFile(draft, name, file); err != nil {
			return err
		}
	}
	if err := os.Chmod(draft, dirMode); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil && f.verify(dir) != nil { // Another run may have won the race.
		return err
	}
	return nil
}

func writeFile(dir, name string, f agent.File) error {
	local, err := filepath.Localize(name)
	if err != nil {
		return fmt.Errorf("the policy's file %q cannot be written here: %w", name, err)
	}
	local = filepath.Join(dir, local)
	if err := makeDirs(filepath.Dir(local)); err != nil {
		return err
	}
	if err := os.WriteFile(local, f.Content, modeOf(f)); err != nil {
		return err
	}
	return os.Chmod(local, modeOf(f))
}

// makeDirs is like [os.MkdirAll], but the umask has no say.
func makeDirs(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, dirMode); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, dirMode)
}

// verify checks that dir holds the directory's files and no other, since one more could be a drop-in.
func (f Dir) verify(dir string) error {
	changed := func(name, how string) error {
		return fault.WithHint(fmt.Errorf("%s %s, and is not overwritten", name, how),
			"move %s away, or choose another directory with --dir; to use a policy of your own, pass it with --policy", dir)
	}
	found := 0
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		relative, _ := filepath.Rel(dir, name)
		file, wanted := f.Files[filepath.ToSlash(relative)]
		switch {
		case info.Mode()&0o004 == 0 || info.IsDir() && info.Mode()&0o001 == 0:
			return changed(name, "is closed to the agent's account")
		case info.IsDir() && !wanted:
			return nil
		case !wanted || !info.Mode().IsRegular():
			return changed(name, "is not what imgharden wrote")
		}
		content, err := os.ReadFile(name)
		found++
		if err == nil && !bytes.Equal(content, file.Content) {
			return changed(name, "has different content")
		}
		return err
	})
	if err == nil && found < len(f.Files) {
		return changed(dir, "lacks a file")
	}
	return err
}
