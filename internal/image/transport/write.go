package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport/archive"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
)

// Written describes an output.
type Written struct {
	Name string
	// Digest is that of the manifest or index as it is stored. For an engine it is the image's ID.
	Digest v1.Hash
	// Notes tell the user where the output differs from what was given.
	Notes []string
}

// CopyWhileScanning has the store copy each blob that it scans to where a write will need it, until stop is called.
// Only a layout can take blobs before it is known which of them stay.
func (d *Destination) CopyWhileScanning(store *layer.Store) (stop func(), err error) {
	if d.transport != ociLayout {
		return func() {}, nil
	}
	d.early, err = archive.NewEarlyCopies(d.path)
	if err != nil {
		return nil, err
	}
	store.SetCopier(d.early.Add)
	return func() {
		store.SetCopier(nil)
		d.early.Close()
	}, nil
}

// Write stores a. If it fails or ctx ends, the destination is as it was.
func (d *Destination) Write(ctx context.Context, a oci.Artifact) (Written, error) {
	w := writer{Destination: d, Written: Written{Name: d.String()}, recoder: blob.Recoder{Limits: d.options.Limits}}
	defer w.recoder.Close()
	var err error
	switch d.transport {
	case inRegistry:
		err = w.push(ctx, a)
	case inEngine:
		err = w.load(ctx, a)
	case dockerArchive:
		err = w.dockerArchive(ctx, a)
	default:
		err = w.layout(ctx, a)
	}
	if err != nil {
		return Written{}, interruptedOr(ctx, err)
	}
	return w.Written, nil
}

// A writer carries out one write.
type writer struct {
	*Destination
	Written
	recoder blob.Recoder
}

func (w *writer) note(format string, args ...any) {
	w.Notes = append(w.Notes, fmt.Sprintf(format, args...))
}

func (w *writer) gather(a oci.Artifact) (blob.Bundle, error) {
	bundle, err := blob.Gather(a)
	if err == nil {
		w.Digest = bundle.Root().Digest
	}
	return bundle, err
}

// recode applies the recoder, and notes what it did, with change as the words for a layer.
func (w *writer) recode(ctx context.Context, a oci.Artifact, change string) (oci.Artifact, error) {
	a, err := w.recoder.Recode(ctx, a)
	if w.recoder.Recoded > 0 {
		w.note("%s (%d in all); their content is the same", change, w.recoder.Recoded)
	}
	if w.recoder.Dropped > 0 {
		w.note("the index lost the entries that the source does not hold, or that attest to a former digest (%d in all)", w.recoder.Dropped)
	}
	return a, err
}

func (w *writer) layout(ctx context.Context, a oci.Artifact) error {
	bundle, err := w.gather(a)
	if err != nil {
		return err
	}
	if strings.Contains(string(bundle.Root().MediaType), types.DockerVendorPrefix) {
		w.note("the image keeps Docker's media types, which some tools do not read from an OCI layout")
	}
	if w.transport == ociArchive {
		return archive.Packed{Bundle: bundle, Ref: w.ref}.WriteFile(ctx, w.path)
	}
	return archive.WriteLayout(ctx, w.path, w.ref, bundle, w.early, w.options.Limits)
}

func (w *writer) push(ctx context.Context, a oci.Artifact) error {
	client, err := w.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	w.recoder.GzipPlain = true
	w.recoder.DropAbsent = true
	a, err = w.recode(ctx, a, "plain layers are compressed for the registry")
	if err != nil {
		return err
	}
	bundle, err := w.gather(a)
	if err != nil {
		return err
	}
	return client.Push(ctx, w.tag, bundle)
}

const inflated = "zstd layers are stored plain, since Docker before 23 cannot load them"

// dockerArchive writes what Docker 25 does: a layout of every platform, with a manifest.json for one.
func (w *writer) dockerArchive(ctx context.Context, a oci.Artifact) error {
	w.recoder.InflateZstd = true
	a, err := w.recode(ctx, a, inflated)
	if err != nil {
		return err
	}
	contents, err := oci.Walk(a, nil, w.options.Limits)
	if err != nil {
		return err
	}
	// Not this machine's platform, so that the archive is the same wherever it is made.
	first := contents.Images[max(0, slices.IndexFunc(contents.Images, func(m oci.Member) bool { return m.Platform.Architecture == "amd64" }))]
	if len(contents.Images) > 1 {
		w.note("the archive holds every platform, but without the containerd store docker load takes only %s; --platform chooses another", first.Platform)
	}
	bundle, err := w.gather(a)
	if err != nil {
		return err
	}
	return archive.Packed{Bundle: bundle, Ref: cmp.Or(w.ref, w.source.hardenedTag()), Docker: first.Image}.WriteFile(ctx, w.path)
}

