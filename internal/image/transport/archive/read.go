package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

const (
	refAnnotation      = "org.opencontainers.image.ref.name"
	nameAnnotation     = "io.containerd.image.name"
	referrerAnnotation = "io.containerd.manifest.subject"
)

// An Image is what was chosen from an [Archive].
type Image struct {
	oci.Artifact
	// Names holds the tags that the archive gives it, the fullest first.
	Names []string
	// IsLayout says that the archive is an OCI layout, and not what docker save writes.
	IsLayout bool
}

// Image returns the image or index that ref names: a tag, @N for a position, or nothing if there
// is just one. foreign is as in [blob.Loader].
func (a *Archive) Image(ref string, foreign blob.Opener) (Image, error) {
	index, err := a.readIndex()
	if err != nil {
		return Image{}, err
	}
	saved, err := a.readLegacy()
	switch {
	case err != nil:
		return Image{}, err
	case index.raw == nil && saved == nil:
		return Image{}, notImage("it has neither index.json nor manifest.json")
	case len(index.Manifests) == 0: // Docker 25.0 leaves the index empty for an image without a tag.
		return a.chooseLegacy(saved, ref)
	}
	entries := index.entries()
	chosen, err := choose(entries, ref)
	if err != nil {
		if image, legacyErr := a.chooseLegacy(saved, ref); ref != "" && legacyErr == nil {
			return image, nil
		}
		return Image{}, err
	}
	image := Image{Names: entries[chosen[0]].names, IsLayout: saved == nil}
	image.Artifact, err = index.load(chosen, blob.Loader{Manifest: a.openBlob, Blob: a.openBlob, Stamp: a.stampBlob, Foreign: foreign, Limits: a.limits})
	if errors.Is(err, blob.ErrMissing) && len(saved) == 1 && len(entries) == 1 && a.sameConfig(index.Manifests[0], saved[0]) {
		// Docker 25.0 also describes pulled layers by the digests of blobs that it does not save.
		return a.chooseLegacy(saved, "")
	}
	if err != nil {
		return Image{}, err
	}
	if len(chosen) < len(entries) && ref != "" {
		saved = slices.DeleteFunc(saved, func(s savedImage) bool { return !slices.ContainsFunc(image.Names, s.entry().answersTo) })
	}
	return a.reconcile(image, saved)
}

// A layoutIndex is index.json. Its raw is nil if there is none.
type layoutIndex struct {
	v1.IndexManifest
	raw []byte
}

func (a *Archive) readIndex() (index layoutIndex, err error) {
	raw, err := a.readTable(indexFile)
	if raw == nil {
		return index, err
	}
	var count struct{ Manifests []struct{} }
	err = json.Unmarshal(raw, &count)
	if err == nil {
		// Not the limit on manifests: a layout may hold many more tags than any image has platforms.
		if err := a.limits.Check(limit.IndexSize, 1024*int64(len(count.Manifests))); err != nil {
			return index, err
		}
		err = json.Unmarshal(raw, &index.IndexManifest)
	}
	if err != nil {
		return index, blob.Damaged(fmt.Errorf("%s is not valid: %w", indexFile, err))
	}
	index.raw = raw
	return index, nil
}

// readTable reads a table of contents, or returns nil if there is none. No digest covers these
// files and people do edit them, so a byte order mark is let pass.
func (a *Archive) readTable(name string) ([]byte, error) {
	raw, err := a.read(name, limit.ManifestSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return bytes.TrimPrefix(raw, []byte("\ufeff")), nil
}

func (index layoutIndex) entries() []entry {
	entries := make([]entry, len(index.Manifests))
	for i, desc := range index.Manifests {
		names := slices.DeleteFunc([]string{desc.Annotations[nameAnnotation], desc.Annotations[refAnnotation]}, func(s string) bool { return s == "" })
		describesOther := desc.Annotations[referrerAnnotation] != "" || desc.Annotations[oci.SubjectAnnotation] != "" ||
			desc.ArtifactType != "" && !strings.HasSuffix(desc.ArtifactType, "image.config.v1+json") && !strings.HasSuffix(desc.ArtifactType, "container.image.v1+json")
		entries[i] = entry{names, desc.Digest.String(), describesOther && len(names) == 0}
	}
	return entries
}

func (index layoutIndex) load(chosen []int, loader blob.Loader) (oci.Artifact, error) {
	switch len(chosen) {
	case 1:
		return loader.Load(index.Manifests[chosen[0]])
	case len(index.Manifests):
		return loader.Parse(index.raw)
	}
	part := v1.IndexManifest{SchemaVersion: 2, MediaType: index.MediaType, Annotations: index.Annotations}
	for _, i := range chosen {
		part.Manifests = append(part.Manifests, index.Manifests[i])
	}
	raw, err := json.Marshal(part)
	if err != nil {
		return nil, err
	}
	return loader.Parse(raw)
}

// reconcile holds index.json, which containerd loads, against manifest.json, which Docker's own
// store loads. A config fixes the content of its layers, so equal configs mean equal images.
func (a *Archive) reconcile(image Image, saved []savedImage) (Image, error) {
	for _, s := range saved {
		config, err := a.read(s.Config, limit.ConfigSize)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return Image{}, err
		}
		budget := a.limits.Of(limit.Manifests)
		found, err := findConfig(image.Artifact, config, &budget)
		if err != nil {
			return Image{}, err
		}
		if !found {
			return Image{}, fault.WithHint(errors.New("its index.json and manifest.json name different images, so engines differ in what they load"),
				"save the image again")
		}
		if len(s.RepoTags) > 0 && len(saved) == 1 && !slices.ContainsFunc(image.Names, s.entry().answersTo) {
			image.Names = slices.Concat(s.RepoTags, image.Names)
		}
		if single, ok := image.Artifact.(v1.Image); ok && s.reorders(single) {
			image.Artifact, err = a.legacyImage(s)
			return image, err
		}
	}
	return image, nil
}

// findConfig returns an error only if a child that cannot be read might have held the config.
func findConfig(a oci.Artifact, config []byte, budget *int64) (found bool, failure error) {
	if image, ok := a.(v1.Image); ok {
		raw, err := image.RawConfigFile()
		return bytes.Equal(raw, config), err
	}
	index := a.(v1.ImageIndex)
	manifest, err := index.IndexManifest()
	if err != nil {
		return false, err
	}
	for _, desc := range manifest.Manifests {
		*budget--
		if *budget < 0 {
			break
		}
		child, err := oci.Child(index, desc)
		if err == nil {
			found, err = findConfig(child, config, budget)
		}
		if found {
			return true, nil
		}
		if err != nil && !errors.Is(err, oci.ErrAbsent) {
			failure = err
		}
	}
	return false, failure
}

func (a *Archive) sameConfig(desc v1.Descriptor, s savedImage) bool {
	raw, err := a.read(blobPath(desc.Digest), limit.ManifestSize)
	var manifest struct{ Config v1.Descriptor }
	return err == nil && json.Unmarshal(raw, &manifest) == nil && clean(s.Config) == clean(blobPath(manifest.Config.Digest))
}
