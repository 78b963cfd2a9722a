package rootfs

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A Territory is what the agent needs in order to work, and so what no repair takes from it.
type Territory struct {
	Home, WorkDir string
	// SearchPath is the image's PATH, which shows where the agent's toolchains are.
	SearchPath string
}

// systemDirs are never the agent's own, whoever holds them.
var systemDirs = []string{
	"/", "/bin", "/sbin", "/lib", "/opt", "/home", "/root", "/var",
	"/usr", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/local", "/usr/local/bin", "/usr/local/sbin", "/usr/local/share",
}

// Holds reports whether f is a directory that must stay open to the agent.
func (t *Tree) Holds(keep Territory, f *File) bool {
	name := f.Path()
	if !f.IsDir() || Within(name, "/etc") {
		return false
	}
	if name != "/" && name == t.Resolve(keep.WorkDir) {
		return true
	}
	if slices.Contains(systemDirs, name) {
		return false
	}
	roots := []string{keep.Home, keep.WorkDir}
	for dir := range strings.SplitSeq(keep.SearchPath, ":") {
		roots = append(roots, dir, path.Dir(dir)) // a toolchain is the directory above its bin
	}
	return f.Mode&fs.ModeSticky != 0 || slices.ContainsFunc(roots, func(root string) bool {
		resolved := t.Resolve(root)
		return path.IsAbs(root) && !slices.Contains(systemDirs, resolved) && Within(name, resolved)
	})
}

// Visibility says whether the agent must still be able to read what is closed to its writes.
type Visibility bool

// The two kinds of visibility.
const (
	StaysReadable Visibility = true  // a policy or a script
	AsItsModeSays Visibility = false // shadow or sudoers
)

// Close returns the edits that leave a process no opening to name.
//
// Where the way leads through the agent's territory, the link that leads there gives way to a
// copy. If there is no such link, Close returns no edits, and the opening that has to stay.
func (t *Tree) Close(c Credentials, name string, keep Territory, visibility Visibility) ([]edit.Edit, *Opening) {
	var edits []edit.Edit
	openings := t.Openings(c, name)
	if i := slices.IndexFunc(openings, func(o Opening) bool { return t.Holds(keep, o.File) }); i >= 0 {
		stays := openings[i]
		if len(stays.links) == 0 {
			return nil, &stays
		}
		// The link nearest to name itself stands for the least content.
		link := stays.links[0]
		if own := t.Lstat(name); own != nil && slices.Contains(stays.links, own) {
			link = own
		}
		switch {
		case t.Stat(link.Path()) == nil:
			edits = append(edits, edit.Remove{Path: link.Path()})
		case link == t.Lstat(name) || Within(link.Path(), "/etc"):
			edits = append(edits, edit.ReplaceLink{Path: link.Path()})
		default:
			return nil, &stays
		}
		openings = slices.DeleteFunc(openings[:i], func(o Opening) bool { return slices.Contains(o.links, link) })
	}
	for _, o := range openings {
		edits = append(edits, o.Close(c, visibility)...)
	}
	return edits, nil
}

// Close returns the edits that give one opening to root.
func (o Opening) Close(c Credentials, visibility Visibility) []edit.Edit {
	name := o.Path()
	var edits []edit.Edit
	chmod := edit.Chmod{Path: name, Clear: 0o022}
	if o.Owned {
		edits = append(edits, edit.Chown{Path: name})
		if !o.IsDir() {
			chmod.Clear |= fs.ModeSetuid | fs.ModeSetgid // they would now give root
		}
	}
	if o.IsLink() {
		return edits
	}
	for _, acl := range []string{XattrACL, XattrDefaultACL} {
		if _, ok := o.Xattrs[acl]; ok {
			edits = append(edits, edit.RemoveXattr{Path: name, Name: acl})
		}
	}
	if o.IsDir() {
		chmod.Clear |= fs.ModeSticky
	}
	if visibility == StaysReadable || o.IsDir() {
		chmod.Set = 0o444
		if o.IsDir() || o.Permits(c, Execute) {
			chmod.Set = 0o555
		}
	}
	return append(edits, chmod)
}
