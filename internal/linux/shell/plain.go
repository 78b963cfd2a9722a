package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// enginesOwn holds what an engine puts into every container.
var enginesOwn = strings.Fields("/dev /proc /sys /.dockerenv /run/.containerenv /etc/hosts /etc/hostname /etc/resolv.conf")

var fileTests = strings.Fields("-e -d -f -s -S -r -w -x")

// testFile decides a test such as -d on a plain start, where a file is as the image has it.
func (p process) testFile(op string, name Value) status {
	if !p.Plain || !name.Known() || !slices.Contains(fileTests, op) {
		return undecided
	}
	if name.Text == "" {
		return failure
	}
	name = p.absolute(name)
	if !name.Known() || p.mayHaveChanged(path.Clean(name.Text)) {
		return undecided
	}
	switch f := p.Tree.Stat(name.Text); {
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

// mayHaveChanged reports whether the engine, or a step so far, may have made or removed a file.
func (p process) mayHaveChanged(name string) bool {
	touches := func(v Value) bool {
		_, rest, found := strings.Cut(v.Prefix(), "/")
		other := path.Clean("/" + rest)
		return found && other != "/" && (rootfs.Within(name, other) || rootfs.Within(other, name))
	}
	return slices.ContainsFunc(Literals(enginesOwn...), touches) ||
		slices.ContainsFunc(p.Writes, func(w Write) bool { return touches(w.Path) }) ||
		slices.ContainsFunc(p.Calls, func(c Call) bool {
			return c.MayCreate() && slices.ContainsFunc(c.Args, touches)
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
		return other(p)
	}
	*p.state = *child.state
	return result
}
