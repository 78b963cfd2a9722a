package rewrite

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/lint/edit"
)

// rebuildIndex returns the index of the repaired images, which is the source if nothing changed.
func (h *hardener) rebuildIndex(
	source v1.ImageIndex, contents oci.Contents, repaired map[v1.Hash]v1.Image,
) (v1.ImageIndex, error) {
	var redact []edit.RedactMetadata
	for _, f := range h.result.Before.Targets[0].Findings {
		if f.Fails(h.result.Before.FailOn) && f.Fix != nil {
			redact = append(redact, only[edit.RedactMetadata](f.Fix.Edits)...)
		}
	}
	changed := slices.ContainsFunc(h.result.Plans, func(p Plan) bool { return len(p.Changes) > 0 })
	if !changed && len(contents.Absent) == 0 && h.Platform == nil {
		return source, nil
	}
	h.noteDropped(len(contents.Attestations))
	return indexOf(source, repaired, redact)
}

func (h *hardener) noteDropped(attestations int) {
	if attestations > 0 {
		note := fmt.Sprintf("attestations of the old image are dropped (%d): attest and sign the new one", attestations)
		h.result.Notes = append(h.result.Notes, note)
	}
}

// indexOf keeps the entries that lead to a checked image, and leaves out all others.
func indexOf(source v1.ImageIndex, repaired map[v1.Hash]v1.Image, redact []edit.RedactMetadata) (v1.ImageIndex, error) {
	raw, err := source.RawManifest()
	if err != nil {
		return nil, err
	}
	parsed, err := source.IndexManifest()
	if err != nil {
		return nil, err
	}
	index, err := parseObject(raw)
	if err != nil {
		return nil, err
	}
	kept := []object{}
	children := map[v1.Hash]oci.Artifact{}
	for i, desc := range member[[]object](index, "manifests") {
		child, err := repairedChild(source, parsed.Manifests[i], repaired, redact)
		if err != nil {
			return nil, err
		}
		if child == nil {
			continue
		}
		manifest, err := child.RawManifest()
		if err != nil {
			return nil, err
		}
		pointAt(desc, oci.Digest(manifest), int64(len(manifest)))
		repeatDescriptor(desc, manifest)
		repeatDescriptor(index, manifest)
		kept = append(kept, desc)
		children[oci.Digest(manifest)] = child
	}
	if len(kept) == 0 {
		return nil, nil
	}
	index.set("manifests", kept)
	if parsed.MediaType != types.DockerManifestList {
		annotateSource(index, oci.Digest(raw))
	}
	raw, _, err = redactDocument(encode(index), redact)
	if err != nil {
		return nil, err
	}
	return oci.NewIndex(raw, children)
}

func repairedChild(
	parent v1.ImageIndex, desc v1.Descriptor, repaired map[v1.Hash]v1.Image, redact []edit.RedactMetadata,
) (oci.Artifact, error) {
	if image, ok := repaired[desc.Digest]; ok {
		return image, nil
	}
	if desc.MediaType.IsImage() {
		return nil, nil
	}
	child, err := oci.Child(parent, desc)
	nested, isIndex := child.(v1.ImageIndex)
	if errors.Is(err, oci.ErrAbsent) || err == nil && !isIndex {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	nested, err = indexOf(nested, repaired, redact)
	if nested == nil {
		return nil, err
	}
	return nested, nil
}
