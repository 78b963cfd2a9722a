package directory

import (
	"archive/tar"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// Apply makes the changes of a layer in place. Its tar must list each directory before what is in it.
//
// All that is new is first written under a temporary name, so that a failure changes nothing. Then
// directories are closed, new names appear, files are replaced, and what is to go goes: so nothing
// ever names what is missing. Each step is atomic, and a run that was cut short can be repeated.
func (d *Directory) Apply(archive io.Reader) error {
	a, err := d.stage(archive)
	defer a.discard()
	if err != nil {
		return err
	}
	for _, step := range a.steps() {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// An application is a layer that is staged.
type application struct {
	*Directory
	listed map[string]*layer.Entry
	// staged holds the names that have a replacement beside them, with all that is below.
	staged  []string
	kept    []*tar.Header
	removed []string
}

// temporaryName is one that sudo, cron, run-parts and the agents all pass over.
func temporaryName(name string) string {
	sum := sha256.Sum256([]byte(path.Base(name)))
	return path.Join(path.Dir(name), fmt.Sprintf(".imgharden-%x~", sum[:6]))
}

func (d *Directory) stage(archive io.Reader) (*application, error) {
	a := &application{Directory: d, listed: map[string]*layer.Entry{}}
	for i := range d.entries {
		a.listed[d.entries[i].Path] = &d.entries[i]
	}
	for reader := tar.NewReader(archive); ; {
		h, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return a, nil
		}
		if err != nil {
			return a, err
		}
		h.Name = layer.CleanPath(h.Name)
		if err := a.stageEntry(h, reader); err != nil {
			return a, fmt.Errorf("%s: %w", h.Name, err)
		}
	}
}

// stagedName returns where a name is written for now.
func (a *application) stagedName(name string) (string, bool) {
	for _, top := range a.staged {
		if rootfs.Within(name, top) {
			return temporaryName(top) + name[len(top):], true
		}
	}
	return name, false
}

func (a *application) stageEntry(h *tar.Header, content io.Reader) error {
	dir, base := path.Split(h.Name)
	old := a.listed[h.Name]
	_, inNewDir := a.stagedName(h.Name)
	switch hidden, isWhiteout := strings.CutPrefix(base, layer.WhiteoutPrefix); {
	case isWhiteout && inNewDir:
		return nil
	case base == layer.OpaqueMarker:
		for name := range a.listed {
			if name != path.Clean(dir) && rootfs.Within(name, dir) {
				a.removed = append(a.removed, name)
			}
		}
		return nil
	case isWhiteout:
		a.removed = append(a.removed, dir+hidden)
		return nil
	case inNewDir:
	case h.Typeflag == tar.TypeDir && old != nil && old.Mode.IsDir():
		a.kept = append(a.kept, h)
		return nil
	default:
		if err := a.prepare(h.Name, old); err != nil {
			return err
		}
	}
	name, _ := a.stagedName(h.Name)
	return a.at(name, func(dir int, base string) error { return a.create(dir, base, h, content) })
}

// prepare makes sure that a replacement loses no change made since the listing, and frees its temporary name.
func (a *application) prepare(name string, old *layer.Entry) error {
	if slices.ContainsFunc(a.Mounts, func(m Mount) bool { return m.Target == name }) {
		return errors.New("it is mounted from outside, and cannot be replaced")
	}
	err := a.at(name, func(dir int, base string) error {
		var now unix.Stat_t
		err := unix.Fstatat(dir, base, &now, unix.AT_SYMLINK_NOFOLLOW)
		if (old == nil) != (err != nil) || old != nil && now.Mtim.Nano() != old.ModTime {
			return errChanged("it")
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.staged = append(a.staged, name)
	return a.at(temporaryName(name), removeAll)
}

// at calls do with the directory that holds a name.
func (d *Directory) at(name string, do func(dir int, base string) error) error {
	dir, err := d.openDir(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return do(int(dir.Fd()), path.Base(name))
}

func (a *application) create(dir int, base string, h *tar.Header, content io.Reader) (err error) {
	flags := unix.O_RDONLY | unix.O_NONBLOCK
	switch h.Typeflag {
	case tar.TypeLink:
		first, _ := a.stagedName(layer.CleanPath(h.Linkname))
		return a.at(first, func(firstDir int, firstBase string) error { return unix.Linkat(firstDir, firstBase, dir, base, 0) })
	case tar.TypeSymlink:
		if err := unix.Symlinkat(h.Linkname, dir, base); err != nil {
			return err
		}
		return unix.Fchownat(dir, base, h.Uid, h.Gid, unix.AT_SYMLINK_NOFOLLOW)
	case tar.TypeDir:
		err = unix.Mkdirat(dir, base, 0o700)
	case tar.TypeFifo:
		err = unix.Mkfifoat(dir, base, 0o600)
	default:
		flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
	}
	if err != nil {
		return err
	}
	fd, err := unix.Openat(dir, base, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), h.Name)
	defer f.Close()
	if h.Typeflag != tar.TypeReg {
		return setMetadata(f, h)
	}
	if _, err := io.Copy(f, content); err != nil {
		return err
	}
	if err := setMetadata(f, h); err != nil {
		return err
	}
	modified := unix.NsecToTimespec(h.ModTime.UnixNano())
	if err := unix.UtimesNanoAt(dir, base, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	return f.Sync()
}

// setMetadata never leaves a file more open than it was or will be. Attributes come after the owner,
// since a change of that clears capabilities.
func setMetadata(f *os.File, h *tar.Header) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	wanted := h.FileInfo().Mode()
	if err := f.Chmod(info.Mode()&wanted | (info.Mode()|wanted)&fs.ModeSticky); err != nil {
		return err
	}
	if err := f.Chown(h.Uid, h.Gid); err != nil {
		return err
	}
	xattrs := layer.XattrsOf(h)
	for _, key := range []string{"system.posix_acl_access", "system.posix_acl_default"} { // A new file may have inherited them.
		if _, stays := xattrs[key]; stays {
			continue
		}
		err := unix.Fremovexattr(int(f.Fd()), key)
		if err != nil && !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.ENOTSUP) {
			return err
		}
	}
	for key, value := range xattrs {
		if err := unix.Fsetxattr(int(f.Fd()), key, []byte(value), 0); err != nil {
			return fmt.Errorf("the attribute %s: %w", key, err)
		}
	}
	return f.Chmod(wanted)
}

// steps returns the changes that remain, in their order.
func (a *application) steps() (steps []func() error) {
	add := func(name string, step func() error) {
		steps = append(steps, func() error {
			if err := step(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	for _, h := range a.kept {
		if differs(a.listed[h.Name], h) {
			add(h.Name, func() error { return a.changeDir(h) })
		}
	}
	byRank := func(x, y string) int { return cmp.Compare(a.rank(x), a.rank(y)) }
	for _, name := range slices.SortedStableFunc(slices.Values(a.staged), byRank) {
		add(name, func() error { return a.at(name, swapIn) })
	}
	for _, name := range slices.Backward(slices.Sorted(slices.Values(a.removed))) {
		isKept := slices.ContainsFunc(a.kept, func(h *tar.Header) bool { return h.Name == name })
		if _, isReplaced := a.stagedName(name); !isKept && !isReplaced {
			add(name, func() error { return a.at(name, removeAll) })
		}
	}
	return steps
}

// rank puts new names first, and the list of accounts after the files that its lines rely on.
func (a *application) rank(name string) int {
	switch {
	case a.listed[name] == nil:
		return 0
	case name == "/etc/passwd":
		return 2
	}
	return 1
}

func (a *application) changeDir(h *tar.Header) error {
	dir, err := a.openDir(h.Name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return setMetadata(dir, h)
}

func differs(old *layer.Entry, h *tar.Header) bool {
	return old.Mode != h.FileInfo().Mode() || old.UID != h.Uid || old.GID != h.Gid || !maps.Equal(old.Xattrs, layer.XattrsOf(h))
}

// swapIn puts what is staged in a name's place. A directory and a file cannot replace each other, but can trade places.
func swapIn(dir int, base string) error {
	staged := temporaryName(base)
	err := unix.Renameat(dir, staged, dir, base)
	if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOTDIR) {
		err = unix.Renameat2(dir, staged, dir, base, unix.RENAME_EXCHANGE)
	}
	// An overlay cannot move a directory of a lower layer, and some file systems cannot exchange.
	if errors.Is(err, unix.EXDEV) || errors.Is(err, unix.EINVAL) {
		if err := removeAll(dir, base); err != nil {
			return err
		}
		err = unix.Renameat(dir, staged, dir, base)
	}
	return err
}

// removeAll follows no link, and enters no other file system.
func removeAll(dir int, base string) error {
	err := unix.Unlinkat(dir, base, 0)
	if errors.Is(err, unix.EISDIR) {
		err = unix.Unlinkat(dir, base, unix.AT_REMOVEDIR) // For a mount point, that fails with EBUSY.
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) {
		return err
	}
	fd, err := unix.Openat(dir, base, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	inner := os.NewFile(uintptr(fd), base)
	defer inner.Close()
	names, err := inner.Readdirnames(-1)
	for i := 0; i < len(names) && err == nil; i++ {
		err = removeAll(fd, names[i])
	}
	if err != nil {
		return err
	}
	return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR)
}

// discard removes what was not put in place, and what was swapped out.
func (a *application) discard() {
	for _, name := range a.staged {
		_ = a.at(temporaryName(name), removeAll) // The next run tries again.
	}
}
