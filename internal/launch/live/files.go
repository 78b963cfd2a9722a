package live

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

// Files are the engine's ways to show a container's files. None runs anything in it.
type Files struct {
	Changes func(id string) (changed, deleted []string, err error)
	// Archive gives [fs.ErrNotExist] for a path that is not there.
	Archive func(id, path string) (io.ReadCloser, error)
	Export  func(id string) (io.ReadCloser, error)
}

// The most that is taken from one archive, so that no workspace is copied whole.
const (
	archiveBytes   = 32 << 20
	archiveEntries = 5000
)

var errTooLarge = errors.New("it is too large")

// present implements [launch.Present]. It reads each thing once, so that several checks see the same.
type present struct {
	Files
	container *launch.Container
	hidden    doubt.List
	changes   *launch.Changes
}

func (p *present) Changes(image *rootfs.Tree, wanted []string) (*launch.Changes, error) {
	if p.changes != nil {
		return p.changes, nil
	}
	changed, deleted, err := p.Files.Changes(p.container.Alias)
	if err != nil {
		return nil, err
	}
	s := newSnapshot(image, p.container.Mounts, wanted)
	s.Unread = slices.Clone(p.hidden)
	if p.container.Engine.Podman {
		err = p.export(s, slices.Concat(changed, deleted))
	} else {
		err = p.fetch(s, changed, deleted)
	}
	if err != nil {
		return nil, err
	}
	p.changes, err = s.finish()
	return p.changes, err
}

func (p *present) Mounted(m launch.Mount) (files []rootfs.MountedFile, err error) {
	podman := p.container.Engine.Podman
	switch {
	case m.Type == launch.Tmpfs:
		return nil, errors.New("the engine does not show a tmpfs")
	case podman && !m.ReadOnly:
		return nil, errors.New("podman does not show who owns its files")
	}
	// With the dot, the engine follows a link at the target as it did for the mount.
	source := m.Target + "/."
	if m.Type != launch.Volume {
		source = m.Target
	}
	err = p.walk(source, func(h *tar.Header, content io.Reader) error {
		name := strings.TrimPrefix(h.Name, m.Target)
		f := rootfs.MountedFile{Name: path.Join(".", name), Mode: h.FileInfo().Mode(), Link: h.Linkname}
		if !podman { // Nobody can write these, and root's are the ones that sudo obeys.
			f.UID = h.Uid
			f.GID = h.Gid
		}
		switch {
		case h.Typeflag == tar.TypeLink:
			return errors.New("it holds a hard link")
		case h.Typeflag == tar.TypeSymlink && name == "":
			return errors.New("its target is a link")
		case h.Size > archiveBytes:
			return errTooLarge
		}
		var err error
		f.Content, err = io.ReadAll(content)
		files = append(files, f)
		return err
	})
	return files, err
}

// walk visits the archive of a path, with absolute names, until visit returns [fs.SkipAll].
func (p *present) walk(top string, visit func(*tar.Header, io.Reader) error) error {
	stream, err := p.Archive(p.container.Alias, top)
	if err != nil {
		return err
	}
	defer stream.Close()
	var first string
	var entries, size int64
	absolute := func(name string) string {
		return path.Join(top, strings.TrimPrefix(layer.CleanPath(name), first))
	}
	return walkTar(stream, func(h *tar.Header, content io.Reader) error {
		if entries == 0 {
			first = layer.CleanPath(h.Name)
		} else {
			size += h.Size
		}
		entries++
		if entries > archiveEntries || size > archiveBytes {
			return errTooLarge
		}
		h.Name = absolute(h.Name)
		if h.Typeflag == tar.TypeLink {
			h.Linkname = absolute(h.Linkname)
		}
		return visit(h, content)
	})
}

func walkTar(stream io.Reader, visit func(*tar.Header, io.Reader) error) error {
	archive := tar.NewReader(stream)
	for entries := 0; ; entries++ {
		h, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && entries == 0:
			return errors.New("the engine sent an empty archive")
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			err = visit(h, archive)
		}
		if errors.Is(err, fs.SkipAll) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
