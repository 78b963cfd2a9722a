package rootfs

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Wildcards holds the characters that make a path a pattern.
const Wildcards = `*?[\`

// bracket matches a set of characters. Since path.Match knows neither [!a] nor [[:alpha:]], any
// character is taken to be in the set.
var bracket = regexp.MustCompile(`\[[!^]?\]?(\[:\w+:\]|[^\]])*\]`)

// A Spot is a directory in which a new match of a pattern can be put.
type Spot struct {
	Dir string
	// Rest is the part of the pattern that lies below Dir.
	Rest string
}

// Glob returns the paths that match an absolute pattern, and where a new match can be put.
// A path without wildcards matches itself, whether or not it exists.
func (t *Tree) Glob(pattern string) (matches []string, spots []Spot) {
	first := strings.IndexAny(pattern, Wildcards)
	if first < 0 {
		return []string{pattern}, nil
	}
	start := strings.LastIndex(pattern[:first], "/") + 1
	matches = []string{path.Clean("/" + pattern[:start])}
	elements := strings.FieldsFunc(bracket.ReplaceAllString(pattern[start:], "?"), func(r rune) bool { return r == '/' })
	for i, element := range elements {
		dirs := matches
		matches = nil
		// Links can lead to one directory by ever more ways, so each is listed once.
		listed := map[*File]bool{}
		for _, name := range dirs {
			dir := t.Stat(name)
			// A directory can take a file's place. Past the first element, the spot above it says so.
			if dir == nil || dir.IsDir() || i == 0 {
				spots = append(spots, Spot{name, strings.Join(elements[i:], "/")})
			}
			if dir != nil && dir.IsDir() && !listed[dir] {
				listed[dir] = true
				matches = append(matches, dir.matching(element)...)
			}
		}
	}
	return matches, spots
}

func (f *File) matching(element string) (names []string) {
	if element == "." || element == ".." {
		return []string{f.Path() + "/" + element}
	}
	for _, child := range f.Children() {
		if ok, _ := path.Match(element, child.Name); ok {
			names = append(names, child.Path())
		}
	}
	return names
}

// Matching returns the files that match a pattern. It follows links to directories, but not the last element.
func (t *Tree) Matching(pattern string) (files []*File) {
	matches, _ := t.Glob(pattern)
	for _, name := range matches {
		if f := t.Lstat(name); f != nil {
			files = append(files, f)
		}
	}
	return files
}

// Below ends a pattern that stands for a path and all that lies below it.
const Below = "/**"

// Sources returns the paths through which a pattern can be given new content. Of what lies [Below]
// a directory it leaves out the files that only root can change, since the directory stands for them.
func (t *Tree) Sources(pattern string) (names []string) {
	pattern, deep := strings.CutSuffix(pattern, Below)
	matches, spots := t.Glob(pattern)
	for _, spot := range spots {
		names = append(names, spot.Dir)
	}
	for _, name := range matches {
		names = append(names, name)
		if top := t.Stat(name); deep && top != nil {
			names = append(names, top.sharedBelow()...)
		}
	}
	return names
}

func (f *File) sharedBelow() (names []string) {
	for inner := range f.Walk() {
		if inner != f && !inner.IsRootsAlone() {
			names = append(names, inner.Path())
		}
	}
	slices.Sort(names)
	return names
}

// IsRootsAlone reports whether no other account can change the file, as long as its directory is closed.
func (f *File) IsRootsAlone() bool {
	if f.IsLink() {
		return !strings.Contains(f.Link, "/")
	}
	return f.UID == 0 && f.Mode&0o022 == 0 && !f.onOpenMount()
}

// IsMounted reports whether a path lies on a mount of the launch, where the image does not say what exists.
func (t *Tree) IsMounted(name string) bool {
	for f := t.Nearest(name); f != nil && f.parent != nil; f = f.parent {
		if f.marks != nil && f.marks.point {
			return true
		}
	}
	return false
}

// Nearest returns the file at a path, or else the deepest directory above it that exists.
func (t *Tree) Nearest(name string) *File {
	name = t.Resolve(name)
	for name != "/" && t.Stat(name) == nil {
		name = path.Dir(name)
	}
	return t.Stat(name)
}

// IsSticky reports whether the file is a directory in which only its owner can move an entry away.
func (f *File) IsSticky() bool { return f.IsDir() && f.Mode&fs.ModeSticky != 0 }

// IsProgram reports whether the file is one that somebody may run.
func (f *File) IsProgram() bool { return f.Mode.IsRegular() && f.Mode&0o111 != 0 }

// Prefixes returns each directory on the way to an absolute path, and the path. It keeps each "..", which a link may lead anywhere.
func Prefixes(name string) (all []string) {
	var prefix strings.Builder
	for element := range strings.SplitSeq(name, "/") {
		if element != "" && element != "." {
			prefix.WriteString("/" + element)
			all = append(all, prefix.String())
		}
	}
	return all
}
