package live

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// Each request costs the engine tens of milliseconds, so the number is bounded.
const (
	systemRequests  = 400
	accountRequests = 24
)

// A change is a path in the engine's list, or above one.
type change struct {
	name     string
	children []*change
	// size counts the changes below it.
	size int
}

func changeTree(names []string) *change {
	root := &change{name: "/"}
	known := map[string]*change{"/": root}
	var find func(name string) *change
	find = func(name string) *change {
		if known[name] == nil {
			known[name] = &change{name: name}
			parent := find(path.Dir(name))
			parent.children = append(parent.children, known[name])
			for above := name; above != "/"; above = path.Dir(above) {
				known[path.Dir(above)].size++
			}
		}
		return known[name]
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		find(path.Join("/", name))
	}
	return root
}

// fetch reads Docker's containers, from the top down. Its list of changes has owners and modes, but misses
// an edit that keeps a file's size and time. So the wanted paths are read whole in any case.
func (p *present) fetch(s *snapshot, changed, deleted []string) error {
	for _, name := range deleted {
		s.deleted[path.Join("/", name)] = true
	}
	var whole []string
	for _, name := range s.wanted {
		if withinAny(name, whole) || withinAny(name, s.mounted) {
			continue
		}
		switch err := p.readWhole(s, name); {
		case err == nil, errors.Is(err, fs.ErrNotExist):
			whole = append(whole, name)
		case errors.Is(err, errTooLarge):
			s.doubt("all of "+name, err.Error())
		default:
			return err
		}
	}
	system := systemRequests
	accounts := accountRequests
	for queue := []*change{changeTree(changed)}; len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		requests := &system
		if withinAny(c.name, whole) || withinAny(c.name, s.mounted) {
			continue
		}
		if _, ok := s.accountDir(c.name); ok {
			requests = &accounts
		}
		if *requests == 0 {
			s.leave(path.Dir(c.name), "too much has changed in it")
			continue
		}
		*requests--
		below, err := p.read(s, c)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // A running container may have deleted it since.
			return err
		}
		queue = append(queue, below...)
	}
	return nil
}

// read takes in one change, and returns those below it that are still to be read.
func (p *present) read(s *snapshot, c *change) ([]*change, error) {
	if s.fitsOneArchive(c) {
		if err := p.readWhole(s, c.name); !errors.Is(err, errTooLarge) {
			return nil, err
		}
	}
	err := p.walk(c.name, func(h *tar.Header, content io.Reader) error {
		if err := s.add(h, content); err != nil {
			return err
		}
		return fs.SkipAll
	})
	if err != nil {
		return nil, err
	}
	return c.children, nil
}

// fitsOneArchive guesses whether a directory is cheaper to read whole than change by change.
func (s *snapshot) fitsOneArchive(c *change) bool {
	const bytesPerRequest, bytesPerEntry = 2 << 20, 16 << 10
	holdsMount := slices.ContainsFunc(s.mounted, func(target string) bool { return rootfs.Within(target, c.name) })
	if c.size == 0 || c.size >= archiveEntries || holdsMount {
		return false
	}
	budget := min(int64(c.size)*bytesPerRequest, archiveBytes)
	if old := s.image.Lstat(c.name); old != nil {
		for f := range old.Walk() {
			budget -= f.Size + bytesPerEntry
			if budget < 0 {
				return false
			}
		}
	}
	return true
}

// readWhole takes in a path and all below it, changed or not.
func (p *present) readWhole(s *snapshot, name string) error {
	seen := map[string]bool{}
	err := p.walk(name, func(h *tar.Header, content io.Reader) error {
		seen[h.Name] = true
		return s.add(h, content)
	})
	if err == nil {
		s.deleteAllBut(name, seen)
	}
	return err
}
