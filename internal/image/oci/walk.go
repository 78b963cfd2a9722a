package oci

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
)

// Contents is what lies in and below an [Artifact], each manifest once, in the order of the indexes.
type Contents struct {
	// Images can be run. There is at least one.
	Images []Member
	// Attestations are the manifests that hold no file system: provenance, signatures and the like.
	Attestations []v1.Image
	// Indexes starts with the outermost.
	Indexes []v1.ImageIndex
	// Absent are the entries that an index lists and the source does not hold.
	Absent []v1.Descriptor
	// Whole says that Images are all that the artifact can run.
	Whole bool
}

// A Member is an image that can be run.
type Member struct {
	Image v1.Image
	// Digest is the one under which its index lists it.
	Digest v1.Hash
	// Platform is normalised. It is empty if neither the config nor the index states one.
	Platform v1.Platform
}

// SubjectAnnotation names the image that one of BuildKit's attestations describes.
const SubjectAnnotation = "vnd.docker.reference.digest"

// Walk lists the images of a for one platform, or for all if platform is nil.
func Walk(a Artifact, platform *v1.Platform, limits limit.Set) (Contents, error) {
	digest, err := a.Digest()
	if err != nil {
		return Contents{}, err
	}
	w := walker{limits: limits, seen: map[v1.Hash]bool{}, passed: map[string]bool{}}
	if platform != nil {
		w.want = new(normalise(*platform))
	}
	if err := w.visit(a, v1.Descriptor{Digest: digest}); err != nil {
		return Contents{}, err
	}
	if len(w.Images) == 0 {
		return Contents{}, w.explainEmpty()
	}
	found := len(w.Images)
	w.preferExactVariant()
	w.Whole = len(w.Absent)+len(w.passed)+len(w.others) == 0 && len(w.Images) == found
	for _, m := range w.Images {
		if err := w.requireLinux(m); err != nil {
			return Contents{}, err
		}
	}
	return w.Contents, nil
}

type walker struct {
	Contents
	want    *v1.Platform
	limits  limit.Set
	entries int64
	seen    map[v1.Hash]bool
	// passed and others are the digests and platforms that were not asked for.
	passed map[string]bool
	others []string
}

func (w *walker) visit(a Artifact, desc v1.Descriptor) error {
	raw, err := a.RawManifest()
	if err != nil {
		return err
	}
	if _, err := Identify(raw, w.limits); err != nil {
		return err
	}
	switch a := a.(type) {
	case v1.ImageIndex:
		return w.visitIndex(a)
	case v1.Image:
		return w.visitImage(a, desc)
	default:
		return fmt.Errorf("%T is neither an image nor an index", a)
	}
}

func (w *walker) visitIndex(index v1.ImageIndex) error {
	manifest, err := index.IndexManifest()
	if err != nil {
		return err
	}
	w.Indexes = append(w.Indexes, index)
	w.entries += int64(len(manifest.Manifests))
	if err := w.limits.Check(limit.Manifests, w.entries); err != nil {
		return err
	}
	for _, desc := range manifest.Manifests {
		if w.seen[desc.Digest] || w.passOver(desc) {
			continue
		}
		w.seen[desc.Digest] = true
		child, err := Child(index, desc)
		if errors.Is(err, ErrAbsent) {
			w.Absent = append(w.Absent, desc)
			continue
		}
		if err == nil {
			err = w.visit(child, desc)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", describe(desc), err)
		}
	}
	return nil
}

// passOver says whether an entry belongs to another platform, so that it need not be fetched.
func (w *walker) passOver(desc v1.Descriptor) bool {
	switch {
	case w.want == nil:
		return false
	case desc.Platform == nil || isAttached(desc):
		return w.passed[desc.Annotations[SubjectAnnotation]] && isAttached(desc)
	case fits(normalise(*desc.Platform), *w.want):
		delete(w.passed, desc.Digest.String())
		return false
	}
	w.passed[desc.Digest.String()] = !w.seen[desc.Digest]
	w.others = append(w.others, normalise(*desc.Platform).String())
	return true
}

