//go:build !linux

package directory

import (
	"context"
	"errors"
	"io"

	"github.com/imgharden/imgharden/internal/base/fault"
)

var errNotLinux = fault.WithHint(errors.New("only Linux shows a file system's owners, modes and attributes"),
	"run imgharden inside the sandbox, or check its image")

// Read lists a directory.
func Read(context.Context, string, Options) (*Directory, error) { return nil, errNotLinux }

// Open implements [layer.Directory].
func (*Directory) Open(int) (io.ReadCloser, error) { return nil, errNotLinux }

// Apply makes the changes of a layer in place.
func (*Directory) Apply(io.Reader) error { return errNotLinux }
