package directory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

const (
	// foreignEntries is how much of another file system is listed, from the top down.
	foreignEntries = 5000
	// sparseSize is how many bytes of holes a file may have and still be scanned. A lastlog may have terabytes.
	sparseSize = 256 << 20
)

var (
	// kernelDirs hold no files of the system, whatever is mounted there.
	kernelDirs = []string{"/proc", "/sys", "/dev"}
	// systemDirs are read whole, even if they are file systems of their own.
	systemDirs = []string{"/bin", "/etc", "/lib", "/lib64", "/opt", "/sbin", "/usr", "/usr/local", "/var", "/var/spool"}
)

// Read lists a directory.
func Read(ctx context.Context, dir string, o Options) (*Directory, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil {
		return nil, fault.WithHint(err, "give the top of an unpacked file system, or / for the one that imgharden runs in")
	}
	top, err := os.Stat(resolved)
	if err != nil {
		return nil, err
	}
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(resolved, name))
		return err == nil
	}
	if !slices.ContainsFunc(systemDirs, exists) {
		return nil, fault.WithHint(fmt.Errorf("%s has no etc, usr or the like, and so is no root file system", dir),
			"give the top of one; for a repository or an OCI layout, leave out rootfs:")
	}
	own, _ := os.Stat("/") // Without it, the directory is another.
	d := &Directory{path: resolved, live: os.SameFile(top, own), unread: map[string]bool{}}
	d.Mounts = mountsBelow(resolved)
	l := lister{Directory: d, Options: o, firstName: map[identity]string{}, mounts: map[string]*Mount{}}
	for i, m := range d.Mounts {
		l.mounts[m.Target] = &d.Mounts[i]
	}
	return d, l.list(ctx, top)
}

// mountsBelow leaves out those that a later one hides. It finds none in a chroot without /proc.
func mountsBelow(dir string) (mounts []Mount) {
	table, _ := mountinfo.GetMounts(nil)
	for _, info := range table {
		if !rootfs.Within(info.Mountpoint, dir) {
			continue
		}
		options := strings.Split(info.Options, ",")
		m := Mount{
			Target: path.Join("/", strings.TrimPrefix(info.Mountpoint, dir)), Source: info.Root, Type: info.FSType,
			ReadOnly: slices.Contains(options, "ro"), NoSetuid: slices.Contains(options, "nosuid"),
		}
		mounts = append(slices.DeleteFunc(mounts, func(earlier Mount) bool { return earlier.Target == m.Target }), m)
	}
	slices.SortFunc(mounts, func(a, b Mount) int { return strings.Compare(a.Target, b.Target) })
	return mounts
}

type lister struct {
	*Directory
	Options
	mounts    map[string]*Mount
	firstName map[identity]string
}

// A place is a name with the file system that it lies on.
type place struct {
	name  string
	mount *Mount
	// left counts the entries that may still be listed of a foreign file system. It is nil for the system's own.
	left *int
}

func (l *lister) list(ctx context.Context, top fs.FileInfo) error {
	root := place{name: "/"}
	l.add(root, top)
	for queue := []place{root}; len(queue) > 0; queue = queue[1:] {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.Limits.Check(limit.Entries, int64(len(l.entries))); err != nil {
			return err
		}
		dir := queue[0]
		for _, info := range l.children(dir) {
			p := l.enter(dir, info.Name())
			l.add(p, info)
			if info.IsDir() && !slices.Contains(kernelDirs, p.name) {
				queue = append(queue, p)
			}
		}
	}
	return nil
}

