package launch

import (
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Position is where a setting is written. It is zero for a command and for a live container.
type Position struct {
	// Location is empty in an image's label, which is no file.
	edit.Location
	// Node is the value that makes the setting, and knows its bytes. It is nil for a line of an env
	// file, and where Location is only the nearest place to open, as for a default.
	Node *document.Node
	// Argument is the next word in a list of flags, if that holds the value of the flag at Node.
	Argument *document.Node
}

// Near returns the position of a setting that is not written at p, but comes with what is.
func (p Position) Near() Position { return Position{Location: p.Location} }

// InFile returns the position of a line, or for line 0 of the whole file.
func InFile(name string, line int) Position {
	return Position{Location: edit.Location{Path: name, Line: line}}
}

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
