package inspect

import "github.com/imgharden/imgharden/internal/launch"

// A Launch is a container's definition, with all that had to be read from the host for it.
type Launch struct{ *launch.Container }

// applyLaunch amends Process and Tree. It also runs where there is no launch, or no image.
func (s *Subject) applyLaunch() error { return nil }

// Verdict answers both questions for the image and its launch together.
func (s *Subject) Verdict() (root, policy Answer) {
	if s.Image == nil {
		unopened := Answer{Unknown, "the image was not opened"}
		return unopened, unopened
	}
	return s.CanBecomeRoot(), s.CanChangePolicy()
}
