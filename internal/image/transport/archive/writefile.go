package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
)

// CheckFile says whether [Packed.WriteFile] can be expected to work.
func CheckFile(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fault.WithHint(fmt.Errorf("%s is not a regular file", path), "name a file for an archive, or use oci:DIR for a directory")
	}
	return checkWritable(filepath.Dir(Resolve(path)))
}

// WriteFile replaces the file at path with the whole archive, or leaves it as it was.
func (p Packed) WriteFile(ctx context.Context, path string) error {
	path = Resolve(path)
	stage, err := userfile.NewStage(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer stage.Close()
	mode := fs.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		mode = old.Mode().Perm()
	}
	if err := create(stage.Path, mode, func(w io.Writer) error { return p.Stream(ctx, w) }); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return os.Rename(stage.Path, path)
}

// Resolve returns the absolute path that a write to path reaches, whether or not it exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	} else if parent, base := filepath.Split(path); parent != "" && base != "" {
		// Cleaning first would take link/.. for the directory that holds the link.
		path = filepath.Join(Resolve(parent), base)
	}
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		here, err = filepath.EvalSymlinks(here)
		if err == nil {
			return filepath.Join(here, path)
		}
	}
	return filepath.Clean(path)
}

func checkWritable(dir string) error {
	probe, err := userfile.NewStage(dir)
	if err != nil {
		return fault.WithHint(fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err)), "create that directory, or choose another --output")
	}
	probe.Close()
	return nil
}

// create writes a new file through to the disk, where a lack of space may first show.
func create(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err == nil {
		err = fillAndClose(file, fill)
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return fault.WithHint(err, "nothing was written: make room, or choose another --output")
	}
	return err
}

func createWith(path string, data []byte) error {
	return create(path, 0o666, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
