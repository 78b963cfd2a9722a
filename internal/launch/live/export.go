package live

import (
	"archive/tar"
	"io"
	"io/fs"
	"maps"

	"github.com/imgharden/imgharden/internal/image/layer"
)

// export reads podman's containers. Its archives give every file to the container's user, and its list
// of changes leaves out a directory with a new owner. Only its export of the whole tells the truth.
func (p *present) export(s *snapshot, listed []string) error {
	stream, err := p.Export(p.container.Alias)
	if err != nil {
		return err
	}
	defer stream.Close()
	isListed := map[string]bool{}
	seen := map[string]bool{}
	for _, name := range listed {
		isListed[name] = true
	}
	var rootsBefore, rootsNow int
	err = walkTar(stream, func(h *tar.Header, content io.Reader) error {
		h.Name = layer.CleanPath(h.Name)
		if h.Typeflag == tar.TypeLink {
			h.Linkname = layer.CleanPath(h.Linkname)
		}
		if old := s.image.Lstat(h.Name); old != nil {
			seen[h.Name] = true
			if old.UID == 0 {
				rootsBefore++
			}
			if old.UID == 0 && h.Uid == 0 {
				rootsNow++
			}
		}
		_, linksToNew := s.files[h.Linkname]
		isDir := h.Typeflag == tar.TypeDir
		if isListed[h.Name] || withinAny(h.Name, s.wanted) || linksToNew || s.differs(h) || isDir && h.Uid != 0 {
			return s.add(h, content)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.deleteAllBut("/", seen)
	if rootsNow < rootsBefore/2 {
		s.doubt("who owns the files", "podman shows them as they are outside its user namespace")
		maps.DeleteFunc(s.files, func(name string, _ file) bool { return !isListed[name] })
	}
	return p.readRoot(s)
}

// readRoot compares the mode of / itself, which an export lacks.
func (p *present) readRoot(s *snapshot) error {
	return p.walk("/", func(h *tar.Header, content io.Reader) error {
		h.Uid = s.image.Root().UID
		h.Gid = s.image.Root().GID
		if err := s.add(h, content); err != nil {
			return err
		}
		return fs.SkipAll
	})
}
