package privilege

import (
	"path"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

const wildcards = `*?[\`

// bracket matches a set of characters. Since path.Match knows neither [!a] nor [[:alpha:]], any
// character is taken to be in the set.
var bracket = regexp.MustCompile(`\[[!^]?\]?(\[:\w+:\]|[^\]])*\]`)

// glob returns the paths that match an absolute pattern, and the directories in which a new match can be put.
func glob(t *rootfs.Tree, pattern string) (matches, directories []string) {
	first := strings.IndexAny(pattern, wildcards)
	if first < 0 {
		return []string{pattern}, nil
	}
	start := strings.LastIndex(pattern[:first], "/") + 1
	matches = []string{rootfs.Join("/", pattern[:start])}
	for element := range strings.FieldsFuncSeq(bracket.ReplaceAllString(pattern[start:], "?"), func(r rune) bool { return r == '/' }) {
		dirs := matches
		matches = nil
		// Links can lead to one directory by ever more ways, so each is listed once.
		listed := map[*rootfs.File]bool{}
		for _, name := range dirs {
			dir := t.Stat(name)
			if dir != nil && !dir.IsDir() {
				continue
			}
			directories = append(directories, name)
			if dir == nil || listed[dir] {
				continue
			}
			listed[dir] = true
			if element == "." || element == ".." {
				matches = append(matches, dir.Path()+"/"+element)
			}
			for _, f := range dir.Children() {
				if ok, _ := path.Match(element, f.Name); ok {
					matches = append(matches, f.Path())
				}
			}
		}
	}
	return matches, directories
}

// filesMatching returns the files that match a pattern. It follows links to directories, but not the last element.
func filesMatching(t *rootfs.Tree, pattern string) (files []*rootfs.File) {
	matches, _ := glob(t, pattern)
	for _, name := range matches {
		if f := t.Lstat(name); f != nil {
			files = append(files, f)
		}
	}
	return files
}

// expand returns the paths through which a pattern can be given new content.
func expand(t *rootfs.Tree, pattern string) []string {
	matches, dirs := glob(t, pattern)
	return append(dirs, matches...)
}
