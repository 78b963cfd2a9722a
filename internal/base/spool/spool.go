// Package spool keeps a stream that is needed twice in a private file that has no name, so that
// no way of ending the process leaves its content behind.
package spool

import (
	"io"
	"os"
	"sync/atomic"

	"github.com/imgharden/imgharden/internal/base/fault"
)

// A File is written from start to end by one goroutine, and read by any number.
type File struct {
	file *os.File
	size atomic.Int64
}

// New returns an empty File in the system's temporary directory.
func New() (*File, error) {
	file, err := create()
	if err != nil {
		return nil, withHint(err)
	}
	return &File{file: file}, nil
}

// Write appends p.
func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.WriteAt(p, f.size.Load())
	f.size.Add(int64(n))
	return n, withHint(err)
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (int, error) { return f.file.ReadAt(p, offset) }

// Size returns how many bytes were written.
func (f *File) Size() int64 { return f.size.Load() }

// Open returns an independent reader of what was written so far. It works until the File is closed.
func (f *File) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(f, 0, f.Size())), nil
}

// Close frees the file's space.
func (f *File) Close() error { return f.file.Close() }

func withHint(err error) error {
	return fault.WithHint(err, "make room in %s, or point TMPDIR (TMP on Windows) at a writable directory with enough", os.TempDir())
}
