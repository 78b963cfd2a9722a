package userfile

import (
	"maps"
	"os"
	"path/filepath"

	"github.com/imgharden/imgharden/internal/base/limit"
)

// Drafts holds the content that files would have, so that an edit is judged before it is written.
// Its keys come from [Canonical].
type Drafts map[string][]byte

// With returns the drafts with newer ones laid over them.
func (d Drafts) With(newer Drafts) Drafts {
	all := Drafts{}
	maps.Copy(all, d)
	maps.Copy(all, newer)
	return all
}

// ReadRegular returns the draft of a file, or else what [ReadRegular] does.
func (d Drafts) ReadRegular(path string, limits limit.Set) ([]byte, error) {
	if content, ok := d.Of(path); ok {
		return content, nil
	}
	return ReadRegular(path, limits)
}

// Of returns the draft of a file, if it has one.
func (d Drafts) Of(path string) (content []byte, ok bool) {
	if len(d) == 0 { // Resolving a path costs a system call for each element.
		return nil, false
	}
	content, ok = d[Canonical(path)]
	return content, ok
}

// Canonical returns one name for all the paths that lead to a file.
func Canonical(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return Resolve(path)
}

// FromHere spells a path from [Canonical] as seen from the working directory, where it can.
func FromHere(path string) string {
	if name, err := filepath.Rel(Canonical("."), path); err == nil {
		return name
	}
	return path
}

// Resolve follows the links in an absolute path as far as it exists, also those that lead nowhere yet.
func Resolve(path string) string {
	const maxLinks = 40
	rest := ""
	for links := 0; path != filepath.Dir(path); {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest)
		}
		switch target, err := os.Readlink(path); {
		case err != nil || links == maxLinks:
			rest = filepath.Join(filepath.Base(path), rest)
			path = filepath.Dir(path)
		case filepath.IsAbs(target):
			path = filepath.Clean(target)
			links++
		default:
			path = filepath.Join(filepath.Dir(path), target)
			links++
		}
	}
	return filepath.Join(path, rest)
}
