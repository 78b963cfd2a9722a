package program

import (
	"path"
	"regexp"
	"slices"
)

// commandDir matches where distributions put their commands. Elsewhere, a package's "test" or "host" is its own.
var commandDir = regexp.MustCompile(`^(/usr)?/s?bin$|^/usr/lib/cargo/bin(/coreutils)?$`)

// packagedName returns the [Name] of the program that a package ships at a path, and whether the
// table's entry for that name is about this program.
func packagedName(original string) (name string, proven bool) {
	name = Name(original)
	return name, KindOf(name) != Unknown && (KindOf(name).Obeys() || commandDir.MatchString(path.Dir(original)))
}

// Identify names the program that runs when the path called is run. That path leads to file, whose
// content packages ship at the paths in originals, the likeliest first.
//
// The name is proven if a package bears it out. Otherwise it comes from the two paths alone.
func Identify(called, file string, originals []string) (name string, proven bool) {
	if slices.ContainsFunc(originals, func(original string) bool { return IsMultiCall(Name(original)) }) {
		return Name(called), true
	}
	if len(originals) > 0 {
		if name, proven := packagedName(originals[0]); proven {
			// Many programs heed the name that they are called by, so the worse of the two counts.
			if !KindOf(name).Obeys() && KindOf(Name(called)).Obeys() {
				return Name(called), true
			}
			return name, true
		}
	}
	name = Name(file)
	if KindOf(name) == Unknown || IsMultiCall(name) {
		name = Name(called)
	}
	// A package's npm is a link to its npm-cli.js.
	return name, len(originals) > 0 && KindOf(name).Obeys()
}

// Worst returns the most dangerous of the programs that packages ship with one content. It is what a
// setuid file can do, since the caller picks the name that it is called by.
func Worst(originals []string) (name string, kind Kind) {
	for _, original := range originals {
		candidate, proven := packagedName(original)
		switch {
		case proven && KindOf(candidate) > kind:
			name = candidate
			kind = KindOf(candidate)
		case name == "":
			name = candidate
		}
	}
	return name, kind
}
