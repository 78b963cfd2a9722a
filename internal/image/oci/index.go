package oci

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

type index struct {
	document
	manifest *v1.IndexManifest
	children map[v1.Hash]func() (Artifact, error)
}

// NewIndex returns the index with exactly these bytes. A child that is not given is [ErrAbsent].
func NewIndex(raw []byte, children map[v1.Hash]Artifact) (v1.ImageIndex, error) {
	children = maps.Clone(children)
	return NewLazyIndex(raw, func(desc v1.Descriptor) (Artifact, error) {
		if child, ok := children[desc.Digest]; ok {
			return child, nil
		}
		return nil, ErrAbsent
	})
}

// NewLazyIndex returns an index that loads each child once, when it is first asked for.
func NewLazyIndex(raw []byte, load func(v1.Descriptor) (Artifact, error)) (v1.ImageIndex, error) {
	o, err := parseOutline(raw)
	if err != nil {
		return nil, err
	}
	if !o.MediaType.IsIndex() {
		return nil, errors.New("the manifest is an image, not an index")
	}
	manifest, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("the index is not valid: %w", err)
	}
	children := map[v1.Hash]func() (Artifact, error){}
	for _, desc := range manifest.Manifests {
		children[desc.Digest] = sync.OnceValues(func() (Artifact, error) { return load(desc) })
	}
	return &index{document{raw, o.MediaType}, manifest, children}, nil
}

func (i *index) IndexManifest() (*v1.IndexManifest, error) { return i.manifest.DeepCopy(), nil }
func (i *index) Image(digest v1.Hash) (v1.Image, error)    { return childAs[v1.Image](i, digest) }

func (i *index) ImageIndex(digest v1.Hash) (v1.ImageIndex, error) {
	return childAs[v1.ImageIndex](i, digest)
}

func childAs[T Artifact](i *index, digest v1.Hash) (none T, _ error) {
	load, ok := i.children[digest]
	if !ok {
		return none, fmt.Errorf("the index does not list %s", digest)
	}
	child, err := load()
	if err != nil {
		return none, err
	}
	if typed, ok := child.(T); ok {
		return typed, nil
	}
	return none, errors.New("the manifest is not of the media type that its index states")
}

// Child returns the image or index that one of an index's descriptors names. An entry that is
// no manifest at all, which the specification tells readers to pass over, is [ErrAbsent].
func Child(parent v1.ImageIndex, desc v1.Descriptor) (Artifact, error) {
	switch kind := desc.MediaType; {
	case kind.IsIndex():
		return parent.ImageIndex(desc.Digest)
	case kind.IsImage(), kind.IsSchema1(), kind == "", desc.Platform != nil:
		return parent.Image(desc.Digest)
	default:
		return nil, ErrAbsent
	}
}
