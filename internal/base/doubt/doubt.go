// Package doubt records what an evaluator could not judge, so that it never passes for a "no".
// Evaluators return their doubts beside their results, and a doubt on the way to root makes the answer "unknown".
package doubt

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Doubt is something that could not be read or judged.
type Doubt struct {
	At     edit.Location
	Reason string
}

func (d Doubt) String() string { return d.At.Place() + ": " + d.Reason }

// maxListed keeps a file that is doubtful on every line from filling the report.
const maxListed = 100

// A List holds distinct doubts, in the order in which they arose.
type List []Doubt

// Add records a doubt.
func (l *List) Add(at edit.Location, format string, args ...any) {
	if d := (Doubt{at, fmt.Sprintf(format, args...)}); len(*l) < maxListed && !slices.Contains(*l, d) {
		*l = append(*l, d)
	}
}

// Unread deals with the error of reading a file. A missing file is no doubt, an exceeded limit is
// returned, and anything else is recorded.
func (l *List) Unread(path string, err error) error {
	if _, exceeded := errors.AsType[*limit.Error](err); exceeded {
		return err
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.Add(edit.Location{Path: path}, "the file cannot be judged: %v", err)
	}
	return nil
}
