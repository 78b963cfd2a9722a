package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Document is metadata in which secrets were looked for.
type Document struct {
	// Name says which, such as "the config" or "an attestation".
	Name string
	// At is set if the document is a line of one of the user's files.
	At      edit.Location
	Secrets []secret.Field
}

// Documents scans the image's own config and manifest.
func (i *Image) Documents() []Document {
	return []Document{
		{Name: "the config", Secrets: secret.ScanJSON(i.RawConfig)},
		{Name: "the manifest", Secrets: secret.ScanJSON(i.RawManifest)},
	}
}

// ScanDocuments scans what surrounds the images: the indexes and every byte of the attestations.
func ScanDocuments(ctx context.Context, contents oci.Contents, limits limit.Set) ([]Document, error) {
	var documents []Document
	for _, index := range contents.Indexes {
		raw, err := index.RawManifest()
		if err != nil {
			return nil, err
		}
		documents = append(documents, Document{Name: "the index", Secrets: secret.ScanJSON(raw)})
	}
	for _, attestation := range contents.Attestations {
		fields, err := scanAttestation(ctx, attestation, limits)
		if err != nil {
			return nil, fmt.Errorf("attestation: %w", err)
		}
		documents = append(documents, Document{Name: "an attestation", Secrets: fields})
	}
	return documents, nil
}

func scanAttestation(ctx context.Context, attestation v1.Image, limits limit.Set) ([]secret.Field, error) {
	var fields []secret.Field
	for _, read := range []func() ([]byte, error){attestation.RawManifest, attestation.RawConfigFile} {
		raw, err := read()
		if err == nil {
			fields, err = scanBlob(fields, bytes.NewReader(raw), limits)
		}
		if err != nil {
			return nil, err
		}
	}
	manifest, err := attestation.Manifest()
	if err != nil {
		return nil, err
	}
	for _, desc := range manifest.Layers {
		source, err := attestation.LayerByDigest(desc.Digest)
		if err != nil {
			return nil, err
		}
		blob := layer.Blob{Source: source, Digest: desc.Digest, Size: desc.Size}
		if err := blob.Read(ctx, limits, func(r io.Reader) (err error) {
			fields, err = scanBlob(fields, r, limits)
			return err
		}); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// scanBlob reads JSON of a modest size as JSON, where a key gives a value its meaning, and all else as bytes.
func scanBlob(fields []secret.Field, r io.Reader, limits limit.Set) ([]secret.Field, error) {
	start, err := io.ReadAll(io.LimitReader(r, limits.Of(limit.ConfigSize)))
	if err != nil {
		return nil, err
	}
	isSmall := int64(len(start)) < limits.Of(limit.ConfigSize) && limit.CountValues(start) <= limits.Of(limit.Values)
	if isSmall && json.Valid(start) {
		return append(fields, secret.ScanJSON(start)...), nil
	}
	result, err := secret.NewScanner(limits).Scan("", io.MultiReader(bytes.NewReader(start), r))
	for _, hit := range result.Hits {
		fields = append(fields, secret.Field{Name: "content", Hit: hit})
	}
	return fields, err
}
