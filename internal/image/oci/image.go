package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

type image struct {
	document
	manifest *v1.Manifest
	config   []byte
	layers   []v1.Layer
}

// NewImage returns the image with exactly these bytes. The layers stand in the manifest's order,
// and are handed out as they are: a wrapper would hide from a push that they can be mounted.
func NewImage(rawManifest, rawConfig []byte, layers []v1.Layer) (v1.Image, error) {
	o, err := parseOutline(rawManifest)
	if err != nil {
		return nil, err
	}
	if !o.MediaType.IsImage() {
		return nil, errors.New("the manifest is an index, not an image")
	}
	if len(o.Layers) != len(layers) {
		return nil, fmt.Errorf("the manifest lists %d layers, not %d", len(o.Layers), len(layers))
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(rawManifest))
	if err != nil {
		return nil, fmt.Errorf("the manifest is not valid: %w", err)
	}
	return &image{document{rawManifest, o.MediaType}, manifest, rawConfig, slices.Clone(layers)}, nil
}

func (i *image) Manifest() (*v1.Manifest, error)     { return i.manifest.DeepCopy(), nil }
func (i *image) ConfigName() (v1.Hash, error)        { return i.manifest.Config.Digest, nil }
func (i *image) RawConfigFile() ([]byte, error)      { return i.config, nil }
func (i *image) ConfigFile() (*v1.ConfigFile, error) { return partial.ConfigFile(i) }
func (i *image) Layers() ([]v1.Layer, error)         { return slices.Clone(i.layers), nil }

func (i *image) LayerByDigest(digest v1.Hash) (v1.Layer, error) {
	if digest == i.manifest.Config.Digest {
		return partial.ConfigLayer(i)
	}
	for n, desc := range i.manifest.Layers {
		if desc.Digest == digest {
			return i.layers[n], nil
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}

func (i *image) LayerByDiffID(diffID v1.Hash) (v1.Layer, error) {
	config, err := i.ConfigFile()
	if err != nil {
		return nil, err
	}
	if n := slices.Index(config.RootFS.DiffIDs, diffID); n >= 0 && n < len(i.layers) {
		return i.layers[n], nil
	}
	return nil, fmt.Errorf("the image has no layer with the diffID %s", diffID)
}

type layer struct {
	desc   v1.Descriptor
	diffID v1.Hash
	open   func() (io.ReadCloser, error)
}

// NewLayer returns a layer whose Compressed method opens the blob as it is stored, even a plain one.
func NewLayer(desc v1.Descriptor, diffID v1.Hash, open func() (io.ReadCloser, error)) v1.Layer {
	return &layer{desc, diffID, open}
}

func (l *layer) Descriptor() (*v1.Descriptor, error) { return l.desc.DeepCopy(), nil }
func (l *layer) Digest() (v1.Hash, error)            { return l.desc.Digest, nil }
func (l *layer) DiffID() (v1.Hash, error)            { return l.diffID, nil }
func (l *layer) Size() (int64, error)                { return l.desc.Size, nil }
func (l *layer) MediaType() (types.MediaType, error) { return l.desc.MediaType, nil }
func (l *layer) Compressed() (io.ReadCloser, error)  { return l.open() }

func (l *layer) Uncompressed() (io.ReadCloser, error) {
	sniffing, err := partial.CompressedToLayer(l)
	if err != nil {
		return nil, err
	}
	return sniffing.Uncompressed()
}

// A LocalLayer lies in a file, where nothing holds its bytes to their digest as a registry does.
type LocalLayer struct {
	v1.Layer
	// Stamp stays the same only while the file does. It is empty if that cannot be told.
	Stamp string
}

// An UnpackedLayer is one of an image whose visible files can be had one by one, far sooner than the layer.
type UnpackedLayer struct {
	v1.Layer
	// Open returns a regular file of the image that has the given size. After an error, the layer has to be read.
	Open func(ctx context.Context, path string, size int64) (io.ReadCloser, error)
}
