package launch

import "github.com/imgharden/imgharden/lint/edit"

// A Position is where a setting is written. It is zero for a command and for a live container.
// In an image's label, which is no file, only Span is set.
type Position struct {
	edit.Location
}

// InFile returns the position of a whole file.
func InFile(name string) Position { return Position{Location: edit.Location{Path: name}} }

// A Setting is a value and the position that set it.
type Setting[T any] struct {
	Value T
	At    Position
}

// Set returns a setting.
func Set[T any](value T, at Position) Setting[T] { return Setting[T]{value, at} }

// An Error is a fault in one of the user's files.
type Error struct {
	At  Position
	Err error
}

func (e *Error) Error() string { return e.At.Place() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// ErrorAt adds a position to err, if the position is in a file.
func ErrorAt(at Position, err error) error {
	if at.Path == "" {
		return err
	}
	return &Error{at, err}
}
