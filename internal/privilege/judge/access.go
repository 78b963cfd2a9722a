package judge

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// An Access is what the agent can do to a container's files. It is a [shell.Agent].
type Access struct {
	Tree     *rootfs.Tree
	Accounts *account.Database
	// Identities holds the agent's own, and then the others that it can take on.
	Identities []account.Identity
	// Openings returns the ways in which they can change a path of the image.
	Openings func(name string) []rootfs.Opening
	Opened   []OpenedPath
	// Supplied holds the files of root's into which root writes the agent's text.
	Supplied []string

	// answers remembers those of [Access.Open], since a trace asks about each path many times.
	answers map[question][]string
}

type question struct {
	pattern string
	opened  int
}

// An OpenedPath is a path that root opens to the agent. The image shows it closed, but at the next start
// it holds whatever the agent has put there.
type OpenedPath struct {
	shell.Site
	// Path has its links resolved.
	Path   string
	Sticky bool
}

// Is reports whether the agent has an account. One that the launch names is taken to be the agent's.
func (a *Access) Is(u shell.User) bool {
	return u.Launched || u.Name != "" && slices.ContainsFunc(a.Identities, func(id account.Identity) bool { return id.UID == u.UID })
}

// CanChange reports whether the agent can change or add a file that matches a pattern.
func (a *Access) CanChange(pattern string) bool { return len(a.Open(pattern)) > 0 }

// Open returns the paths through which the agent can give a pattern new content.
func (a *Access) Open(pattern string) []string {
	q := question{pattern, len(a.Opened)}
	names, known := a.answers[q]
	if !known {
		if a.answers == nil {
			a.answers = map[question][]string{}
		}
		names = a.open(pattern)
		a.answers[q] = names
	}
	return names
}

func (a *Access) open(pattern string) (names []string) {
	for _, name := range a.Tree.Sources(pattern) {
		if _, given := a.OpenedAt(name); given || len(a.openings(name)) > 0 {
			names = append(names, name)
		}
	}
	top, deep := strings.CutSuffix(pattern, rootfs.Below)
	for _, name := range a.Supplied {
		if matches, _ := path.Match(a.Tree.Resolve(top), name); matches || deep && rootfs.Within(name, a.Tree.Resolve(top)) {
			names = append(names, name)
		}
	}
	for _, g := range a.Opened {
		if deep && rootfs.Within(g.Path, a.Tree.Resolve(top)) || matchesAbove(top, g.Path) {
			names = append(names, g.Path)
		}
	}
	return names
}

// matchesAbove reports whether a pattern can lead through a directory that the image lacks.
func matchesAbove(pattern, dir string) bool {
	for ; strings.Contains(pattern, "*"); pattern = path.Dir(pattern) {
		if ok, _ := path.Match(pattern, dir); ok {
			return true
		}
	}
	return false
}

// openings leaves out a sticky directory in which the name is a random one.
func (a *Access) openings(name string) []rootfs.Opening {
	all := a.Openings(name)
	if !shell.HasRandomName(name) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(o rootfs.Opening) bool { return o.IsSticky() })
}

// OpenedAt returns the step that opens a path.
func (a *Access) OpenedAt(name string) (OpenedPath, bool) {
	if len(a.Opened) > 0 {
		name = a.Tree.Resolve(name)
	}
	for _, g := range a.Opened {
		if rootfs.Within(name, g.Path) {
			return g, true
		}
	}
	return OpenedPath{}, false
}

// CanReplace reports whether the agent can put a link in place of a path, or of a directory on the way.
func (a *Access) CanReplace(name string) bool {
	return path.IsAbs(name) && slices.ContainsFunc(rootfs.Prefixes(name), func(prefix string) bool {
		return a.controls(path.Dir(prefix), nil)
	})
}

// controls reports whether the agent decides the entries of a directory, or of one that matches a pattern.
//
// Kernels, as distributions configure them, follow no link of another's directly in a sticky directory.
// They do in a directory that the agent makes there, unless root always makes that first.
func (a *Access) controls(dir string, rootMakes func(string) bool) bool {
	matches, _ := a.Tree.Glob(dir)
	for _, name := range append(matches, dir) {
		g, given := a.OpenedAt(name)
		if given && !g.Sticky || slices.ContainsFunc(a.Opened, func(g OpenedPath) bool { return matchesAbove(dir, g.Path) }) {
			return true
		}
		resolved := a.Tree.Resolve(name)
		for _, o := range a.openings(name) {
			first, _, _ := strings.Cut(strings.TrimPrefix(resolved, o.Path()+"/"), "/")
			nests := o.Path() != resolved && (rootMakes == nil || !rootMakes(path.Join(o.Path(), first)))
			if (o.IsDir() || o.IsLink()) && (!o.IsSticky() || nests || o.Owned) {
				return true
			}
		}
	}
	return false
}

