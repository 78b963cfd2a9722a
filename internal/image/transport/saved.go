package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport/archive"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
)

// A Memory keeps small JSON documents between runs. It may forget or refuse any.
type Memory interface {
	Recall(name string) []byte
	Remember(name string, document []byte)
}

// An engine hands out an image only whole, which takes longer than checking it. So the manifests and
// the configs are remembered, and the image is saved again only when a layer has to be scanned. Single
// files come from an [unpackedImage].
//
// An ID is the digest of the config or, in the containerd store, of the manifest or the index. The
// store may hold any part of an index, so that part is remembered for one revision only.

const manifestOf, configOf, childrenOf = "manifest of ", "config of ", "children of "

// load fills in the artifact that the engine holds under id.
func (op opener) load(ctx context.Context, client *engine.Client, image engine.Image) (err error) {
	saved := &savedImage{revision: image.Revision, memory: op.Memory, unpacked: &unpackedImage{client: client, id: image.ID}}
	op.closers = append(op.closers, saved, saved.unpacked)
	saved.artifact = sync.OnceValues(func() (oci.Artifact, error) { return saved.save(ctx, client, image.ID, op) })
	if op.Memory != nil {
		op.Artifact = saved.recall(image.ID)
	}
	if op.Memory != nil && op.Artifact == nil {
		op.Artifact = saved.recallOutline(ctx, client, image)
	}
	if op.Artifact != nil {
		saved.byFile.Store(onlyImageOf(op.Artifact, op.Limits) != nil) // A container is of one platform only.
		return nil
	}
	op.Artifact, err = saved.artifact()
	if err == nil && op.Memory != nil {
		saved.rememberAll(ctx, client, image, op.Artifact, op.Limits)
	}
	return err
}

// onlyImageOf returns an image itself, or the one that an index holds, or else nil.
func onlyImageOf(a oci.Artifact, limits limit.Set) v1.Image {
	contents, err := oci.Walk(a, nil, limits)
	if err != nil || len(contents.Images) != 1 {
		return nil
	}
	return contents.Images[0].Image
}

// rememberAll keeps the documents of what the engine holds, or else their outline.
func (s *savedImage) rememberAll(ctx context.Context, client *engine.Client, held engine.Image, a oci.Artifact, limits limit.Set) {
	budget := limits.Of(limit.Manifests)
	s.remember(held.ID, a, &budget)
	image, ok := a.(v1.Image)
	if !ok || s.memory.Recall(configOf+held.ID) != nil {
		return
	}
	manifest, errManifest := image.RawManifest()
	config, errConfig := image.RawConfigFile()
	texts, err := client.Texts(ctx, held.ID)
	if errors.Join(errManifest, errConfig, err) == nil {
		document, _ := json.Marshal(newOutline(manifest, config, texts)) // Plain data cannot fail.
		s.memory.Remember(outlineOf+held.Likeness, document)
	}
}

func (s *savedImage) recallOutline(ctx context.Context, client *engine.Client, held engine.Image) oci.Artifact {
	var o outline
	if json.Unmarshal(s.memory.Recall(outlineOf+held.Likeness), &o) != nil {
		return nil
	}
	texts, err := client.Texts(ctx, held.ID)
	if err != nil {
		return nil
	}
	return s.recallImage(o.fill(texts, held.ID))
}

// remember keeps the documents of a, if id is the digest of one of them and so vouches for the rest.
func (s *savedImage) remember(id string, a oci.Artifact, budget *int64) {
	manifest, err := a.RawManifest()
	*budget--
	if err != nil || *budget < 0 {
		return
	}
	vouched := oci.Digest(manifest).String() == id
	switch a := a.(type) {
	case v1.Image:
		config, err := a.RawConfigFile()
		if err == nil && (vouched || oci.Digest(config).String() == id) {
			s.memory.Remember(configOf+id, config)
		}
		// The manifest has the digest of a config that was refused for its secret.
		if s.memory.Recall(configOf+id) != nil {
			s.memory.Remember(manifestOf+id, manifest)
		}
	case v1.ImageIndex:
		children, err := heldChildren(a)
		if err != nil || !vouched {
			return
		}
		digests := []string{}
		for digest, child := range children {
			digests = append(digests, digest.String())
			s.remember(digest.String(), child, budget)
		}
		list, _ := json.Marshal(digests)
		s.memory.Remember(manifestOf+id, manifest)
		s.memory.Remember(childrenOf+id+" "+s.revision, list)
	}
}

