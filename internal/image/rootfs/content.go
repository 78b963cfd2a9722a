package rootfs

import (
	"errors"
	"io/fs"

	"github.com/imgharden/imgharden/internal/image/layer"
)

var errNotRegular = errors.New("not a regular file")

// ReadFile returns the content of the file that name leads to. The caller must not change it.
//
// The tree does no I/O. If the file is not in memory, the error is [layer.ErrPending]: carry on
// as if it could not be judged, and the whole analysis runs again once the batch is read. A file
// past the size limit gives a [*limit.Error], and a missing one [fs.ErrNotExist].
func (t *Tree) ReadFile(name string) ([]byte, error) {
	return withData(t, name, (*layer.Layer).Content, func(data []byte) []byte { return data })
}

// Derive returns what derive makes of a file. The result is cached under key and no password is,
// so it serves for files that hold hashes. Errors are those of [Tree.ReadFile].
func (t *Tree) Derive(name, key string, derive func(content []byte) []byte) ([]byte, error) {
	return withData(t, name, func(l *layer.Layer, entry int) ([]byte, error) { return l.Derive(entry, key, derive) }, derive)
}

// Condense is like [Tree.Derive] for a package database, of which only the result is kept in memory.
func (t *Tree) Condense(name, key string, condense func(content []byte) []byte) ([]byte, error) {
	fromLayer := func(l *layer.Layer, entry int) ([]byte, error) { return l.Condense(entry, key, condense) }
	return withData(t, name, fromLayer, condense)
}

// Sums returns the checksums of a file of any size. Errors are those of [Tree.ReadFile].
func (t *Tree) Sums(name string) (layer.Sums, error) {
	return withData(t, name, (*layer.Layer).Sums, layer.SumsOf)
}

// Head returns the first bytes of a file of any size, enough to tell a script from a binary.
// Errors are those of [Tree.ReadFile].
func (t *Tree) Head(name string) ([]byte, error) {
	return withData(t, name, (*layer.Layer).Head, func(data []byte) []byte { return []byte(layer.HeadOf(data)) })
}

func withData[T any](t *Tree, name string, fromLayer func(*layer.Layer, int) (T, error), fromMount func([]byte) T) (result T, err error) {
	switch f := t.Stat(name); {
	case f == nil:
		err = fs.ErrNotExist
	case !f.Mode.IsRegular():
		err = errNotRegular
	case f.Data.Layer < 0:
		result = fromMount(f.marks.content)
	default:
		result, err = fromLayer(t.layers[f.Data.Layer], f.Data.Index)
	}
	if err != nil {
		err = &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return result, err
}
