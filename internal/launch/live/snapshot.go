package live

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

const (
	// A file above wholeFile is a program or data. Only its head is kept, which says what it is.
	wholeFile = 4 << 20
	headSize  = 256
	// keptBytes bounds the content of the system's files, and again that of ordinary accounts.
	keptBytes = 48 << 20
)

// A snapshot collects a container's files into a layer.
type snapshot struct {
	launch.Changes
	image *rootfs.Tree
	// mounted and wanted hold paths without links.
	mounted, wanted []string
	files           map[string]file
	deleted         map[string]bool

	keptOfSystem, keptOfAccounts int64
}

type file struct {
	*tar.Header
	content []byte
}

func newSnapshot(image *rootfs.Tree, mounts []launch.Mount, wanted []string) *snapshot {
	s := &snapshot{image: image, files: map[string]file{}, deleted: map[string]bool{}}
	s.mounted = []string{"/dev", "/proc", "/sys"}
	for _, m := range mounts {
		s.mounted = append(s.mounted, image.Resolve(m.Target))
	}
	for _, name := range wanted {
		s.wanted = append(s.wanted, image.Resolve(name))
	}
	slices.Sort(s.wanted)
	return s
}

func withinAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return rootfs.Within(name, dir) })
}

func (s *snapshot) doubt(name, why string) {
	s.Unread.Add(edit.Location{}, "%s in the container was not read: %s", name, why)
}

// accountDir returns the outermost directory around name that belongs to an ordinary account or to all,
// such as a home or /tmp. The model already takes all in it to be that account's to choose.
func (s *snapshot) accountDir(name string) (dir string, ok bool) {
	if withinAny(name, s.wanted) {
		return "", false
	}
	for ; name != "/"; name = path.Dir(name) {
		if f, read := s.files[name]; read && f.Typeflag == tar.TypeDir && (f.Uid != 0 || f.Mode&0o002 != 0) {
			dir = name
			ok = true
		}
	}
	return dir, ok
}

// leave records that something at name was left unread.
func (s *snapshot) leave(name, why string) {
	dir, ok := s.accountDir(name)
	if !ok {
		s.doubt(name, why)
	} else if !slices.Contains(s.Skipped, dir) {
		s.Skipped = append(s.Skipped, dir)
	}
}

// differs compares all that a header shows. Engines round times to seconds.
func (s *snapshot) differs(h *tar.Header) bool {
	old := s.image.Lstat(h.Name)
	if old == nil || old.Path() != h.Name || old.UID != h.Uid || old.GID != h.Gid {
		return true
	}
	if h.Typeflag == tar.TypeSymlink {
		return old.Link != h.Linkname
	}
	if old.Mode != h.FileInfo().Mode() || old.Xattrs[rootfs.XattrCapability] != h.PAXRecords[xattr+rootfs.XattrCapability] {
		return true
	}
	age := h.ModTime.Unix() - old.ModTime/1e9
	return h.Typeflag == tar.TypeReg && (old.Size != h.Size || age < 0 || age > 1)
}

const xattr = "SCHILY.xattr."

// add takes a file with an absolute name into the layer.
func (s *snapshot) add(h *tar.Header, content io.Reader) error {
	if _, known := s.files[h.Name]; known || withinAny(h.Name, s.mounted) {
		return nil
	}
	if strings.Contains(h.Name, "/"+layer.WhiteoutPrefix) {
		s.doubt(h.Name, "a layer cannot hold its name")
		return nil
	}
	if h.Typeflag == tar.TypeLink && !s.linkable(h.Linkname) {
		s.leave(h.Name, "it is another name of a file that was not")
		return nil
	}
	s.carryAccessList(h)
	kept := &s.keptOfSystem
	if _, ok := s.accountDir(h.Name); ok {
		kept = &s.keptOfAccounts
	}
	size := h.Size
	if size > wholeFile || *kept+size > keptBytes && !withinAny(h.Name, s.wanted) || *kept > 2*keptBytes {
		size = min(size, headSize)
	}
	*kept += size
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return err
	}
	isProgram := bytes.HasPrefix(data, []byte("\x7fELF"))
	mayBeParsed := h.Size <= wholeFile || h.Mode&0o111 != 0 || withinAny(h.Name, s.wanted)
	if size < h.Size && mayBeParsed && !isProgram {
		s.leave(h.Name, errTooLarge.Error())
	}
	s.files[h.Name] = file{h, data}
	return nil
}

func (s *snapshot) linkable(name string) bool {
	if f, ok := s.files[name]; ok {
		return f.Typeflag != tar.TypeDir && f.Typeflag != tar.TypeLink
	}
	f := s.image.Lstat(name)
	return f != nil && !f.IsDir()
}

// carryAccessList makes up for archives, which have none. A new list that lets somebody write shows only
// in the mode, whose group digit is its mask.
func (s *snapshot) carryAccessList(h *tar.Header) {
	const groupWrite, otherWrite = 0o020, 0o002
	old := s.image.Lstat(h.Name)
	if old == nil {
		return
	}
	if list := old.Xattrs[rootfs.XattrACL]; list != "" {
		records := map[string]string{xattr + rootfs.XattrACL: list}
		maps.Copy(records, h.PAXRecords)
		h.PAXRecords = records
	}
	gained := h.Mode&(groupWrite|otherWrite) == groupWrite && old.Mode&groupWrite == 0
	if _, owned := s.accountDir(h.Name); gained && h.Uid == 0 && h.Gid == old.GID && !owned {
		s.doubt("the access list of "+h.Name, "the engine shows only that it may let others write")
	}
}

// deleteAllBut deletes the image's files at and below dir that a whole archive of it did not have.
func (s *snapshot) deleteAllBut(dir string, seen map[string]bool) {
	top := s.image.Lstat(dir)
	if top == nil || top.Path() != dir {
		return
	}
	for f := range top.Walk() {
		name := f.Path()
		if name != "/" && !seen[name] && (f == top || f.Parent() == s.image.Root() || seen[path.Dir(name)]) {
			s.deleted[name] = true
		}
	}
}

// finish writes deletions first, and hard links after all that they could name.
func (s *snapshot) finish() (*launch.Changes, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(s.deleted)) {
		if !withinAny(name, s.mounted) {
			dir, base := path.Split(name)
			errs = append(errs, w.WriteHeader(&tar.Header{Name: "." + dir + layer.WhiteoutPrefix + base}))
		}
	}
	for _, links := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(s.files)) {
			if f := s.files[name]; (f.Typeflag == tar.TypeLink) == links {
				errs = append(errs, f.writeTo(w))
			}
		}
	}
	errs = append(errs, w.Close())
	changes := s.Changes
	changes.Layer = out.Bytes()
	return &changes, errors.Join(errs...)
}

func (f file) writeTo(w *tar.Writer) error {
	h := *f.Header
	h.Name = "." + h.Name
	h.Size = int64(len(f.content))
	h.Format = tar.FormatPAX
	if err := w.WriteHeader(&h); err != nil {
		return err
	}
	_, err := w.Write(f.content)
	return err
}
