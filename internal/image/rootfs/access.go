package rootfs

import (
	"encoding/binary"
	"slices"
)

// Extended attributes that bear on privilege.
const (
	XattrACL        = "system.posix_acl_access"
	XattrDefaultACL = "system.posix_acl_default"
	XattrCapability = "security.capability"
)

// Credentials are what the kernel knows of a process.
type Credentials struct {
	UID int
	// GIDs holds the primary group and the supplementary ones.
	GIDs []int
	// Cwd is the directory that the process starts in. The runtime enters it as root, so the process
	// reaches it even below a closed directory.
	Cwd string
}

// Access is a set of permissions, with the values of a mode's digit.
type Access uint8

// The permissions.
const (
	Execute Access = 1 << iota
	Write
	Read
)

// Permits reports whether the file's own owner, group, mode and access list grant want.
func (f *File) Permits(c Credentials, want Access) bool {
	grants := func(bits uint32) bool { return Access(bits&7)&want == want }
	mode := uint32(f.Mode.Perm())
	switch {
	case want&Write != 0 && f.ReadOnly():
		return false
	case c.UID == 0:
		return want&Execute == 0 || f.IsDir() || mode&0o111 != 0
	case f.onOpenMount():
		return true
	case c.UID == f.UID:
		return grants(mode >> 6)
	}
	if granted, decided := f.aclPermits(c, grants); decided {
		return granted
	}
	if slices.Contains(c.GIDs, f.GID) {
		return grants(mode >> 3)
	}
	return grants(mode)
}

// aclPermits evaluates the named entries of an access list as acl(5) describes. Engines set the
// mode after the list, so the mode's group digit is the mask, and its other digits stand.
func (f *File) aclPermits(c Credentials, grants func(uint32) bool) (granted, decided bool) {
	const (
		headerSize, entrySize = 4, 8
		tagUser               = 0x02
		tagOwningGroup        = 0x04
		tagNamedGroup         = 0x08
	)
	acl := []byte(f.Xattrs[XattrACL])
	mask := uint32(f.Mode.Perm()) >> 3 & 7
	if len(acl) < headerSize+entrySize || mask == 0 {
		return false, false
	}
	for entry := range slices.Chunk(acl[headerSize:], entrySize) {
		if len(entry) < entrySize {
			break
		}
		tag := binary.LittleEndian.Uint16(entry)
		id := int(binary.LittleEndian.Uint32(entry[4:]))
		allowed := grants(uint32(binary.LittleEndian.Uint16(entry[2:])) & mask)
		switch {
		case tag == tagUser && id == c.UID:
			return allowed, true
		case tag == tagOwningGroup && slices.Contains(c.GIDs, f.GID), tag == tagNamedGroup && slices.Contains(c.GIDs, id):
			granted = granted || allowed
			decided = true
		}
	}
	return granted, decided
}

// Can reports whether a process may open name for want as things stand, without changing a mode.
func (t *Tree) Can(c Credentials, want Access, name string) bool {
	return t.Stat(name) != nil && len(t.Barriers(c, want, name)) == 0
}

// Barriers returns the directories on the way to name that a process may not enter, and then the file
// itself if it denies want.
func (t *Tree) Barriers(c Credentials, want Access, name string) []*File {
	var barriers []*File
	end := t.follow(name, true, func(s step) {
		if !s.dir.Permits(c, Execute) && !slices.Contains(barriers, s.dir) {
			barriers = append(barriers, s.dir)
		}
	})
	if f := end.file(); f != nil && !f.Permits(c, want) {
		barriers = append(barriers, f)
	}
	return barriers
}

// Reaches reports whether a process can get to the file by any of its names, if need be by
// opening directories that it owns.
func (t *Tree) Reaches(c Credentials, f *File) bool {
	cwd := t.Stat(c.Cwd)
	reachable := func(f *File) bool {
		for ; f != cwd && f.parent != nil; f = f.parent {
			if dir := f.parent; !dir.Permits(c, Execute) && !dir.implied() && dir.UID != c.UID {
				return false
			}
		}
		return true
	}
	return reachable(f) || len(t.hardLinks[f.Data]) > 0 && slices.ContainsFunc(t.Names(f.Data), reachable)
}
