package dockerfile

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/imgharden/imgharden/internal/dockerfile/machine"
	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
)

// A source is what files are copied or mounted from: the context, a stage or an image.
type source struct {
	*memfs.FS
	// context is set if the files come from there.
	context *buildContext
}

// source returns what --from names. Only a stage that is built on the opened base gets to see it.
func (s *stage) source(ctx context.Context, from string) (*source, error) {
	if from == "" {
		return &source{s.context.FS, s.context}, nil
	}
	index, isStage := instructions.HasStage(s.stages, from)
	if number, err := strconv.Atoi(from); err == nil && number >= 0 && number < len(s.stages) {
		index = number
		isStage = true
	}
	if !isStage {
		return &source{FS: machine.StandIn(from, "").FS}, nil
	}
	other, started := s.started[index]
	switch {
	case started && other == nil:
		return nil, errors.New("the stage " + from + " depends on itself")
	case !started:
		s.started[index] = nil
		other = s.newStage(index)
		if err := other.playAll(ctx, s.ancestry(index)); err != nil {
			return nil, err
		}
		s.started[index] = other
	}
	return &source{FS: other.FS}, nil
}

// match returns the files that a name or a pattern leads to.
func (s *source) match(pattern string) (files []*memfs.File) {
	names := []string{"/"}
	for element := range strings.FieldsFuncSeq(path.Clean("/"+pattern), func(r rune) bool { return r == '/' }) {
		var next []string
		for _, dir := range names {
			for _, child := range s.open(dir).Children() {
				if matched, _ := path.Match(element, child.Name()); matched || element == child.Name() {
					next = append(next, path.Join(dir, child.Name()))
				}
			}
		}
		names = next
	}
	for _, name := range names {
		if f := s.open(name); f != nil {
			files = append(files, f)
		}
	}
	if s.context != nil {
		s.context.load(files)
	}
	return files
}

func (s *source) open(name string) *memfs.File {
	if s.context != nil {
		return s.context.open(name)
	}
	return s.Stat(name)
}
