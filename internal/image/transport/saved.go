package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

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

// An engine hands out an image only whole, which takes longer than checking it. So the manifest and
// the config are remembered, and the image is saved again only when a layer has to be read.

const manifestOf, configOf = "manifest of ", "config of "

// load fills in the artifact that the engine holds under id.
func (op opener) load(ctx context.Context, client *engine.Client, id string) (err error) {
	saved := &savedImage{}
	op.closers = append(op.closers, saved)
	saved.artifact = sync.OnceValues(func() (oci.Artifact, error) { return saved.save(ctx, client, id, op) })
	op.Artifact = op.recall(id, saved)
	if op.Artifact != nil {
		return nil
	}
	op.Artifact, err = saved.artifact()
	if err != nil {
		return err
	}
	image, isImage := op.Artifact.(v1.Image)
	if !isImage || op.Memory == nil {
		return nil
	}
	manifest, manifestErr := image.RawManifest()
	config, configErr := image.RawConfigFile()
	// Only an ID that is the config's digest vouches for the rest.
	if manifestErr == nil && configErr == nil && oci.Digest(config).String() == id {
		op.Memory.Remember(manifestOf+id, manifest)
		op.Memory.Remember(configOf+id, config)
	}
	return nil
}

// recall returns nil unless the image is remembered.
func (op opener) recall(id string, saved *savedImage) oci.Artifact {
	if op.Memory == nil {
		return nil
	}
	rawManifest, config := op.Memory.Recall(manifestOf+id), op.Memory.Recall(configOf+id)
	var manifest v1.Manifest
	diffIDs, err := blob.DiffIDs(config)
	if err != nil || json.Unmarshal(rawManifest, &manifest) != nil || len(diffIDs) != len(manifest.Layers) {
		return nil
	}
	layers := make([]v1.Layer, len(diffIDs))
	for i, desc := range manifest.Layers {
		layers[i] = oci.NewLayer(desc, diffIDs[i], func() (io.ReadCloser, error) { return saved.openLayer(desc.Digest) })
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
}

func (s *savedImage) save(ctx context.Context, client *engine.Client, id string, op opener) (oci.Artifact, error) {
	defer client.Close() // a late save opens a connection that nobody else would close
	stream, err := client.Save(ctx, id)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	s.archive, err = archive.OpenStream(stream, op.Limits)
	if err != nil {
		return nil, fmt.Errorf("saving the image from the engine: %w", err)
	}
	image, err := s.archive.Image("", op.foreign)
	return image.Artifact, err
}

func (s *savedImage) openLayer(digest v1.Hash) (io.ReadCloser, error) {
	artifact, err := s.artifact()
	if err != nil {
		return nil, err
	}
	image, isImage := artifact.(v1.Image)
	if !isImage {
		return nil, fmt.Errorf("the engine no longer holds layer %s", digest)
	}
	layer, err := image.LayerByDigest(digest)
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

func (s *savedImage) Close() error {
	if s.archive == nil {
		return nil
	}
	return s.archive.Close()
}