func (w *writer) load(ctx context.Context, a oci.Artifact) error {
	client, err := engine.Connect(ctx)
	if err != nil {
		return needsEngine(err)
	}
	defer client.Close()
	image, err := w.narrow(ctx, client, a)
	if err != nil {
		return err
	}
	// An engine reads the layers that it gave out, and a look at one would have it export them all.
	w.recoder.InflateZstd = !client.ReadsZstd() && w.source.Origin != fromEngine
	if w.recoder.InflateZstd {
		a, err = w.recoder.Recode(ctx, image)
		if err != nil {
			return err
		}
		image = a.(v1.Image)
	}
	bundle, err := w.gather(image)
	if err != nil {
		return err
	}
	send := func(bundle blob.Bundle) error {
		tar := archive.Packed{Bundle: bundle, Ref: w.tag.String(), Docker: image}
		return client.Load(ctx, func(to io.Writer) error { return tar.Stream(ctx, to) })
	}
	// The short load fails if the source has left the engine meanwhile.
	if short, ok := w.withoutSourceLayers(bundle, image); !ok || !client.ReusesLayers(ctx) || send(short) != nil {
		if err := send(bundle); err != nil {
			return err
		}
	}
	// The tag has moved, so an interrupt must no longer make this look like a run that wrote nothing.
	if loaded, err := client.Image(context.WithoutCancel(ctx), w.tag.String()); err == nil {
		if id, err := v1.NewHash(loaded.ID); err == nil {
			w.Digest = id
			w.rememberLoaded(ctx, client, loaded, image)
		}
	}
	return nil
}

// maxInflated bounds the compressed bytes that are read again only to learn their plain size.
const maxInflated = 256 << 20

// rememberLoaded spares the next check of an image its export. The containerd store gives back what it was given,
// and the others give each layer plain.
func (w *writer) rememberLoaded(ctx context.Context, client *engine.Client, loaded engine.Image, image v1.Image) {
	store, _ := w.options.Memory.(*layer.Store)
	digest, err := image.Digest()
	if store == nil || err != nil {
		return
	}
	if digest.String() != loaded.ID {
		image, err = asExported(image, store)
	}
	if err == nil {
		(&savedImage{memory: store}).rememberAll(ctx, client, loaded, image, w.options.Limits)
	}
}

// asExported returns the image with plain layers, and has the store know those.
func asExported(image v1.Image, store *layer.Store) (v1.Image, error) {
	config, errConfig := image.RawConfigFile()
	manifest, errManifest := image.Manifest()
	layers, errLayers := image.Layers()
	diffIDs, err := blob.DiffIDs(config)
	if err := errors.Join(errConfig, errManifest, errLayers, err); err != nil {
		return nil, err
	}
	var plain []v1.Descriptor
	var inflated int64
	for i, desc := range manifest.Layers {
		if desc.Digest != diffIDs[i] {
			inflated += desc.Size
			if inflated > maxInflated {
				return nil, errors.New("the layers are too large to read again")
			}
			desc.Size, err = partial.UncompressedSize(layers[i])
			if err != nil {
				return nil, err
			}
			store.RememberPlain(desc.Digest, diffIDs[i])
		}
		plain = append(plain, v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: diffIDs[i], Size: desc.Size})
	}
	return archive.LegacyImage(config, plain, layers)
}

func (w *writer) narrow(ctx context.Context, client *engine.Client, a oci.Artifact) (v1.Image, error) {
	if image, ok := a.(v1.Image); ok {
		return image, nil
	}
	platform, err := w.enginePlatform(ctx, client, a)
	if err != nil {
		return nil, err
	}
	contents, err := oci.Walk(a, platform, w.options.Limits)
	if err != nil {
		return nil, err
	}
	w.note("the engine gets only the image for %s, without the index around it", contents.Images[0].Platform)
	return contents.Images[0].Image, nil
}

// withoutSourceLayers leaves out the layers that the engine has, because the image starts with the
// same ones as a source that came from it.
func (w *writer) withoutSourceLayers(bundle blob.Bundle, image v1.Image) (blob.Bundle, bool) {
	if w.source.Origin != fromEngine {
		return bundle, false
	}
	source := onlyImageOf(w.source.Artifact, w.options.Limits)
	if source == nil {
		return bundle, false
	}
	before, errBefore := source.Manifest()
	after, errAfter := image.Manifest()
	if errBefore != nil || errAfter != nil {
		return bundle, false
	}
	held := map[v1.Hash]bool{}
	shared := true
	for i, desc := range after.Layers {
		// The engine knows a layer only on top of the same parents.
		shared = shared && i < len(before.Layers) && before.Layers[i].Digest == desc.Digest
		held[desc.Digest] = shared
	}
	all := len(bundle.Blobs)
	bundle.Blobs = slices.DeleteFunc(slices.Clone(bundle.Blobs), func(b blob.Blob) bool { return held[b.Digest] })
	return bundle, len(bundle.Blobs) < all
}