func (l *lister) children(dir place) []fs.FileInfo {
	count := -1
	if dir.left != nil {
		count = *dir.left + 1
	}
	handle, err := l.openDir(dir.name)
	if err != nil {
		l.failed(dir, err)
		return nil
	}
	defer handle.Close()
	infos, err := handle.Readdir(count)
	if err != nil && !errors.Is(err, io.EOF) {
		l.failed(dir, err)
	}
	if dir.left != nil {
		dir.mount.Partial = dir.mount.Partial || len(infos) > *dir.left
		infos = infos[:min(len(infos), *dir.left)]
		*dir.left -= len(infos)
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos
}

func (l *lister) failed(dir place, err error) {
	if dir.left != nil {
		dir.mount.Partial = true
	} else {
		l.noteUnread(dir.name, err)
	}
}

func (l *lister) enter(dir place, name string) place {
	p := dir
	p.name = path.Join(dir.name, name)
	if m := l.mounts[p.name]; m != nil {
		p.mount = m
		switch {
		case slices.Contains(systemDirs, p.name), rootfs.Within(p.name, "/etc"):
			p.left = nil
		case l.OwnFilesOnly:
			p.left = new(0)
		default:
			p.left = new(foreignEntries)
		}
	}
	return p
}

func (l *lister) add(p place, info fs.FileInfo) {
	stat := info.Sys().(*syscall.Stat_t)
	full := filepath.Join(l.path, p.name)
	f := file{identity: identityOf(info), foreign: p.left != nil, sparse: info.Size()-stat.Blocks*512 > sparseSize}
	e := layer.Entry{Path: p.name, Meta: layer.Meta{
		Mode: info.Mode(), UID: int(stat.Uid), GID: int(stat.Gid), ModTime: info.ModTime().UnixNano(), Xattrs: xattrsOf(full),
	}}
	if p.mount != nil && p.mount.NoSetuid && !info.IsDir() {
		e.Mode &^= fs.ModeSetuid | fs.ModeSetgid
		delete(e.Xattrs, "security.capability")
	}
	switch first, seen := l.firstName[f.identity]; {
	case info.Mode().Type() == fs.ModeSymlink:
		var err error
		e.Link, err = os.Readlink(full)
		if err != nil {
			l.noteUnread(p.name, err)
			return
		}
	case !info.Mode().IsRegular():
	case seen:
		e.Kind = layer.HardLink
		e.Link = first
	default:
		e.Size = info.Size()
		if stat.Nlink > 1 {
			l.firstName[f.identity] = p.name
		}
	}
	l.entries = append(l.entries, e)
	l.files = append(l.files, f)
}

func identityOf(info fs.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // It is narrower on some platforms.
}

// xattrsOf leaves out the attributes that belong to the host, and that no layer would hold.
func xattrsOf(name string) (xattrs map[string]string) {
	size, _ := unix.Llistxattr(name, nil)
	if size <= 0 {
		return nil
	}
	buffer := make([]byte, 64<<10) // That is the kernel's limit for a list, and for a value.
	size, _ = unix.Llistxattr(name, buffer)
	for key := range strings.FieldsFuncSeq(string(buffer[:max(size, 0)]), func(r rune) bool { return r == 0 }) {
		if key == "security.selinux" || strings.HasPrefix(key, "trusted.") || strings.HasPrefix(key, "user.overlay.") {
			continue
		}
		if size, err := unix.Lgetxattr(name, key, buffer); err == nil {
			if xattrs == nil {
				xattrs = map[string]string{}
			}
			xattrs[key] = string(buffer[:size])
		}
	}
	return xattrs
}

// openDir goes down from the top, and fails at a link.
func (d *Directory) openDir(name string) (*os.File, error) {
	const flags = unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Open(d.path, flags|unix.O_PATH, 0)
	elements := append(strings.FieldsFunc(name, func(r rune) bool { return r == '/' }), ".")
	for i := 0; i < len(elements) && err == nil; i++ {
		access := unix.O_PATH
		if i == len(elements)-1 {
			access = unix.O_RDONLY
		}
		parent := fd
		fd, err = unix.Openat(parent, elements[i], flags|access, 0)
		unix.Close(parent)
	}
	full := filepath.Join(d.path, name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: full, Err: err}
	}
	return os.NewFile(uintptr(fd), full), nil
}

// Open implements [layer.Directory]. It refuses a file that is not the one which was listed.
func (d *Directory) Open(entry int) (io.ReadCloser, error) {
	name := d.entries[entry].Path
	f, err := os.OpenFile(filepath.Join(d.path, name), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		d.noteUnread(name, err)
		return nil, err
	}
	info, err := f.Stat()
	if err != nil || identityOf(info) != d.files[entry].identity {
		f.Close()
		return nil, errChanged(name)
	}
	return f, nil
}

func errChanged(name string) error {
	return fault.WithHint(fmt.Errorf("%s changed while imgharden ran", name), "stop what changes it, and run the command again")
}
