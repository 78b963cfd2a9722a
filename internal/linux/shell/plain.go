package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/command"
)

var fileTests = strings.Fields("-e -d -f -s -S -r -w -x -L -h")

// installDir matches where a build's steps put files, unlike a launch's mounts.
var installDir = regexp.MustCompile(`^/(app|bin|etc|home|lib|opt|root|sbin|srv|usr|var/lib|var/www)/`)

// testFile decides a test such as -d on a plain start, where a file is as the image has it.
func (p process) testFile(op string, name Value) status {
	if !slices.Contains(fileTests, op) || !name.Known() || p.Tree == nil {
		return undecided
	}
	if name.Text == "" {
		return failure
	}
	name = p.absolute(name)
	if !p.Plain || !name.Known() || p.mayHaveChanged(path.Clean(name.Text)) {
		return undecided
	}
	switch f := p.Tree.Stat(name.Text); {
	case f == nil && p.Sketched && installDir.MatchString(name.Text):
		return undecided
	case op == "-L", op == "-h":
		link := p.Tree.Lstat(name.Text)
		return statusOf(link != nil && link.IsLink())
	case f == nil:
		return failure
	case op == "-e":
		return success
	case op == "-d":
		return statusOf(f.IsDir())
	case op == "-f":
		return statusOf(f.Mode.IsRegular())
	}
	return undecided
}

// mayHaveChanged reports whether the engine, the agent or a step so far may have made or removed a file.
func (p process) mayHaveChanged(name string) bool {
	if isEngines(name) || p.Tree.IsMounted(name) || p.Agent != nil && p.Agent.CanReplace(name) || len(p.written(name)) > 0 {
		return true
	}
	touches := func(v Value) bool {
		_, rest, found := strings.Cut(v.Prefix(), "/")
		other := path.Clean("/" + rest)
		return found && other != "/" && (rootfs.Within(name, other) || rootfs.Within(other, name))
	}
	changes := func(w Write) bool {
		if w.How == command.MakeDir && w.Path.Known() { // it puts nothing inside
			return rootfs.Within(path.Clean(w.Path.Text), name)
		}
		return touches(w.Path)
	}
	writes := p.Writes
	if p.Earlier != nil {
		writes = slices.Concat(writes, p.Earlier.Writes)
	}
	return slices.ContainsFunc(writes, changes) ||
		slices.ContainsFunc(p.Calls, func(c Call) bool {
			return (!c.Modelled || c.Account != nil) && slices.ContainsFunc(c.Args, touches)
		})
}

// take follows the branch that a condition selects. A plain start that gives up there lacks
// something that every launch must supply, so the other branch is the one that counts.
func (p process) take(selected, other func(process) status) status {
	if !p.Plain {
		return selected(p)
	}
	child := p.fork()
	result := selected(child)
	if child.gaveUp {
		p.lacking = true
		return other(p)
	}
	*p.state = *child.state
	return result
}
