package shell

import (
	"slices"
	"strings"
)

// Each "if this directory exists, add it" doubles the values that PATH may have, and a loop lets it grow.

func dirsOf(searchPath Value) (dirs []string) {
	for dir := range strings.SplitSeq(searchPath.Text, ":") {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// withoutRepeats drops a directory's second place in a PATH, which changes nothing.
func withoutRepeats(searchPath Value) Value {
	return searchPath.Part(strings.Join(dirsOf(searchPath), ":"))
}

// fewerPaths replaces the values that only add to the shortest by one for each added directory. A search
// then still tries every place, and finds every program, that it would have.
func fewerPaths(values options) (fewer options) {
	const most = 6
	if len(values) <= most {
		return values
	}
	paths := values.texts().words()
	shortest := slices.MinFunc(paths, func(a, b Value) int { return len(a.Text) - len(b.Text) })
	base := dirsOf(shortest)
	for _, searchPath := range paths {
		dirs := dirsOf(searchPath)
		added := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return slices.Contains(base, dir) })
		kept := slices.DeleteFunc(dirs, func(dir string) bool { return slices.Contains(added, dir) })
		if !searchPath.Known() || !shortest.Known() || len(added) == 0 || !slices.Equal(kept, base) {
			fewer = fewer.or(one(searchPath))
			continue
		}
		for _, dir := range added {
			fewer = fewer.or(one(shortest.Part(dir + ":" + shortest.Text)))
		}
	}
	return fewer
}
