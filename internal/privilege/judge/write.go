package judge

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// Root need not run the agent's code to serve it. It is enough that root writes through the agent's
// link, or puts the agent's text where it counts.

// A way is the path that a step takes to a file.
type way struct {
	shell.Site
	path argv.Value
	// follows says that a link at the end is followed too.
	follows bool
	noLinks []string
	spelt   bool
}

// A lead says how well the agent can send a step elsewhere.
type lead uint8

const (
	nowhere lead = iota
	// byRace needs a process of the agent's that swaps a link in at the right moment.
	byRace
	byLink
)

func (j *judge) leads(w way) (worst lead) {
	if !path.IsAbs(w.path.Text) || w.NoFollow && w.spelt {
		return nowhere
	}
	follows := w.follows || strings.HasSuffix(w.path.Text, "/") || strings.HasSuffix(w.path.Text, "/.")
	all := rootfs.Prefixes(w.path.Text)
	for i, prefix := range all {
		isLast := i == len(all)-1
		if isLast && !follows || !j.controlsEntry(w.path.Part(prefix), follows) {
			continue
		}
		isFound := path.Base(prefix) == argv.Hole
		cleared := slices.Contains(w.noLinks, prefix) || isFound && w.path.Shape == argv.RealFile ||
			isFound && w.path.Shape == argv.ForeignFile && !j.hasForeignLink()
		switch {
		case !cleared:
			return byLink
		case w.Racing:
			worst = byRace
		}
	}
	return worst
}

// controlsEntry reports whether the agent decides what has a name, or any name that it stands for.
func (j *judge) controlsEntry(name argv.Value, follows bool) bool {
	dir := name.Part(path.Dir(name.Text)).Pattern()
	if j.controls(dir, j.rootMakes) {
		return true
	}
	// A link of root's may lead into the agent's directories.
	if f := j.Tree.Lstat(name.Text); f != nil && f.IsLink() {
		return j.controls(path.Dir(j.Tree.Resolve(name.Text)), j.rootMakes)
	}
	atAnyDepth := path.Base(name.Text) == argv.Hole && name.Shape == argv.FileName && !name.Chosen()
	return follows && atAnyDepth && slices.ContainsFunc(j.Open(dir+rootfs.Below), func(inner string) bool {
		return j.controls(inner, j.rootMakes)
	})
}

// rootMakes reports whether start-up makes a directory, which it does before the agent can.
func (j *judge) rootMakes(dir string) bool {
	return j.AtStart && slices.ContainsFunc(j.trace.Writes, func(w shell.Write) bool {
		return w.How == command.MakeDir && w.User.IsRoot() && rootfs.Within(w.Path.Text, dir)
	})
}

// hasForeignLink reports whether the agent can move a link of another account's, as it cannot make one.
func (j *judge) hasForeignLink() bool {
	makes := func(w shell.Write) bool { return w.MayLink && !j.Is(w.User) && j.CanReplace(w.Path.Pattern()) }
	isForeign := func(f *rootfs.File) bool {
		return f.IsLink() && f.UID != j.Identities[0].UID && (!f.Parent().IsRootsAlone() || j.isGiven(f)) && j.CanReplace(f.Path())
	}
	return slices.ContainsFunc(j.trace.Writes, makes) || len(j.Tree.Find(isForeign)) > 0
}

func (j *judge) isGiven(f *rootfs.File) bool {
	return slices.ContainsFunc(j.Opened, func(g OpenedPath) bool { return rootfs.Within(f.Path(), g.Path) })
}

// isVague reports whether a path may be that of any file.
func isVague(name argv.Value) bool { return !name.Trusted() && name.Shape == argv.AnyText }

const racing = "%s can swap in a link there while it does"