// OpenedIn returns what root's steps in a trace open to the agent.
func (a *Access) OpenedIn(t *shell.Trace) (opened []OpenedPath) {
	agentsGroup := map[string]bool{}
	var shared []OpenedPath // these count only if the group is one of the agent's
	for _, c := range t.Changes {
		if !c.User.MayBeRoot() || c.Granted {
			continue
		}
		for _, name := range a.changed(c) {
			f := a.Tree.Stat(name)
			added, known := addedBits(c, f)
			g := OpenedPath{c.Site, name, added&fs.ModeSticky != 0 || f != nil && f.IsSticky() && c.Owner.Text == ""}
			agentsGroup[name] = agentsGroup[name] || a.mayBeAgentsGroup(c.Group) || f != nil && a.hasGroup(f.GID)
			switch {
			case !a.reaches(name, t):
			case slices.ContainsFunc(c.Owners, a.mayBe), !known, added&0o002 != 0:
				opened = append(opened, g)
			case added&0o020 != 0, c.Group.Text != "" && f != nil && f.Mode&0o020 != 0:
				shared = append(shared, g)
			}
		}
	}
	return append(opened, slices.DeleteFunc(shared, func(g OpenedPath) bool { return !agentsGroup[g.Path] })...)
}

// changed returns the paths that a change names. One that is known only in part names all that match.
func (a *Access) changed(c shell.Change) (names []string) {
	if !path.IsAbs(c.Path.Text) || !c.Path.Known() && c.Path.Prefix() == "/" {
		return nil
	}
	matches, _ := a.Tree.Glob(c.Path.Pattern())
	for _, name := range matches {
		if link := a.Tree.Lstat(name); link == nil || !link.IsLink() || !c.KeepsLink && c.Path.Shape != argv.RealFile {
			names = append(names, a.Tree.Resolve(name))
		}
	}
	return names
}

// addedBits returns the permissions that a change may add to a file, which is nil if the image lacks it.
func addedBits(c shell.Change, f *rootfs.File) (added fs.FileMode, known bool) {
	if c.Mode.Text == "" {
		return 0, true
	}
	var old fs.FileMode
	if f != nil && !c.Recursive {
		old = f.Mode
	}
	mode, known := command.ApplyMode(old, c.Mode.Text, f == nil || f.IsDir())
	return mode &^ old, known
}

func (a *Access) mayBe(owner shell.User) bool { return owner.Name == "" || a.Is(owner) }

func (a *Access) hasGroup(gid int) bool {
	return slices.ContainsFunc(a.Identities, func(id account.Identity) bool { return slices.Contains(id.GIDs, gid) })
}

// mayBeAgentsGroup is also true of a group that the image lacks, since start-up may make it for the agent.
func (a *Access) mayBeAgentsGroup(name argv.Value) bool {
	group, listed := a.Accounts.Group(name.Text)
	if gid, err := strconv.Atoi(name.Text); err == nil {
		group, listed = a.Accounts.GroupByID(gid)
	}
	return name.Text != "" && (!listed || a.hasGroup(group.GID))
}

// reaches reports whether the agent can get to a path, or may once the trace has changed a directory on the way.
func (a *Access) reaches(name string, t *shell.Trace) bool {
	dir := a.Tree.Stat(path.Dir(name))
	for above := path.Dir(name); dir == nil && above != "/"; dir = a.Tree.Stat(above) {
		above = path.Dir(above)
	}
	enters := func(id account.Identity) bool {
		return dir == nil || a.Tree.Reaches(id.Credentials(), dir) && (dir.UID == id.UID || dir.Permits(id.Credentials(), rootfs.Execute))
	}
	opensWay := func(c shell.Change) bool {
		return !c.Path.Known() || rootfs.Within(dir.Path(), a.Tree.Resolve(c.Path.Text))
	}
	return slices.ContainsFunc(a.Identities, enters) || slices.ContainsFunc(t.Changes, opensWay)
}
