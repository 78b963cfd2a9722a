package privilege

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// An Overwrite is a step of start-up through which the agent decides what is at a path.
type Overwrite struct {
	// Path may be a directory, and then stands for all below it.
	Path string
	// Guarded is the first of [Container.Guarded] that is changed.
	Guarded string
	At      edit.Location
	// Way says what happens, and Advice how to write the step safely.
	Way, Advice string
	Sure        bool
	// Repair is nil if the user has to change the step.
	Repair *Repair
}

// Overwrites returns the steps of start-up that reach [Container.Guarded].
func (a *Analysis) Overwrites() []Overwrite { return a.search.overwrites }

// guarding returns the first guarded path that lies at, above or below a path, or "".
func (s *search) guarding(name string) string {
	i := slices.IndexFunc(s.Guarded, func(guarded string) bool {
		guarded = s.Tree.Resolve(guarded)
		return rootfs.Within(name, guarded) || rootfs.Within(guarded, name)
	})
	if i < 0 {
		return ""
	}
	return s.Guarded[i]
}

// overwrite records a step if it reaches a guarded path, and reports whether it does.
func (s *search) overwrite(o Overwrite) (reaches bool) {
	for _, guarded := range s.Guarded {
		name := s.Tree.Resolve(guarded)
		if rootfs.Within(o.Path, name) {
			name = o.Path
		}
		if !rootfs.Within(name, o.Path) {
			continue
		}
		reaches = true
		if len(s.Tree.Openings(rootfs.Credentials{}, name)) > 0 { // else it is read-only even for root
			o.Guarded = guarded
			s.overwrites = append(s.overwrites, o)
			break
		}
	}
	return reaches
}

// noteOpened records the guarded paths that start-up gives to n.
func (s *search) noteOpened(n *node) {
	for _, g := range s.access.Opened {
		if len(s.openings(n, g.Path)) == 0 {
			s.overwrite(Overwrite{
				Path: g.Path, At: g.At, Sure: !g.Sticky,
				Way:    fmt.Sprintf("%s gives %s to %s at start-up", s.restart[0].Place(g.At), g.Path, n),
				Advice: "give away only what is the agent's: " + quote("chown", "-R", n.String(), n.Home),
			})
		}
	}
}
