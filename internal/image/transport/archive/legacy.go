package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

// A savedImage is an entry of manifest.json, the table of contents that docker save writes.
type savedImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (s savedImage) entry() entry {
	return entry{names: s.RepoTags, content: s.Config + "\x00" + strings.Join(s.Layers, "\x00")}
}

// reorders recognises the manifests of Docker 25.0, which list the right layers in the wrong order.
func (s savedImage) reorders(image v1.Image) bool {
	manifest, err := image.Manifest()
	if err != nil {
		return false
	}
	var paths []string
	for _, layer := range manifest.Layers {
		paths = append(paths, blobPath(layer.Digest))
	}
	return !slices.Equal(paths, s.Layers) && slices.Equal(slices.Sorted(slices.Values(paths)), slices.Sorted(slices.Values(s.Layers)))
}

func (a *Archive) readLegacy() ([]savedImage, error) {
	raw, err := a.readTable(legacyFile)
	if raw == nil {
		return nil, err
	}
	var count []struct{}
	var saved []savedImage
	err = json.Unmarshal(raw, &count)
	if err == nil {
		if err := a.limits.Check(limit.Manifests, int64(len(count))); err != nil {
			return nil, err
		}
		err = json.Unmarshal(raw, &saved)
	}
	if err != nil {
		return nil, blob.Damaged(fmt.Errorf("%s is not the list that docker save writes: %w", legacyFile, err))
	}
	return saved, nil
}

func (a *Archive) chooseLegacy(saved []savedImage, ref string) (Image, error) {
	entries := make([]entry, len(saved))
	for i, s := range saved {
		entries[i] = s.entry()
	}
	chosen, err := choose(entries, ref)
	if err != nil {
		return Image{}, err
	}
	if len(chosen) > 1 {
		return Image{}, several(entries)
	}
	image, err := a.legacyImage(saved[chosen[0]])
	return Image{Artifact: image, Names: saved[chosen[0]].RepoTags}, err
}

func (a *Archive) legacyImage(s savedImage) (v1.Image, error) {
	if err := a.limits.Check(limit.Layers, int64(len(s.Layers))); err != nil {
		return nil, err
	}
	config, err := a.read(s.Config, limit.ConfigSize)
	if err != nil {
		return nil, missing("config", s.Config, err)
	}
	if claimed, ok := digestInName(s.Config); ok && claimed != oci.Digest(config) {
		return nil, blob.Damaged(fmt.Errorf("config %q does not match its digest", s.Config))
	}
	diffIDs, err := blob.DiffIDs(config)
	if err != nil {
		return nil, blob.Damaged(fmt.Errorf("the config is not valid: %w", err))
	}
	if len(diffIDs) != len(s.Layers) {
		return nil, blob.Damaged(fmt.Errorf("the config lists %d layers, and the archive has %d", len(diffIDs), len(s.Layers)))
	}
	descriptors := make([]v1.Descriptor, len(s.Layers))
	layers := make([]v1.Layer, len(s.Layers))
	for i, name := range s.Layers {
		descriptors[i], err = a.describeLayer(name, diffIDs[i])
		if err != nil {
			return nil, missing("layer", name, err)
		}
		layers[i] = oci.LocalLayer{Layer: oci.NewLayer(descriptors[i], diffIDs[i], a.opener(name)), Stamp: a.stamp(name)}
	}
	return LegacyImage(config, descriptors, layers)
}

// LegacyImage makes up the manifest that an archive of docker save lacks. Like the one that Docker 25 makes up,
// it is OCI's, which alone has a type for each compression and is read by every tool for layouts.
func LegacyImage(config []byte, descriptors []v1.Descriptor, layers []v1.Layer) (v1.Image, error) {
	raw, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        v1.Descriptor{MediaType: types.OCIConfigJSON, Digest: oci.Digest(config), Size: int64(len(config))},
		Layers:        descriptors,
	})
	if err != nil {
		return nil, err
	}
	return oci.NewImage(raw, config, layers)
}

// describeLayer hashes a layer only if it is compressed and its name does not give its digest.
func (a *Archive) describeLayer(name string, diffID v1.Hash) (v1.Descriptor, error) {
	format, err := blob.Sniff(a.opener(name))
	if err != nil {
		return v1.Descriptor{}, err
	}
	r, size, err := a.open(name)
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer r.Close()
	desc := v1.Descriptor{MediaType: blob.LayerType(types.OCIManifestSchema1, format), Digest: diffID, Size: size}
	claimed, named := digestInName(name)
	switch {
	case desc.MediaType == "":
		err = fault.WithHint(fmt.Errorf("layer %q is compressed with %s", name, format), "load the archive into an engine, and save it again")
	case format == decompress.Plain:
	case named && strings.HasPrefix(name, "blobs/"):
		desc.Digest = claimed
	default:
		desc.Digest, _, err = v1.SHA256(r)
	}
	return desc, err
}

func (a *Archive) opener(name string) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		r, _, err := a.open(name)
		return r, err
	}
}

// digestInName reads blobs/sha256/HEX, sha256:HEX and HEX.json.
func digestInName(name string) (v1.Hash, bool) {
	hex := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(name, ".json"), "blobs/sha256/"), "sha256:")
	digest, err := v1.NewHash("sha256:" + hex)
	return digest, err == nil
}

func missing(kind, name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return blob.Damaged(fmt.Errorf("the image is incomplete: %s %q is missing", kind, name))
	}
	return err
}
