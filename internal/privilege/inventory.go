package privilege

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// An inventory holds the files that matter wherever they lie, from one walk of the tree.
type inventory struct {
	// privileged programs have a setuid bit, a setgid bit or a file capability.
	privileged []*rootfs.File
	engines    []*rootfs.File
}

var inventoried = &rootfs.Query{Match: func(f *rootfs.File) bool { return IsPrivileged(f) || isEngine(f) }}

func takeInventory(t *rootfs.Tree) (inv inventory) {
	for _, f := range t.Select(inventoried) {
		if IsPrivileged(f) {
			inv.privileged = append(inv.privileged, f)
		}
		if isEngine(f) {
			inv.engines = append(inv.engines, f)
		}
	}
	return inv
}

// IsPrivileged reports whether a program has a setuid bit, a setgid bit or a file capability.
func IsPrivileged(f *rootfs.File) bool {
	return f.IsProgram() && (setIDBits(f) != 0 || f.Xattrs[rootfs.XattrCapability] != "")
}

// setIDBits leaves out a setgid bit without the group's execute bit, which the kernel ignores.
func setIDBits(f *rootfs.File) fs.FileMode {
	if f.Mode&0o010 == 0 {
		return f.Mode & fs.ModeSetuid
	}
	return f.Mode & (fs.ModeSetuid | fs.ModeSetgid)
}

func (s *search) canRun(n *node, f *rootfs.File) bool {
	return (f.Permits(n.credentials, rootfs.Execute) || f.UID == n.UID) && s.Tree.Reaches(n.credentials, f)
}

// hasHelper reports whether n can run one of the named programs as setuid root. With no name, any will do.
func (s *search) hasHelper(n *node, names ...string) bool {
	return slices.ContainsFunc(s.privileged, func(f *rootfs.File) bool { return s.isHelper(n, f, names...) })
}

func (s *search) isHelper(n *node, f *rootfs.File, names ...string) bool {
	if f.Mode&fs.ModeSetuid == 0 || f.UID != 0 || !s.canRun(n, f) {
		return false
	}
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return s.servesAs(f, name) })
}

// servesAs reports whether a file is the named program, a copy of it, or its rewrite such as sudo-rs.
// A multi-call program such as Alpine's bbsuid serves under the names of its links.
func (s *search) servesAs(f *rootfs.File, name string) bool {
	isNamed := func(file string) bool { return strings.TrimSuffix(program.Name(file), "-rs") == name }
	return isNamed(f.Name) || slices.ContainsFunc(s.originals(f), isNamed) ||
		s.Tree.Stat("/bin/"+name) == f || s.Tree.Stat("/usr/bin/"+name) == f
}
