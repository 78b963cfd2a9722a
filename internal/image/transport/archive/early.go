package archive

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/userfile"
)

// EarlyCopies are blobs that were written beside a layout while they were scanned, which spares reading and hashing
// them again. [WriteLayout] takes those that the result still has. The rest, such as a layer with a secret, go
// with Close.
type EarlyCopies struct {
	layout string
	stage  *userfile.Stage
}

// NewEarlyCopies makes room for the blobs of the layout at path, which need not exist yet.
func NewEarlyCopies(path string) (*EarlyCopies, error) {
	path = Resolve(path)
	stage, err := newLayoutStage(path, 0o700)
	if err != nil {
		return nil, err
	}
	return &EarlyCopies{path, stage}, nil
}

// Add keeps what read writes. It takes the lack of an error as proof that those bytes have the digest.
func (e *EarlyCopies) Add(digest v1.Hash, read func(io.Writer) error) error {
	if exists(filepath.Join(e.layout, blobPath(digest))) {
		return read(io.Discard)
	}
	partial := filepath.Join(e.stage.Path, rand.Text())
	if err := create(partial, 0o666, read); err != nil {
		return err
	}
	return os.Rename(partial, e.fileOf(digest))
}

func (e *EarlyCopies) fileOf(digest v1.Hash) string {
	return filepath.Join(e.stage.Path, digest.Algorithm+"-"+digest.Hex)
}

// move gives a copy the name file, and reports whether there was one.
func (e *EarlyCopies) move(digest v1.Hash, file string) bool {
	return e != nil && os.Rename(e.fileOf(digest), file) == nil
}

// Close removes the copies that were not taken.
func (e *EarlyCopies) Close() { e.stage.Close() }
