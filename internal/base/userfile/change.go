package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// A Change is new content for one of the user's files, and the content that it was planned on.
type Change struct{ Before, After []byte }

// Changes has the keys of [Canonical].
type Changes map[string]Change

// Drafts returns the files as the changes leave them.
func (c Changes) Drafts() Drafts {
	drafts := Drafts{}
	for name, change := range c {
		drafts[name] = change.After
	}
	return drafts
}

// ErrChanged reports a file that is no longer what a change was planned on.
var ErrChanged = errors.New("it has changed since it was read")

// MayChange says why a file must stay as it is, unless it is a plain file below one of some directories.
func MayChange(name string, dirs ...string) error {
	target := Canonical(name)
	if !slices.ContainsFunc(dirs, func(dir string) bool { return IsBelow(target, Canonical(dir)) }) {
		return fmt.Errorf("%s lies outside the directory that is repaired; run fix on it by that name", FromHere(target))
	}
	info, err := os.Stat(target)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", FromHere(target))
	case links(info) > 1:
		return fmt.Errorf("%s has hard links, which would change too; put a copy in its place", FromHere(target))
	}
	return nil
}

// IsBelow reports whether a path lies in a directory. Both come from [Canonical].
func IsBelow(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// Write makes all the changes or none. It writes in place, as gofmt does, so that each file keeps its owner,
// group, access list and attributes on every system, and no other file appears beside it.
func (c Changes) Write() error {
	var files []openFile
	for _, name := range slices.Sorted(maps.Keys(c)) {
		file, err := c[name].open(name)
		if err != nil {
			return fmt.Errorf("%s: %w", FromHere(name), err)
		}
		defer file.Close()
		files = append(files, openFile{file, name, c[name]})
	}
	return writeAll(files)
}

// open returns the file at a path without links, if it still holds what the change was planned on.
func (c Change) open(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	opened, err := file.Stat()
	if err == nil {
		// A link may have taken the place of the file, or of a directory above it.
		if named, _ := os.Lstat(name); Resolve(name) != name || !os.SameFile(opened, named) || links(opened) > 1 {
			err = ErrChanged
		}
	}
	var content []byte
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(file, int64(len(c.Before))+1))
	}
	if err == nil && !bytes.Equal(content, c.Before) {
		err = ErrChanged
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

type overwriter interface {
	io.WriterAt
	Truncate(size int64) error
	Sync() error
}

type openFile struct {
	overwriter
	name string
	Change
}

func (f openFile) overwrite(content []byte) error {
	if _, err := f.WriteAt(content, 0); err != nil {
		return err
	}
	if err := f.Truncate(int64(len(content))); err != nil {
		return err
	}
	return f.Sync() // A lack of space may first show here.
}

func writeAll(files []openFile) error {
	for i, f := range files {
		err := f.overwrite(f.After)
		if err == nil {
			continue
		}
		err = fmt.Errorf("%s: %w", FromHere(f.name), err)
		for _, written := range files[:i+1] {
			if written.overwrite(written.Before) != nil {
				err = errors.Join(err, written.rescue())
			}
		}
		return err
	}
	return nil
}

// rescue saves the old content of a file that cannot be put back, and says where.
func (f openFile) rescue() error {
	saved, err := os.CreateTemp("", "imgharden-*-"+filepath.Base(f.name))
	if err == nil {
		_, err = saved.Write(f.Before)
		err = errors.Join(err, saved.Close())
	}
	if err != nil {
		return fmt.Errorf("%s may be damaged, and no copy could be saved: %w", FromHere(f.name), err)
	}
	return fmt.Errorf("%s may be damaged; its old content is in %s", FromHere(f.name), saved.Name())
}
