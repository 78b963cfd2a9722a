// Package archive reads and writes images in files: OCI layouts and what docker save writes, each
// as a directory or as a tar.
package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

const (
	indexFile  = "index.json"
	markerFile = "oci-layout"
	legacyFile = "manifest.json"
)

// files is a directory or a tar. No name leads out of it, and one that it lacks is [fs.ErrNotExist].
type files interface {
	open(name string) (r io.ReadCloser, size int64, err error)
	// stamp is as in [oci.LocalLayer].
	stamp(name string) string
	io.Closer
}

// An Archive holds any number of images. Its layers can be read in parallel until it is closed.
type Archive struct {
	files
	limits limit.Set
}

// OpenDir opens a layout, or a saved image that was unpacked.
func OpenDir(path string, limits limit.Set) (*Archive, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Archive{dir{root}, limits}, nil
}

type dir struct{ *os.Root }

func (f dir) open(name string) (io.ReadCloser, int64, error) {
	name = filepath.FromSlash(name)
	info, err := f.Stat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, 0, err
	}
	if err != nil {
		return nil, 0, fault.WithHint(err, "a link that leaves the layout is not followed: copy the layout with cp -rL")
	}
	if !info.Mode().IsRegular() { // Opening a pipe would block.
		return nil, 0, blob.Damaged(fmt.Errorf("%q is not a regular file", name))
	}
	file, err := f.Open(name)
	return file, info.Size(), err
}

func (f dir) stamp(name string) string {
	r, _, err := f.open(name)
	if err != nil {
		return ""
	}
	defer r.Close()
	return stampOf(r.(*os.File))
}

func (a *Archive) stampBlob(desc v1.Descriptor) string { return a.stamp(blobPath(desc.Digest)) }

func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

func (a *Archive) openBlob(desc v1.Descriptor) (io.ReadCloser, error) {
	r, size, err := a.open(blobPath(desc.Digest))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, blob.Damaged(fmt.Errorf("blob %s is %w", desc.Digest, blob.ErrMissing))
	case err != nil:
		return nil, err
	case size != desc.Size:
		r.Close()
		return nil, blob.WrongSize(desc, size)
	}
	return r, nil
}

func (a *Archive) read(name string, bound limit.Name) ([]byte, error) {
	r, _, err := a.open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return blob.ReadAll(r, bound, a.limits)
}
