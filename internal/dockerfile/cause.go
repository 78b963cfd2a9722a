package dockerfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Cause is what brought something into a sketch. Its line is 0 for the base.
type Cause = memfs.Origin

// CauseOf returns what wrote one line of a file, or else what gave the file its owner and mode.
func (s *Sketch) CauseOf(at edit.Location) Cause {
	f := s.final.Lstat(at.Path)
	if f == nil {
		return Cause{}
	}
	return f.OriginOf(at.Line)
}

// IsDoubtful reports whether it takes the build to decide if something is written.
func (s *Sketch) IsDoubtful(at edit.Location) bool { return at.Path != "" && s.CauseOf(at).Doubtful }

// CauseOfSecret returns what put a secret in a layer. It reports false if the secret stands in
// the text of that instruction, where it is found as well.
func (s *Sketch) CauseOfSecret(kind string, at edit.Location, layer int, visible bool) (Cause, bool) {
	index := layer - (len(s.Image.Layers) - len(s.layers))
	if index < 0 {
		return Cause{}, true
	}
	l := s.layers[index]
	cause := Cause{Line: l.first}
	if visible {
		cause = cmp.Or(s.CauseOf(at), cause)
	}
	return cause, !slices.ContainsFunc(s.Documents, func(d inspect.Document) bool {
		return (d.At.Line == cause.Line || d.At.Line >= l.first && d.At.Line <= l.last) &&
			slices.ContainsFunc(d.Secrets, func(f secret.Field) bool { return f.Hit.Kind == kind })
	})
}

// CauseOfLabel returns what set the label that text starts with, or else the devcontainer label.
func (s *Sketch) CauseOfLabel(text string) Cause {
	name, _, _ := strings.Cut(text, "=")
	return Cause{Line: cmp.Or(s.final.labelLines[name], s.final.labelLines[devcontainer.LabelName])}
}

// UserLine returns the line of the last USER, or 0.
func (s *Sketch) UserLine() int { return s.final.userLine }

// UserIsKnown reports whether the Dockerfile or its base shows which user the image has.
func (s *Sketch) UserIsKnown() bool { return s.final.userLine > 0 || s.final.startsAsRoot }
