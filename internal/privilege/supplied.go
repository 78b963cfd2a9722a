package privilege

import (
	"cmp"
	"maps"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/privilege/judge"
)

// Root often writes the agent's text into a list or a note. The search is then repeated with that file
// counted as the agent's, and only what root goes on to do with it is a finding.

func (s *search) noteSupplied(f judge.Flaw) {
	if _, known := s.supplied[f.Path]; !known {
		s.supplied[f.Path] = Step{At: f.At, What: cmp.Or(f.At.Place(), "root") + " " + f.Does}
	}
}

// trySupplied covers such a file on which another mechanism relies.
func (s *search) trySupplied(n *node) {
	if len(s.supplied) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(s.decisive)) {
		if write, ok := s.supplied[s.Tree.Resolve(name)]; ok {
			s.doubt(n, write.At, write.What+", and root obeys that file")
		}
	}
}

// IsProtected reports whether a path is one of a policy, or lies below one that the user protects.
func (s *search) IsProtected(name string) bool {
	is := func(guarded string) bool { return s.Tree.Resolve(guarded) == name }
	holds := func(top string) bool { return rootfs.Within(name, s.Tree.Resolve(top)) }
	return slices.ContainsFunc(s.Guarded, is) || slices.ContainsFunc(s.Protected, holds)
}