func (j *judge) write(w *shell.Write) {
	f := Flaw{Site: w.Site, Write: w, Call: w.By}
	// An empty file or directory of root's does no harm anywhere, and nor does a new one with root's own text.
	harmless := w.How == command.Touch || w.How == command.MakeDir
	follows := w.How.Follows() || w.Enters && (w.How != command.Seed || w.Text.Chosen())
	switch leads := j.leads(way{w.Site, w.Path, follows, w.NoLinks, w.Spelt}); {
	case isVague(w.Path) && w.Path.Chosen():
		f.Kind = Input
		f.Sure = w.Path.Origin == argv.FromAgent && !harmless
		j.add(f, "changes %s %s, and %s chooses the name", w.Path, j.as(w.Site), j.agent())
	case harmless:
	case isVague(w.Path):
		j.add(f, "changes a file %s, and which one is not known", j.as(w.Site))
	case w.How == command.Remove:
		j.removal(f, leads)
	case leads == byLink:
		f.Kind = Link
		f.Sure = w.By == nil || w.By.Copy == nil || !w.By.Copy.Links
		j.add(f, "writes %s %s, and %s can put a link there that leads to any file", w.Path, j.as(w.Site), j.agent())
	case leads == byRace:
		f.Kind = Link
		j.add(f, "writes %s %s, and "+racing, w.Path, j.as(w.Site), j.agent())
	case !w.User.MayBeRoot(), !path.IsAbs(w.Path.Text):
	case w.Text.Chosen():
		j.content(f)
	case j.System.HoldsRules(w.Path):
		f.Kind = Rules
		j.add(f, "writes %s", w.Path)
	case j.System.IsAuthority(w.Path), !w.Path.Known() && w.MayLink && j.unpacksOverAuthority(w):
		j.add(f, "writes %s%s", w.Path, strings.TrimPrefix(j.as(w.Site), "as "+nameOf(w.User)))
	}
}

// unpacksOverAuthority reports whether a tree of unknown files may hold one that says who becomes root.
func (j *judge) unpacksOverAuthority(w *shell.Write) bool {
	return j.System.HoldsAuthority(argv.Literal(path.Clean(w.Path.Prefix())))
}

// removal covers rm in a directory that a link can stand for. Once at each start, a fixed name does harm
// only if a file that matters has it too.
func (j *judge) removal(f Flaw, leads lead) {
	name := f.Write.Path
	base := path.Base(name.Text)
	matters := strings.Contains(base, argv.Hole) || strings.HasSuffix(name.Text, "/") || j.System.HasNamesake(base) || !j.AtStart
	if leads != nowhere && matters {
		f.Kind = Link
		j.add(f, "removes %s %s, and %s can put a link in place of %s",
			name, j.as(f.Site), j.agent(), path.Dir(name.String()))
	}
}

// inert matches the files whose content gives no privilege.
var inert = regexp.MustCompile(`^/etc/(hosts|hostname|resolv\.conf|timezone)$|^/(tmp|var/log|var/tmp|proc/sys/net)/|^/run/[^/]*\.log$`)

// NotForRoot is a line after which root's shell reads no more of a profile.
const NotForRoot = "[ ! -O / ] || return 0"

// IsProfile reports whether every login shell reads a file.
func IsProfile(name string) bool { return path.Dir(name) == "/etc/profile.d" }

var (
	// dataFile matches the names that no program of the system's reads by itself, unless they lie in an includedDir.
	dataFile    = regexp.MustCompile(`\.txt(\.tmp)?$|^/(run|srv)/.*\.(json|list|log)$`)
	includedDir = regexp.MustCompile(`\.d/|^/run/(containerd|docker|systemd)`)
)

func (j *judge) isData(name string) bool {
	return dataFile.MatchString(name) && !includedDir.MatchString(name) &&
		!j.System.HoldsAuthority(argv.Literal(name)) && !j.System.IsProtected(name)
}

// IsSystemPath reports whether a path lies where root's programs and their settings do.
func IsSystemPath(name string) bool {
	const dirs = "/etc /usr /bin /sbin /lib /opt /root /var/spool /var/run/docker.sock /run/docker.sock"
	return slices.ContainsFunc(strings.Fields(dirs), func(dir string) bool { return rootfs.Within(name, dir) })
}

// content covers a write of what the agent supplies, to a place that it cannot lead elsewhere.
func (j *judge) content(f Flaw) {
	w := f.Write
	f.Kind = Content
	f.Path = w.Path.Prefix()
	if !w.Path.Known() {
		f.Path = path.Dir(f.Path)
	}
	f.Path = j.Tree.Resolve(f.Path)
	isCopy := w.By != nil && w.By.Copy != nil
	isText := !w.MayLink && !isCopy || isCopy && w.From.Text == "" || slices.Contains(j.Supplied, w.From.Text)
	isAgents := j.CanReplace(w.Path.Pattern()) && !j.System.Matters(argv.Literal(f.Path))
	switch {
	case isAgents, isText && inert.MatchString(w.Path.Text), IsProfile(f.Path) && strings.HasPrefix(w.Text.Text, NotForRoot+"\n"):
		return
	case isText && w.Path.Known() && j.isData(f.Path):
		f.Kind = Data
		j.add(f, "writes %s, and %s decides what it holds", w.Path, j.agent())
		return
	}
	counts := j.System.Matters(argv.Literal(f.Path)) || j.AtStart && IsSystemPath(f.Path)
	f.Sure = counts && w.Text.Origin == argv.FromAgent && !j.makes(w.From)
	if w.From.Text == "" {
		j.add(f, "writes %s %s, and %s decides what it holds", w.Path, j.as(w.Site), j.agent())
	} else {
		j.add(f, "puts %s, which %s can change, at %s %s", w.From, j.agent(), w.Path, j.as(w.Site))
	}
}

