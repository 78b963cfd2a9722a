package userfile

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
)

// StagePrefix starts the name of everything that a [Stage] puts in a user's directory.
const StagePrefix = ".imgharden-"

const lockSuffix = ".lock"

// A Stage is a name under which an output is put together before it is renamed into place. It is
// in the destination's own directory, since only a rename within a file system is atomic.
type Stage struct {
	Path string
	lock *os.File
}

// NewStage reserves a name in dir, and removes what runs that were killed have left there.
// A stage is in use for as long as its process holds the lock beside it.
func NewStage(dir string) (*Stage, error) {
	removeAbandoned(dir)
	name := filepath.Join(dir, StagePrefix+rand.Text())
	lock, err := os.OpenFile(name+lockSuffix, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	tryLock(lock) // where a file system has no locks, nobody else gets one either
	return &Stage{name, lock}, nil
}

// Close removes the stage, unless it was renamed.
func (s *Stage) Close() {
	os.RemoveAll(s.Path)
	s.lock.Close()
	os.Remove(s.lock.Name())
}

func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir) // the write that follows reports a directory that is unusable
	for _, entry := range entries {
		name, isLock := strings.CutSuffix(entry.Name(), lockSuffix)
		if !isLock || !strings.HasPrefix(name, StagePrefix) || !entry.Type().IsRegular() {
			continue
		}
		lock, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDWR, 0)
		if err != nil {
			continue
		}
		// A lock without its stage may be one that is about to be taken.
		stage := Stage{filepath.Join(dir, name), lock}
		if _, err := os.Lstat(stage.Path); err == nil && tryLock(lock) {
			stage.Close()
		}
		lock.Close()
	}
}

// Replace gives a regular file new content, or leaves it as it was. It follows links, and keeps
// the mode and, where it may, the owner. A file that does not exist is created.
func Replace(name string, content []byte) error {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	stage, err := NewStage(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer stage.Close()
	file, err := os.OpenFile(stage.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	if old, err := os.Stat(name); err == nil {
		_ = file.Chown(Owner(old))
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := file.Sync(); err != nil { // a lack of space may first show here
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(stage.Path, name)
}