func (w *walker) visitImage(image v1.Image, desc v1.Descriptor) error {
	platform, runs, err := w.classify(image)
	if err != nil {
		return err
	}
	if !runs || isAttached(desc) {
		w.Attestations = append(w.Attestations, image)
		return nil
	}
	if desc.Platform != nil {
		listed := normalise(*desc.Platform)
		platform.OS = cmp.Or(platform.OS, listed.OS)
		platform.Architecture = cmp.Or(platform.Architecture, listed.Architecture)
		if platform.Architecture == listed.Architecture {
			platform.Variant = cmp.Or(listed.Variant, platform.Variant)
		}
	}
	switch {
	case w.want == nil || fits(platform, *w.want):
		w.Images = append(w.Images, Member{image, desc.Digest, platform})
	case desc.Platform != nil:
		// An engine would pick this image by its entry, so leaving it out would hide it.
		return fault.WithHint(fmt.Errorf("its config is for %s", platform), "rebuild the index, or leave out --platform")
	default:
		w.others = append(w.others, platform.String())
	}
	return nil
}

// classify tells an image from other artifacts by what it holds. Annotations do not count, since
// they would let an image hide from the check and still be run.
func (w *walker) classify(image v1.Image) (platform v1.Platform, runs bool, err error) {
	manifest, err := image.Manifest()
	if err != nil {
		return platform, false, err
	}
	if err := w.limits.Check(limit.ConfigSize, manifest.Config.Size); err != nil {
		return platform, false, err
	}
	raw, err := image.RawConfigFile()
	if err != nil {
		return platform, false, err
	}
	if err := w.limits.CheckDocument(limit.ConfigSize, raw); err != nil {
		return platform, false, err
	}
	var config struct {
		OS, Architecture, Variant string
		RootFS                    *struct{}
	}
	err = json.Unmarshal(raw, &config)
	if !manifest.Config.MediaType.IsConfig() && (err != nil || config.RootFS == nil) {
		return platform, false, nil
	}
	if err != nil {
		return platform, false, fmt.Errorf("the config is not valid: %w", err)
	}
	platform = normalise(v1.Platform{OS: config.OS, Architecture: config.Architecture, Variant: config.Variant})
	isTar := func(layer v1.Descriptor) bool { return strings.Contains(string(layer.MediaType), ".tar") }
	namesSystem := platform.OS != "" && platform.OS != "unknown"
	return platform, namesSystem || len(manifest.Layers) == 0 || slices.ContainsFunc(manifest.Layers, isTar), nil
}

// isAttached recognises the platform that keeps engines from picking an attestation.
func isAttached(desc v1.Descriptor) bool {
	return desc.Platform != nil && desc.Platform.OS == "unknown"
}

// preferExactVariant makes linux/amd64 mean that image alone where linux/amd64/v3 stands beside it.
func (w *walker) preferExactVariant() {
	if w.want == nil {
		return
	}
	differs := func(m Member) bool {
		return m.Platform.Architecture != "" && variantOf(m.Platform) != variantOf(*w.want)
	}
	if exact := slices.DeleteFunc(slices.Clone(w.Images), differs); len(exact) > 0 {
		w.Images = exact
	}
}

func (w *walker) requireLinux(m Member) error {
	if m.Platform.OS == "linux" || m.Platform.OS == "" {
		return nil
	}
	err := fmt.Errorf("the image for %s is not a Linux image", m.Platform)
	if m.Platform.OS == "windows" {
		err = fmt.Errorf("the image for %s is a Windows image", m.Platform)
	}
	if i := slices.IndexFunc(w.Images, func(m Member) bool { return m.Platform.OS == "linux" }); i >= 0 {
		return fault.WithHint(err, "only Linux images can be judged: choose one, as with --platform %s", w.Images[i].Platform)
	}
	return fault.WithHint(err, "only Linux images can be judged: name a Linux build of this image")
}

func (w *walker) explainEmpty() error {
	absent := slices.DeleteFunc(slices.Clone(w.Absent), isAttached)
	switch {
	case len(absent) > 0:
		return fault.WithHint(fmt.Errorf("%s is missing: %w", describe(absent[0]), ErrAbsent),
			"pull or copy the image again, with the platform that you need")
	case len(w.others) > 0:
		slices.Sort(w.others)
		return fault.WithHint(fmt.Errorf("there is no image for the platform %s", w.want),
			"the source has %s", strings.Join(slices.Compact(w.others), ", "))
	case len(w.Attestations) > 0:
		return fault.WithHint(errors.New("this is an attestation or another artifact, not an image"),
			"name the image itself, by its tag or its own digest")
	default:
		return fault.WithHint(errors.New("the index lists no image"), "build or copy the image again")
	}
}

func describe(desc v1.Descriptor) string {
	if desc.Platform == nil || isAttached(desc) {
		return "manifest " + desc.Digest.String()
	}
	return fmt.Sprintf("manifest %s for %s", desc.Digest, normalise(*desc.Platform))
}
