package privilege

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/rootfs"
)

const wildcards = `*?[\`

// glob returns the files that match an absolute pattern. It follows links to folders, but not the last element.
func glob(t *rootfs.Tree, pattern string) []*rootfs.File {
	matches := []*rootfs.File{t.Root()}
	for element := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == '/' }) {
		var next []*rootfs.File
		for _, dir := range matches {
			if !strings.ContainsAny(element, wildcards) {
				if f := t.Lstat(dir.Path() + "/" + element); f != nil {
					next = append(next, f)
				}
				continue
			}
			for _, f := range t.ReadDir(dir.Path()) {
				if ok, _ := path.Match(element, f.Name); ok {
					next = append(next, f)
				}
			}
		}
		matches = next
	}
	return matches
}

// expand returns the paths through which a pattern can be given new content: what it matches now,
// and each folder in which a new match can be put.
func expand(t *rootfs.Tree, pattern string) (names []string) {
	if !strings.ContainsAny(pattern, wildcards) {
		return []string{pattern}
	}
	dir, base := path.Split(pattern)
	for _, parent := range expand(t, path.Clean(dir)) {
		names = append(names, parent)
		for _, f := range t.ReadDir(parent) {
			if ok, _ := path.Match(base, f.Name); ok {
				names = append(names, path.Join(parent, f.Name))
			}
		}
	}
	return names
}

// canChange reports whether a process can change or add a file that matches a pattern.
func canChange(t *rootfs.Tree, c rootfs.Credentials, pattern string) bool {
	return slices.ContainsFunc(expand(t, pattern), func(name string) bool { return len(t.Openings(c, name)) > 0 })
}
