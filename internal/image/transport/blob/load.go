package blob

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
)

// An Opener opens the blob that a descriptor names, and does not verify it.
type Opener func(v1.Descriptor) (io.ReadCloser, error)

// A Loader reads images from one store. What the store does not hold is [ErrMissing].
type Loader struct {
	Manifest, Blob Opener
	// Foreign follows a layer's URLs. It is nil unless the user asked for that.
	Foreign Opener
	// Repository is where the store lies in a registry. It is nil for a store on this machine.
	Repository *name.Repository
	// Stamp is as in [oci.LocalLayer]. Only a store on this machine has it.
	Stamp  func(v1.Descriptor) string
	Limits limit.Set
}

// A remoteLayer remembers its repository, from which a push can mount it.
type remoteLayer struct {
	v1.Layer
	repository *name.Repository
}

// Load returns the image or index that desc names. Children are loaded when they are asked for.
func (l Loader) Load(desc v1.Descriptor) (oci.Artifact, error) {
	raw, err := l.read(desc, limit.ManifestSize, l.Manifest)
	if err != nil {
		return nil, err
	}
	return l.Parse(raw)
}

// Parse is [Loader.Load] for a manifest that is at hand.
func (l Loader) Parse(raw []byte) (oci.Artifact, error) {
	mediaType, err := oci.Identify(raw, l.Limits)
	if err != nil {
		return nil, err
	}
	if mediaType.IsIndex() {
		return oci.NewLazyIndex(raw, l.child)
	}
	return l.image(raw)
}

func (l Loader) child(desc v1.Descriptor) (oci.Artifact, error) {
	raw, err := l.read(desc, limit.ManifestSize, l.Manifest)
	if errors.Is(err, ErrMissing) && l.Repository == nil {
		return nil, oci.ErrAbsent
	}
	if err != nil {
		return nil, err
	}
	child, err := l.Parse(raw)
	if errors.Is(err, ErrMissing) && l.Repository == nil && l.wasNotPulled(raw) {
		return nil, oci.ErrAbsent
	}
	return child, err
}

// wasNotPulled tells a platform that containerd exports without its content from one that is damaged.
// Such a platform lacks its config, or every layer.
func (l Loader) wasNotPulled(raw []byte) bool {
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return false
	}
	held := func(desc v1.Descriptor) bool { return !errors.Is(l.probe(desc), ErrMissing) }
	return !held(manifest.Config) || !slices.ContainsFunc(manifest.Layers, held)
}

func (l Loader) image(raw []byte) (v1.Image, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, Damaged(fmt.Errorf("the manifest is not valid: %w", err))
	}
	rawConfig, err := l.read(manifest.Config, limit.ConfigSize, l.Blob)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	// An artifact's config may be anything, and an image's is judged when its layers are read.
	diffIDs, _ := DiffIDs(rawConfig)
	layers := make([]v1.Layer, len(manifest.Layers))
	for i, desc := range manifest.Layers {
		var diffID v1.Hash
		if i < len(diffIDs) {
			diffID = diffIDs[i]
		}
		if desc.Digest.Hex == "" || desc.Size < 0 {
			return nil, Damaged(errors.New("a layer of the manifest lacks its digest or size"))
		}
		layers[i] = oci.NewLayer(desc, diffID, func() (io.ReadCloser, error) { return l.openLayer(desc) })
		if l.Repository != nil {
			layers[i] = remoteLayer{layers[i], l.Repository}
			continue
		}
		if err := l.probe(desc); err != nil && !isForWindows(rawConfig) {
			return nil, err
		}
		layers[i] = oci.LocalLayer{Layer: layers[i], Stamp: l.Stamp(desc)}
	}
	return oci.NewImage(raw, rawConfig, layers)
}

// probe shows at once that a local layer is gone or cut, before the others are read.
func (l Loader) probe(desc v1.Descriptor) error {
	if len(desc.URLs) > 0 && l.Foreign != nil {
		return nil
	}
	file, err := l.openLayer(desc)
	if err != nil {
		return err
	}
	return file.Close()
}

// isForWindows spares the user a hunt for the foreign layers of an image that will be refused anyway.
func isForWindows(rawConfig []byte) bool {
	var config struct{ OS string }
	return json.Unmarshal(rawConfig, &config) == nil && config.OS == "windows"
}

func (l Loader) openLayer(desc v1.Descriptor) (io.ReadCloser, error) {
	stored, err := embeddedOr(desc, l.Blob)
	switch {
	case !errors.Is(err, ErrMissing) || len(desc.URLs) == 0:
		return stored, err
	case l.Foreign == nil:
		return nil, fault.WithHint(fmt.Errorf("the image is incomplete: layer %s is a foreign layer, kept on another host", desc.Digest),
			"if you trust the URLs in the manifest, pass --foreign-layers")
	default:
		return l.Foreign(desc)
	}
}

// embeddedOr falls back on the copy of a small blob that a descriptor may carry.
func embeddedOr(desc v1.Descriptor, open Opener) (io.ReadCloser, error) {
	stored, err := open(desc)
	if errors.Is(err, ErrMissing) && len(desc.Data) > 0 {
		return io.NopCloser(bytes.NewReader(desc.Data)), nil
	}
	return stored, err
}

func (l Loader) read(desc v1.Descriptor, bound limit.Name, open Opener) ([]byte, error) {
	if err := l.Limits.Check(bound, desc.Size); err != nil {
		return nil, err
	}
	r, err := openVerified(context.Background(), desc, func() (io.ReadCloser, error) { return embeddedOr(desc, open) })
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return ReadAll(r, bound, l.Limits)
}

// ReadAll reads a document of unknown size, up to a limit.
func ReadAll(r io.Reader, bound limit.Name, limits limit.Set) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, max(limits.Of(bound), limits.Of(bound)+1)))
	if err != nil {
		return nil, err
	}
	return data, limits.CheckDocument(bound, data)
}

// DiffIDs returns the digests that a config gives for its layers' plain tars.
func DiffIDs(rawConfig []byte) ([]v1.Hash, error) {
	var config struct{ RootFS v1.RootFS }
	err := json.Unmarshal(rawConfig, &config)
	return config.RootFS.DiffIDs, err
}
