// Package directory presents a file system as an image of one layer, and applies a layer to it in place.
//
// No link is ever followed, so nothing outside the directory is read or written, whoever changes it meanwhile.
package directory

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
)

// A Mount is a file system at or below the directory.
type Mount struct {
	// Target starts at the directory, and Source at the top of the mounted file system.
	Target, Source string
	Type           string
	ReadOnly       bool
	NoSetuid       bool
	// Partial is set if not all of it was listed.
	Partial bool
}

// Options say how much of a directory is read.
type Options struct {
	// OwnFilesOnly stays out of the mounts that hold no part of the system, such as a workspace.
	// Otherwise their upper levels are listed, and not scanned.
	OwnFilesOnly bool
	Limits       limit.Set
}

// A Directory is the listing of a file system at one time. It is a [layer.Directory].
type Directory struct {
	v1.Layer
	// Mounts lists the outermost first.
	Mounts []Mount

	path    string
	live    bool
	entries []layer.Entry
	files   []file

	mu     sync.Mutex
	unread map[string]bool
}

// A file is what is known of an entry besides its header.
type file struct {
	identity
	foreign, sparse bool
}

type identity struct{ device, inode uint64 }

// Entries implements [layer.Directory].
func (d *Directory) Entries() []layer.Entry { return d.entries }

// IsLive implements [layer.Directory].
func (d *Directory) IsLive() bool { return d.live }

// Skips implements [layer.Directory].
func (d *Directory) Skips(entry int) (string, bool) {
	f := d.files[entry]
	if f.sparse && !f.foreign {
		return "it is mostly holes, and was not scanned", true
	}
	return "", f.foreign
}

// Unread implements [layer.Directory].
func (d *Directory) Unread() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.unread))
}

// noteUnread passes over what is gone since it was listed.
func (d *Directory) noteUnread(name string, err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.unread[name] = true
	}
}

// Image returns the directory as an image with the given config.
func (d *Directory) Image(config v1.Config) (v1.Image, error) {
	digest := oci.Digest([]byte(rand.Text()))
	descriptor := v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: digest}
	d.Layer = oci.NewLayer(descriptor, digest, func() (io.ReadCloser, error) {
		return nil, errors.New("a directory is no archive")
	})
	rawConfig, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Created: v1.Time{Time: time.Now()}, Config: config,
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{digest}},
	})
	if err != nil {
		return nil, err
	}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: []v1.Descriptor{descriptor},
		Config: v1.Descriptor{MediaType: types.OCIConfigJSON, Digest: oci.Digest(rawConfig), Size: int64(len(rawConfig))},
	})
	if err != nil {
		return nil, err
	}
	return oci.NewImage(manifest, rawConfig, []v1.Layer{d})
}
