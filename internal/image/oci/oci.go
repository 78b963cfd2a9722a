// Package oci builds and walks images and indexes from their raw bytes.
//
// Nothing here serialises a parsed document again, so digests hold and unknown fields survive.
package oci

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
)

// An Artifact is a [v1.Image] or a [v1.ImageIndex].
type Artifact interface {
	RawManifest() ([]byte, error)
	MediaType() (types.MediaType, error)
	Digest() (v1.Hash, error)
	Size() (int64, error)
}

// ErrAbsent reports that a source does not hold the manifest of an index's child, as when an
// engine saves one platform out of many.
var ErrAbsent = errors.New("the source does not hold this manifest")

// Digest returns the SHA-256 digest of data.
func Digest(data []byte) v1.Hash {
	sum := sha256.Sum256(data)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}

// A document is the part that images and indexes have in common.
type document struct {
	raw       []byte
	mediaType types.MediaType
}

func (d document) RawManifest() ([]byte, error)        { return d.raw, nil }
func (d document) MediaType() (types.MediaType, error) { return d.mediaType, nil }
func (d document) Digest() (v1.Hash, error)            { return Digest(d.raw), nil }
func (d document) Size() (int64, error)                { return int64(len(d.raw)), nil }

// An outline is as much of a manifest or index as can be parsed without memory for each entry.
type outline struct {
	SchemaVersion int
	MediaType     types.MediaType
	Config        *struct{ MediaType types.MediaType }
	Layers        []struct{}
	Manifests     []struct{}
}

func parseOutline(raw []byte) (outline, error) {
	var o outline
	if err := json.Unmarshal(raw, &o); err != nil {
		return o, fmt.Errorf("the manifest is not valid: %w", err)
	}
	isIndex := o.Manifests != nil || o.MediaType.IsIndex()
	isImage := o.Config != nil || len(o.Layers) > 0 || o.MediaType.IsImage()
	switch {
	case o.SchemaVersion == 1 || o.MediaType.IsSchema1():
		return o, fault.WithHint(errors.New("the manifest is in Docker's retired schema 1"),
			"convert the image with skopeo copy --format oci")
	case isIndex && isImage:
		// Clients disagree on which half counts, so a check of one half would prove nothing.
		return o, errors.New("the manifest is both an image and an index")
	case !isIndex && o.Config == nil:
		return o, errors.New("the manifest lists neither a config nor other manifests")
	case o.MediaType.IsIndex() || o.MediaType.IsImage():
	case isIndex:
		o.MediaType = types.OCIImageIndex
	case o.Config.MediaType == types.DockerConfigJSON:
		o.MediaType = types.DockerManifestSchema2
	default:
		o.MediaType = types.OCIManifestSchema1
	}
	return o, nil
}

// Identify returns the media type of a manifest or index, which need not state one, and holds it
// to the limits.
func Identify(raw []byte, limits limit.Set) (types.MediaType, error) {
	if err := limits.CheckDocument(limit.ManifestSize, raw); err != nil {
		return "", err
	}
	o, err := parseOutline(raw)
	if err != nil {
		return "", err
	}
	if err := limits.Check(limit.Layers, int64(len(o.Layers))); err != nil {
		return "", err
	}
	return o.MediaType, limits.Check(limit.Manifests, int64(len(o.Manifests)))
}
