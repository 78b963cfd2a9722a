package rootfs

import (
	"io/fs"
	"slices"
)

// An Opening is a file or directory through which a process can change what a path leads to.
type Opening struct {
	*File
	// Owned says that the process owns the file, so that no mode keeps it out.
	// Otherwise a mode or an access list lets it write.
	Owned bool
	// links are the symbolic links that were followed before the file was met.
	links []*File
}

// Describe says what is wrong, such as "agent owns /etc/claude-code".
func (o Opening) Describe(account string) string {
	if o.Owned {
		return account + " owns " + o.Path()
	}
	return account + " can write " + o.Path()
}

// Openings returns every way in which a process can edit, replace or create name, or add to it if
// it is a directory. That covers each directory and each link on the way, outermost first.
func (t *Tree) Openings(c Credentials, name string) []Opening {
	var (
		openings []Opening
		links    []*File
	)
	open := func(f *File) {
		if t.Reaches(c, f) && !slices.ContainsFunc(openings, func(o Opening) bool { return o.File == f }) {
			openings = append(openings, Opening{f, f.UID == c.UID, slices.Clone(links)})
		}
	}
	end := t.follow(name, true, func(s step) {
		switch {
		case s.child != nil && s.child.pinned(), !s.dir.openTo(c):
		case s.dir.Mode&fs.ModeSticky == 0, s.child == nil, s.dir.UID == c.UID, c.UID == 0, s.dir.onOpenMount():
			open(s.dir)
		case s.child.UID == c.UID:
			open(s.child) // in a sticky directory, only its owner can move a name away
		}
		if s.child != nil && s.child.IsLink() {
			links = append(links, s.child)
		}
	})
	if f := end.file(); f != nil && f.openTo(c) {
		open(f)
	}
	return openings
}

// openTo reports whether a process can change a file's content or a directory's entries.
func (f *File) openTo(c Credentials) bool {
	switch {
	case f.ReadOnly():
		return false
	case f.IsDir():
		return f.UID == c.UID || f.Permits(c, Write|Execute)
	default:
		// Writing to a device, such as /dev/null, does not change what others read from it.
		return f.Mode&fs.ModeCharDevice == 0 && (f.UID == c.UID || f.Permits(c, Write))
	}
}
