package impact

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A Break is something that start-up could do before a repair, and cannot after it.
type Break struct {
	Cause string
	// Warning says that start-up may well survive.
	Warning bool
	// Unproven marks a stop for a step that cannot be followed and may need what is gone. A real start can clear it.
	Unproven bool
}

// A lossKind says how much a lost step matters, from the most.
type lossKind uint8

const (
	// stops is for a step that every start takes.
	stops lossKind = iota
	// survived is for a step whose failure the script expects.
	survived
	// onlyIf is for a step that needs a mount, a variable or an argument which the image does not have.
	onlyIf
)

// A lostStep is one thing that a script could no longer do, with the lines on which it tries.
type lostStep struct {
	script string
	lines  []int
	// what completes "the script ...", and advice is a safe form of the step, if there is one.
	what, advice string
	kind         lossKind
}

func (l lostStep) String() string {
	text := edit.Location{Path: l.script, Line: l.first()}.Place() + " " + l.what
	if len(l.lines) > 1 {
		text += " (also " + lineList(l.lines[1:]) + ")"
	}
	switch {
	case l.kind == survived:
		return text + "; the script carries on without it"
	case l.kind == onlyIf:
		return text + ". That matters only if the launch adds a mount, a variable or an argument"
	case l.advice != "":
		return text + ". A safe form: " + l.advice
	}
	return text
}

func (l lostStep) first() int {
	if len(l.lines) == 0 {
		return 0
	}
	return l.lines[0]
}

func lineList(lines []int) string {
	words := make([]string, len(lines))
	for i, line := range lines {
		words[i] = strconv.Itoa(line)
	}
	const most = 5
	if len(words) > most {
		return fmt.Sprintf("lines %s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	if len(words) == 1 {
		return "line " + words[0]
	}
	return "lines " + strings.Join(words, ", ")
}

// group says each loss of a script once, leading with those of every start. All that a script loses
// only under some launches becomes one warning.
func group(steps []lostStep) (breaks []Break) {
	slices.SortStableFunc(steps, func(a, b lostStep) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.script, b.script), cmp.Compare(a.first(), b.first()))
	})
	var merged []lostStep
	for _, l := range steps {
		i := slices.IndexFunc(merged, func(m lostStep) bool {
			return m.script == l.script && m.kind == l.kind && (m.what == l.what || l.kind == onlyIf || l.first() > 0 && m.first() == l.first())
		})
		if i < 0 {
			merged = append(merged, l)
		} else {
			merged[i].lines = slices.Compact(append(merged[i].lines, l.lines...))
		}
	}
	for _, l := range merged {
		breaks = append(breaks, Break{Cause: l.String(), Warning: l.kind != stops})
	}
	return breaks
}