// makes reports whether start-up itself makes a file in a sticky directory, which may then be root's.
func (j *judge) makes(name argv.Value) bool {
	return j.AtStart && name.Text != "" && !j.CanReplace(name.Pattern()) &&
		slices.ContainsFunc(j.trace.Writes, func(w shell.Write) bool { return w.Path == name && w.How.HasContent() })
}

func (j *judge) change(c *shell.Change) {
	f := Flaw{Site: c.Site, Change: c, Call: c.By}
	runs := "changes a mode " + j.as(c.Site)
	if c.By != nil {
		runs = "runs " + c.By.Name + " " + j.as(c.Site)
	}
	name := c.Path
	if c.FollowsAll {
		name = name.Inside(command.AnyEntry)
	}
	switch leads := j.leads(way{c.Site, name, !c.KeepsLink, c.NoLinks, c.Spelt}); {
	case isVague(c.Path) && c.Path.Chosen():
		f.Kind = Input
		f.Sure = c.Path.Origin == argv.FromAgent
		j.add(f, "%s, and %s chooses the file", runs, j.agent())
	case isVague(c.Path):
		j.add(f, "%s, and on which file is not known", runs)
	case c.Directory && c.KeepsLink && !j.opens(c): // a new directory of root's
	case leads == byLink:
		f.Kind = Link
		f.Sure = true
		j.add(f, "%s, and %s can put a link in place of %s that leads to any file", runs, j.agent(), c.Path)
	case leads == byRace:
		f.Kind = Link
		j.add(f, "%s on %s, and "+racing, runs, c.Path, j.agent())
	case c.User.MayBeRoot():
		j.givenAway(f, runs)
	}
}

// opens reports whether a change gives a file to another account than root, or lets one write it.
func (j *judge) opens(c *shell.Change) bool {
	added, known := addedBits(*c, j.Tree.Stat(c.Path.Text))
	toRoot := func(v argv.Value) bool { return v.Text == "" || v.Text == "root" || v.Text == "0" }
	return !known || added&0o022 != 0 || !toRoot(c.Owner) || !toRoot(c.Group)
}

// givenAway covers a change that stays on its path, by what it gives away there.
func (j *judge) givenAway(f Flaw, runs string) {
	c := f.Change
	for _, name := range j.changed(*c) {
		file := j.Tree.Stat(name)
		added, known := addedBits(*c, file)
		isDir := c.Directory || file != nil && file.IsDir() && !c.Recursive
		setsID := !isDir && added&fs.ModeSetuid != 0 || !isDir && added&fs.ModeSetgid != 0 && file != nil && !file.IsDir()
		switch authority := j.System.HoldsAuthority(argv.Literal(name)); {
		case authority && j.opens(c) && !j.AtStart:
			f.Sure = true
			j.add(f, "%s, which gives away %s", runs, name)
		case authority && (j.opens(c) || added&0o044 != 0 && isSecret(name)), setsID, !known && !c.Mode.Trusted():
			j.add(f, "%s, and that may grant a privilege", runs)
		case !j.AtStart && j.opens(c) && IsSystemPath(name), isDevice(name) && j.opens(c):
			j.add(f, "%s, which gives away %s", runs, name)
		case added&0o011 != 0 && file != nil && file.IsDir() && j.hidesShared(file):
			j.add(f, "%s, which opens the way to what anybody can write below %s", runs, name)
		}
	}
}

func isSecret(name string) bool { return strings.Contains(path.Base(name), "shadow") }

// harmlessDevice matches the terminal and the streams, which images often give to the agent.
var harmlessDevice = regexp.MustCompile(`^/dev/(std|pts|tty|null|shm|fd/|console|fuse)`)

func isDevice(name string) bool {
	return strings.HasPrefix(name, "/dev/") && !harmlessDevice.MatchString(name)
}

// hidesShared reports whether a directory is closed to the agent, and holds what would otherwise be open to it.
func (j *judge) hidesShared(dir *rootfs.File) bool {
	credentials := j.Identities[0].Credentials()
	if dir.UID == credentials.UID || dir.Permits(credentials, rootfs.Execute) {
		return false
	}
	for f := range dir.Walk() {
		if !f.IsLink() && (f.UID == credentials.UID || f.Permits(credentials, rootfs.Write)) {
			return true
		}
	}
	return false
}
