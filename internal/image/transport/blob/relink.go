package blob

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"

	"github.com/imgharden/imgharden/internal/image/oci"
)

// Recode returns a with its layers recoded, and every manifest above them brought up to date.
func (r *Recoder) Recode(ctx context.Context, a oci.Artifact) (oci.Artifact, error) {
	result, _, err := r.recode(ctx, a)
	return result, err
}

func (r *Recoder) recode(ctx context.Context, a oci.Artifact) (_ oci.Artifact, changed bool, _ error) {
	switch a := a.(type) {
	case v1.ImageIndex:
		return r.index(ctx, a)
	case v1.Image:
		return r.image(ctx, a)
	default:
		return a, false, nil
	}
}

func (r *Recoder) image(ctx context.Context, image v1.Image) (oci.Artifact, bool, error) {
	p, err := takeApart(image)
	if err != nil {
		return nil, false, err
	}
	family, err := image.MediaType()
	if err != nil {
		return nil, false, err
	}
	diffIDs, _ := DiffIDs(p.config)
	if len(diffIDs) != len(p.layers) { // Other artifacts are not made of tars.
		return image, false, nil
	}
	edits := map[int]partial.Describable{}
	for i, desc := range p.manifest.Layers {
		layer, err := r.layer(ctx, family, fromLayer(desc, p.layers[i]), diffIDs[i])
		if err != nil {
			return nil, false, err
		}
		if layer != nil {
			p.layers[i] = layer
			edits[i] = layer
		}
	}
	if len(edits) == 0 {
		return image, false, nil
	}
	raw, err := relink(image, "layers", edits)
	if err != nil {
		return nil, false, err
	}
	image, err = oci.NewImage(raw, p.config, p.layers)
	return image, true, err
}

func (r *Recoder) index(ctx context.Context, index v1.ImageIndex) (oci.Artifact, bool, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, false, err
	}
	children := map[v1.Hash]oci.Artifact{}
	edits := map[int]partial.Describable{}
	outdated := map[string]bool{}
	for i, desc := range manifest.Manifests {
		child, err := oci.Child(index, desc)
		if errors.Is(err, oci.ErrAbsent) {
			if r.DropAbsent {
				edits[i] = nil
				outdated[desc.Digest.String()] = true
			}
			continue
		}
		if err != nil {
			return nil, false, err
		}
		child, changed, err := r.recode(ctx, child)
		if err != nil {
			return nil, false, err
		}
		if changed {
			edits[i] = child
			outdated[desc.Digest.String()] = true
			desc.Digest, err = child.Digest()
			if err != nil {
				return nil, false, err
			}
		}
		children[desc.Digest] = child
	}
	if len(edits) == 0 {
		return index, false, nil
	}
	for i, desc := range manifest.Manifests {
		if outdated[desc.Annotations[oci.SubjectAnnotation]] {
			edits[i] = nil
		}
		if edit, ok := edits[i]; ok && edit == nil {
			r.Dropped++
		}
	}
	raw, err := relink(index, "manifests", edits)
	if err != nil {
		return nil, false, err
	}
	index, err = oci.NewIndex(raw, children)
	return index, true, err
}

// relink points entries of one list in a manifest at other content, or removes those whose edit
// is nil. All other fields stay, known or not.
func relink(a oci.Artifact, list string, edits map[int]partial.Describable) ([]byte, error) {
	raw, err := a.RawManifest()
	if err != nil {
		return nil, err
	}
	var document map[string]json.RawMessage
	if err := json.Unmarshal(raw, &document); err != nil {
		return nil, err
	}
	for key := range document {
		if strings.EqualFold(key, list) && key != list {
			return nil, errors.New("the manifest spells a key in the wrong case")
		}
	}
	var entries []map[string]json.RawMessage
	if err := json.Unmarshal(document[list], &entries); err != nil {
		return nil, err
	}
	kept := entries[:0]
	for i, entry := range entries {
		content, edited := edits[i]
		if edited && content == nil {
			continue
		}
		if edited {
			if err := point(entry, content); err != nil {
				return nil, err
			}
		}
		kept = append(kept, entry)
	}
	document[list], err = json.Marshal(kept)
	if err != nil {
		return nil, err
	}
	return json.Marshal(document)
}

func point(entry map[string]json.RawMessage, content partial.Describable) error {
	desc, err := partial.Descriptor(content)
	if err != nil {
		return err
	}
	delete(entry, "data")
	delete(entry, "urls")
	fields, err := json.Marshal(v1.Descriptor{MediaType: desc.MediaType, Digest: desc.Digest, Size: desc.Size})
	if err != nil {
		return err
	}
	return json.Unmarshal(fields, &entry)
}
