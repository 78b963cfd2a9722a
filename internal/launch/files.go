package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// maxMountedFiles is far more than any directory of settings holds.
const maxMountedFiles = 5000

// Files returns what m shows at its target, with nil for the image's own files. A directory of the
// host is read only if deep is set, and else shows as empty. After an error, the result is what
// could be read. An error names no path of the host, which may be a variable's value.
func (m Mount) Files(deep bool, limits limit.Set) ([]rootfs.MountedFile, error) {
	dir := func(mode fs.FileMode) []rootfs.MountedFile {
		return []rootfs.MountedFile{{Name: ".", Mode: fs.ModeDir | mode}}
	}
	switch {
	case m.Supplied != nil && m.Supplied.Unread != "":
		return slices.Clone(m.Supplied.Files), errors.New(m.Supplied.Unread)
	case m.Supplied != nil:
		return slices.Clone(m.Supplied.Files), nil
	case m.Type == Tmpfs:
		return dir(fs.ModeSticky | 0o777), nil
	case m.Type == Copy:
		return []rootfs.MountedFile{{Name: ".", Mode: 0o444, Content: []byte(m.Content)}}, nil
	case m.Type == Volume && m.Source == "" && m.NoCopy:
		return dir(0o755), nil
	case m.Type == Volume && m.Source == "":
		return nil, nil
	case m.Type != Bind:
		return nil, fmt.Errorf("only the engine sees into a mount of type %s", m.Type)
	case m.Resolved == "":
		return dir(0o755), errors.New("its source is on another machine")
	}
	files, err := readHostFiles(filepath.FromSlash(m.Resolved), deep, limits.Of(limit.FileSize))
	if len(files) == 0 {
		files = dir(0o755) // As an engine creates it.
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("its source: %w", failure.Err)
	}
	return files, err
}

func readHostFiles(root string, deep bool, budget int64) (files []rootfs.MountedFile, err error) {
	err = filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if info == nil {
			return err
		}
		relative, _ := filepath.Rel(root, name)
		f := rootfs.MountedFile{Name: filepath.ToSlash(relative), Mode: info.Mode()}
		f.UID, f.GID = userfile.Owner(info)
		switch {
		case len(files) == maxMountedFiles || info.Mode().IsRegular() && info.Size() > budget:
			err = errors.New("its source is too large")
		case info.IsDir() && !deep:
			err = filepath.SkipDir
		case info.Mode().IsRegular() && info.Size() > 0: // Files in /proc claim to be empty, and some never end.
			f.Content, err = os.ReadFile(name)
			budget -= info.Size()
		case info.Mode().Type() == fs.ModeSymlink:
			f.Link, err = os.Readlink(name)
		}
		files = append(files, f)
		return err
	})
	return files, err
}
