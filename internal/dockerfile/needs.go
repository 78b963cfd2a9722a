package dockerfile

import (
	"context"
	"slices"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
)

// Needs are the first lines at which a build may rely on a grant. Each is 0 if there is none.
type Needs struct {
	// Elevation is where an ordinary account calls sudo or doas, and Unseen where it runs a script that is not known.
	Elevation, Unseen int
}

// NeedsAfter plays every stage that is built on a line, whether or not this build has it as its target.
func (f *File) NeedsAfter(ctx context.Context, line int, o Options) (needs Needs, err error) {
	files, err := f.openContext()
	if err != nil {
		return needs, err
	}
	defer files.root.Close()
	var elevations, unseen []int
	err = o.Base.RunUntilLoaded(ctx, func() error {
		elevations, unseen = nil, nil
		for i := range f.stages {
			if !f.builds(i, line) {
				continue
			}
			b := &builder{File: f, base: o.Base, context: files, started: map[int]*stage{i: nil}}
			s := b.newStage(i)
			if err := s.playAll(ctx, f.ancestry(i)); err != nil {
				return err
			}
			elevations, unseen = append(elevations, s.Elevations...), append(unseen, s.unseen...)
		}
		return nil
	})
	return Needs{firstAfter(line, elevations), firstAfter(line, unseen)}, err
}

func firstAfter(line int, lines []int) int {
	if i := slices.IndexFunc(lines, func(other int) bool { return other > line }); i >= 0 {
		return lines[i]
	}
	return 0
}

// HeirLine returns the line of a stage that is built on the final one, and so would take on its user, or 0.
func (f *File) HeirLine() int {
	for i := f.final + 1; i < len(f.stages); i++ {
		if f.builds(i, firstLineOf(f.stages[f.final])) {
			return firstLineOf(f.stages[i])
		}
	}
	return 0
}

// builds reports whether a line lies in a stage, or in one that it is built on.
func (f *File) builds(stage, line int) bool {
	holder := f.stageAt(line)
	return holder >= 0 && slices.ContainsFunc(f.ancestry(stage), func(s instructions.Stage) bool {
		return firstLineOf(s) == firstLineOf(f.stages[holder])
	})
}

// stageAt returns the index of the stage in which a line lies, or -1 before the first.
func (f *File) stageAt(line int) int {
	next, _ := slices.BinarySearchFunc(f.stages, line+1, func(s instructions.Stage, line int) int {
		return firstLineOf(s) - line
	})
	return next - 1
}

func firstLineOf(s instructions.Stage) int { return s.Location[0].Start.Line }
