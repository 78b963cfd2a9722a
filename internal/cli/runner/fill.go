package runner

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/cli/sandbox"
	"github.com/imgharden/imgharden/internal/launch"
)

// fillVolumes makes all that the containers mount, and brings the agent's source up to date.
func (r Run) fillVolumes(ctx context.Context, checkout Checkout) error {
	for _, v := range r.Volumes {
		if err := r.provide(ctx, checkout, v); err != nil {
			return err
		}
	}
	if err := r.supply(ctx, checkout); err != nil || r.Setup == nil {
		return err
	}
	_, err := r.Engine.do(ctx, nil, slices.Insert(r.Engine.oneOff(r.Setup), 1, r.label())...)
	return err
}

func (r Run) provide(ctx context.Context, checkout Checkout, v sandbox.Volume) error {
	if !r.Engine.has(ctx, "volume", v.Name) {
		args := []string{"volume", "create"}
		labels := v.Labels()
		for _, name := range slices.Sorted(maps.Keys(labels)) {
			args = append(args, "--label", name+"="+labels[name])
		}
		if _, err := r.Engine.do(ctx, nil, append(args, v.Name)...); err != nil {
			return err
		}
	}
	if v.Kind != sandbox.SourceKind {
		return nil
	}
	if err := checkout.Remember(r.Name, r.Agent.Image.Value); err != nil || !r.Clones {
		return err
	}
	if changed, _ := checkout.git(ctx, "status", "--porcelain", "--untracked-files=no"); changed != "" { // It is only a remark.
		r.Warn("the agent gets your commits, and not the changes that you have not committed")
	}
	return r.Engine.push(ctx, checkout, r.Agent.Image.Value, v)
}

// supply fills the volumes that serve this run alone. It copies through a container that never
// starts, so the files are root's whoever the user is, and none is written on this machine.
func (r Run) supply(ctx context.Context, checkout Checkout) error {
	var mounts []launch.Mount
	for _, c := range []*launch.Container{r.Agent, r.Setup, r.Proxy} {
		if c != nil {
			mounts = append(mounts, c.Mounts...)
		}
	}
	mounts = slices.DeleteFunc(mounts, func(m launch.Mount) bool { return m.Supplied == nil && m.Target != sandbox.OriginalTarget })
	if len(mounts) == 0 {
		return nil
	}
	for _, m := range mounts {
		if _, err := r.Engine.do(ctx, nil, "volume", "create", r.label(), m.Source); err != nil {
			return err
		}
	}
	name := r.ID + "-files"
	holder := sandbox.Holder(r.Agent, mounts)
	if err := r.Engine.create(ctx, name, holder, r.label()); err != nil {
		return err
	}
	for i, m := range mounts {
		write := func(w *tar.Writer) error { return writeSupplied(w, m.Supplied) }
		if m.Supplied == nil {
			if r.Clones && len(r.Include) == 0 {
				continue
			}
			write = func(w *tar.Writer) error { return r.writeOriginal(ctx, w, checkout) }
		}
		if err := r.Engine.copyInto(ctx, name+":"+holder.Mounts[i].Target, write); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) copyInto(ctx context.Context, place string, write func(*tar.Writer) error) error {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		archive := tar.NewWriter(writer)
		err := write(archive)
		if err == nil {
			err = archive.Close()
		}
		writer.CloseWithError(err)
		written <- err
	}()
	_, err := e.do(ctx, reader, "cp", "-", place)
	reader.Close()
	if failure := <-written; failure != nil && !errors.Is(failure, io.ErrClosedPipe) {
		return failure
	}
	return err
}

func writeSupplied(w *tar.Writer, supplied *launch.Supplied) error {
	for _, f := range supplied.Files {
		header := &tar.Header{Name: f.Name, Mode: int64(f.Mode.Perm()), Size: int64(len(f.Content))}
		if f.Mode.IsDir() {
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := w.Write(f.Content); err != nil {
			return err
		}
	}
	return nil
}

// writeOriginal writes what is included, and the tracked files if the image has no git to clone them.
func (r Run) writeOriginal(ctx context.Context, w *tar.Writer, checkout Checkout) error {
	root, err := os.OpenRoot(r.Checkout)
	if err != nil {
		return err
	}
	defer root.Close()
	var names []string
	if !r.Clones && checkout.IsRepository && checkout.Dir == r.Checkout {
		tracked, err := checkout.git(ctx, "ls-files", "-z")
		if err != nil {
			return err
		}
		names = strings.FieldsFunc(tracked, func(r rune) bool { return r == 0 })
	}
	for _, top := range r.Include {
		names = append(names, top)
		if info, err := root.Lstat(top); err != nil || !info.IsDir() {
			continue
		}
		err := fs.WalkDir(root.FS(), top, func(name string, _ fs.DirEntry, err error) error {
			names = append(names, name)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := writeFile(w, root, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// writeFile writes a file, a link or an empty directory, and passes over anything else.
func writeFile(w *tar.Writer, root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return w.WriteHeader(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = root.Readlink(name)
		if err != nil {
			return err
		}
		return w.WriteHeader(header)
	case 0:
		file, err := root.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Size = info.Size()
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		_, err = io.CopyN(w, file, header.Size)
		return err
	default:
		return nil
	}
}
