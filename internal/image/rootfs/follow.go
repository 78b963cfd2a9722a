package rootfs

import (
	"path"
	"strings"
)

// kernelLinkLimit is how many links Linux follows in one lookup before it gives ELOOP.
const kernelLinkLimit = 40

// An ending is where a lookup stopped.
type ending struct {
	last *File
	// rest is what could not be looked up below last.
	rest string
	// looped says that the lookup gave up on too many links.
	looped bool
}

func (e ending) file() *File {
	if e.rest != "" {
		return nil
	}
	return e.last
}

func (e ending) path() string { return path.Join(e.last.Path(), e.rest) }

// A step is one name looked up in one directory. The child is nil if the directory has no such name.
type step struct{ dir, child *File }

// follow looks name up as the kernel would with the tree as its root, and shows each step to visit.
func (t *Tree) follow(name string, lastLink bool, visit func(step)) ending {
	return t.followUpTo(name, lastLink, kernelLinkLimit, visit)
}

func (t *Tree) followUpTo(name string, lastLink bool, links int64, visit func(step)) ending {
	here := t.root
	for rest := strings.TrimLeft(name, "/"); rest != ""; {
		if !here.IsDir() {
			return ending{last: here, rest: rest}
		}
		element, after, _ := strings.Cut(rest, "/")
		after = strings.TrimLeft(after, "/")
		if element == "." || element == ".." {
			if element == ".." && here.parent != nil {
				here = here.parent
			}
			rest = after
			continue
		}
		child := here.children[element]
		if visit != nil {
			visit(step{here, child})
		}
		switch {
		case child == nil:
			return ending{last: here, rest: rest}
		case !child.IsLink() || after == "" && !lastLink:
			here = child
			rest = after
		case links == 0 || child.Link == "":
			return ending{last: here, rest: rest, looped: true}
		default:
			links--
			if path.IsAbs(child.Link) {
				here = t.root
			}
			rest = strings.TrimLeft(child.Link+"/"+after, "/")
		}
	}
	return ending{last: here}
}