func heldChildren(index v1.ImageIndex) (map[v1.Hash]oci.Artifact, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	children := map[v1.Hash]oci.Artifact{}
	for _, desc := range manifest.Manifests {
		child, err := oci.Child(index, desc)
		if errors.Is(err, oci.ErrAbsent) {
			continue
		}
		if err != nil {
			return nil, err
		}
		children[desc.Digest] = child
	}
	return children, nil
}

// recall returns nil unless all of the image or index is remembered.
func (s *savedImage) recall(id string) oci.Artifact {
	manifest := s.memory.Recall(manifestOf + id)
	var digests []v1.Hash
	if json.Unmarshal(s.memory.Recall(childrenOf+id+" "+s.revision), &digests) != nil {
		return s.recallImage(manifest, s.memory.Recall(configOf+id))
	}
	children := map[v1.Hash]oci.Artifact{}
	for _, digest := range digests {
		children[digest] = s.recall(digest.String())
		if children[digest] == nil {
			return nil
		}
	}
	index, err := oci.NewIndex(manifest, children)
	if err != nil {
		return nil
	}
	return index
}

func (s *savedImage) recallImage(rawManifest, config []byte) oci.Artifact {
	var manifest v1.Manifest
	diffIDs, err := blob.DiffIDs(config)
	if err != nil || json.Unmarshal(rawManifest, &manifest) != nil || len(diffIDs) != len(manifest.Layers) {
		return nil
	}
	layers := make([]v1.Layer, len(diffIDs))
	for i, desc := range manifest.Layers {
		layer := oci.NewLayer(desc, diffIDs[i], func() (io.ReadCloser, error) { return s.openLayer(desc.Digest) })
		layers[i] = oci.UnpackedLayer{Layer: layer, Open: s.openFile}
	}
	image, err := oci.NewImage(rawManifest, config, layers)
	if err != nil {
		return nil
	}
	return image
}

// A savedImage is the engine's archive of one image, which is fetched at most once.
type savedImage struct {
	artifact func() (oci.Artifact, error)
	archive  *archive.Archive
	memory   Memory
	revision string
	unpacked *unpackedImage
	// byFile says that single files are taken from unpacked. That ends once the archive is there.
	byFile atomic.Bool
}

func (s *savedImage) save(ctx context.Context, client *engine.Client, id string, op opener) (oci.Artifact, error) {
	s.byFile.Store(false)
	defer client.Close() // a late save opens a connection that nobody else would close
	stream, err := client.Save(ctx, id)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	s.archive, err = archive.OpenStream(ctx, stream, op.Limits)
	if err != nil {
		return nil, fmt.Errorf("saving the image from the engine: %w", err)
	}
	image, err := s.archive.Image("", op.foreign)
	return image.Artifact, err
}

func (s *savedImage) openFile(ctx context.Context, path string, size int64) (io.ReadCloser, error) {
	if !s.byFile.Load() {
		return nil, errNotUnpacked
	}
	return s.unpacked.open(ctx, path, size)
}

func (s *savedImage) openLayer(digest v1.Hash) (io.ReadCloser, error) {
	artifact, err := s.artifact()
	if err != nil {
		return nil, err
	}
	layer := findLayer(artifact, digest)
	if layer == nil {
		return nil, fmt.Errorf("the engine no longer holds layer %s", digest)
	}
	return layer.Compressed()
}

// findLayer returns nil if no image in a has the layer.
func findLayer(a oci.Artifact, digest v1.Hash) v1.Layer {
	switch a := a.(type) {
	case v1.Image:
		if layer, err := a.LayerByDigest(digest); err == nil {
			return layer
		}
	case v1.ImageIndex:
		children, _ := heldChildren(a)
		for _, child := range children {
			if layer := findLayer(child, digest); layer != nil {
				return layer
			}
		}
	}
	return nil
}

func (s *savedImage) Close() error {
	if s.archive == nil {
		return nil
	}
	return s.archive.Close()
}
