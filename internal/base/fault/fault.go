// Package fault attaches the user's next step to an error. The command prints it as a hint on the
// line after the error.
package fault

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }
func (h hinted) Hint() string  { return h.hint }

// WithHint returns err with the step that would fix it, or nil if err is nil.
func WithHint(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Hint returns the hint that lies closest to the cause of err, since that one is the most specific.
func Hint(err error) string {
	var hint string
	for ; err != nil; err = errors.Unwrap(err) {
		if h, ok := err.(interface{ Hint() string }); ok {
			hint = h.Hint()
		}
	}
	return hint
}
