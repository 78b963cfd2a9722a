package blob

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
)

// A Blob is a manifest, a config or a layer on its way to a destination.
type Blob struct {
	v1.Descriptor
	// Repository is where a registry holds the blob already, if that is known.
	Repository *name.Repository
	open       func() (io.ReadCloser, error)
}

// FromBytes returns the blob with this descriptor and content.
func FromBytes(desc v1.Descriptor, data []byte) Blob {
	return Blob{Descriptor: desc, open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
}

func fromLayer(desc v1.Descriptor, layer v1.Layer) Blob {
	remote, _ := layer.(remoteLayer)
	return Blob{desc, remote.repository, layer.Compressed}
}

// Open returns the blob's bytes, and fails before the last of them unless they match its digest.
// A check may have come from the cache, so nothing is copied in any other way.
func (b Blob) Open(ctx context.Context) (io.ReadCloser, error) {
	return openVerified(ctx, b.Descriptor, b.open)
}

// CopyTo writes the verified blob to w.
func (b Blob) CopyTo(ctx context.Context, w io.Writer) error {
	r, err := b.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	// The wrapper hides a file's ReadFrom, which would swap the buffer for a small one.
	_, err = io.CopyBuffer(struct{ io.Writer }{w}, r, make([]byte, min(b.Size+1, 1<<20)))
	return err
}

// IsIn says whether r holds exactly this blob.
func (b Blob) IsIn(ctx context.Context, r io.Reader) bool {
	b.open = func() (io.ReadCloser, error) { return io.NopCloser(r), nil }
	return b.CopyTo(ctx, io.Discard) == nil
}

// A Bundle is everything in and below an artifact, each part once.
type Bundle struct {
	// Blobs are the configs and layers.
	Blobs []Blob
	// Manifests has each child before its index, and so ends with the artifact itself.
	Manifests []Blob
	seen      map[v1.Hash]bool
}

// Root describes the artifact.
func (b Bundle) Root() v1.Descriptor { return b.Manifests[len(b.Manifests)-1].Descriptor }

// Gather lists the parts of a, without opening a layer. Children that are absent stay so.
func Gather(a oci.Artifact) (Bundle, error) {
	digest, err := a.Digest()
	if err != nil {
		return Bundle{}, err
	}
	b := Bundle{seen: map[v1.Hash]bool{}}
	err = b.add(a, digest)
	return b, err
}

func (b *Bundle) add(a oci.Artifact, digest v1.Hash) error {
	raw, err := a.RawManifest()
	if err != nil {
		return err
	}
	mediaType, err := a.MediaType()
	if err != nil {
		return err
	}
	switch a := a.(type) {
	case v1.ImageIndex:
		err = b.addChildren(a)
	case v1.Image:
		err = b.addBlobs(a)
	}
	b.Manifests = append(b.Manifests, FromBytes(v1.Descriptor{MediaType: mediaType, Digest: digest, Size: int64(len(raw))}, raw))
	return err
}

func (b *Bundle) addChildren(index v1.ImageIndex) error {
	manifest, err := index.IndexManifest()
	if err != nil {
		return err
	}
	for _, desc := range manifest.Manifests {
		if !b.isNew(desc.Digest) {
			continue
		}
		child, err := oci.Child(index, desc)
		if err == nil {
			err = b.add(child, desc.Digest)
		}
		if err != nil && !errors.Is(err, oci.ErrAbsent) {
			return err
		}
	}
	return nil
}

func (b *Bundle) addBlobs(image v1.Image) error {
	p, err := takeApart(image)
	if err != nil {
		return err
	}
	for i, desc := range p.manifest.Layers {
		if b.isNew(desc.Digest) {
			b.Blobs = append(b.Blobs, fromLayer(desc, p.layers[i]))
		}
	}
	if b.isNew(p.manifest.Config.Digest) {
		b.Blobs = append(b.Blobs, FromBytes(p.manifest.Config, p.config))
	}
	return nil
}

func (b *Bundle) isNew(digest v1.Hash) bool {
	seen := b.seen[digest]
	b.seen[digest] = true
	return !seen
}

type parts struct {
	manifest *v1.Manifest
	config   []byte
	layers   []v1.Layer
}

func takeApart(image v1.Image) (p parts, err error) {
	p.manifest, err = image.Manifest()
	if err != nil {
		return p, err
	}
	p.config, err = image.RawConfigFile()
	if err != nil {
		return p, err
	}
	p.layers, err = image.Layers()
	if err != nil {
		return p, err
	}
	if len(p.layers) != len(p.manifest.Layers) {
		return p, fmt.Errorf("the manifest lists %d layers, and the image has %d", len(p.manifest.Layers), len(p.layers))
	}
	return p, nil
}
