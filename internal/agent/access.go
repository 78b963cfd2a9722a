package agent

import (
	"io/fs"
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// readable reports whether the account gets at name, and records the problem if it does not.
func (l *loader) readable(name string, want rootfs.Access, outcome failure) bool {
	barriers := l.tree.Barriers(l.account.Credentials, want, name)
	if len(barriers) == 0 {
		return true
	}
	p := l.accessProblem(name, barriers, "lets everyone read it", func(f *rootfs.File) []edit.Edit {
		chmod := edit.Chmod{Path: f.Path(), Set: 0o444}
		if f.IsDir() {
			chmod.Set = 0o555
		}
		if _, listed := f.Xattrs[rootfs.XattrACL]; listed {
			return []edit.Edit{edit.RemoveXattr{Path: f.Path(), Name: rootfs.XattrACL}, chmod}
		}
		return []edit.Edit{chmod}
	})
	return l.refuse(p, outcome, "the account may not read "+p.Path)
}

// trusted reports whether the files on the way to name all belong to root and are closed to
// other writers, and records the problem if they are not.
func (l *loader) trusted(name string, way []*rootfs.File, outcome failure) bool {
	const othersWrite fs.FileMode = 0o022
	doubtful := slices.DeleteFunc(way, func(f *rootfs.File) bool {
		return f == nil || f.UID == 0 && (f.IsLink() || f.Mode&othersWrite == 0)
	})
	if len(doubtful) == 0 {
		return true
	}
	p := l.accessProblem(name, doubtful, "gives it to root alone", func(f *rootfs.File) []edit.Edit {
		return rootfs.Opening{File: f, Owned: f.UID != 0}.Close(l.account.Credentials, rootfs.StaysReadable)
	})
	if doubtful[0].UID != 0 {
		return l.refuse(p, outcome, p.Path+" does not belong to root")
	}
	return l.refuse(p, outcome, p.Path+" is writable by its group or by others")
}

// regular reports whether name is no link, or one that leads nowhere, and records the problem otherwise.
func (l *loader) regular(name string, outcome failure) bool {
	f := l.tree.Lstat(name)
	if f == nil || !f.IsLink() || l.tree.Stat(name) == nil {
		return true
	}
	p := Problem{Repair: "puts a copy in place of the link", Edits: []edit.Edit{edit.ReplaceLink{Path: f.Path()}}}
	p.Path = f.Path()
	return l.refuse(p, outcome, "it is a link")
}

// refuse records why a file does not load, and reports whether to load it all the same.
func (l *loader) refuse(p Problem, outcome failure, cause string) bool {
	if l.repaired && p.Edits != nil {
		return true
	}
	l.fail(p, outcome, cause)
	return false
}

// accessProblem describes the files that keep name from loading, with their repair. Directories
// that are not the policy's own keep their mode, so a link that leads through one gives way to a copy.
func (l *loader) accessProblem(name string, faulty []*rootfs.File, summary string, repair func(*rootfs.File) []edit.Edit) Problem {
	p := Problem{
		Location: edit.Location{Path: faulty[0].Path()},
		Advice:   "keep the policy in " + l.Dir + ", as root's 0644 files in 0755 directories",
	}
	own := func(f *rootfs.File) bool {
		return rootfs.Within(f.Path(), l.Dir) || rootfs.Within(l.Dir, f.Path())
	}
	switch link := l.linkOnTheWay(name); {
	case slices.ContainsFunc(faulty, func(f *rootfs.File) bool { return f.Origin.Layer < 0 }):
		p.Advice = "change the owner or mode of what the launch mounts there"
	case !slices.ContainsFunc(faulty, func(f *rootfs.File) bool { return f.IsDir() && !own(f) }):
		p.Repair = summary
		for _, f := range faulty {
			p.Edits = append(p.Edits, repair(f)...)
		}
	case link != nil:
		p.Repair = "puts a copy in place of the link " + link.Path()
		p.Edits = []edit.Edit{edit.ReplaceLink{Path: link.Path()}}
	}
	return p
}

// linkOnTheWay returns the link in the policy directory that is nearest to an existing name.
func (l *loader) linkOnTheWay(name string) *rootfs.File {
	for way := name; rootfs.Within(way, l.Dir) && l.tree.Stat(name) != nil; way = path.Dir(way) {
		if f := l.tree.Lstat(way); f.IsLink() {
			return f
		}
	}
	return nil
}
