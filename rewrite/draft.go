package rewrite

import (
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/spool"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// A draft is an image under repair: the source's layers, some rewritten, and one more on top.
type draft struct {
	*hardener
	metadata
	// base holds the source's layers as they stand.
	base    []draftLayer
	overlay overlay
	// appended is the overlay as a layer, or nil while it is empty.
	appended *draftLayer

	// image is the draft put together, which is the source itself until something changes.
	image  v1.Image
	digest v1.Hash
	facts  *inspect.Image
}

func (h *hardener) newDraft(ctx context.Context, member oci.Member) (*draft, error) {
	d := &draft{hardener: h, image: member.Image, digest: member.Digest}
	if err := d.inspect(ctx); err != nil {
		return nil, err
	}
	d.metadata = metadata{source: member.Digest, manifest: d.facts.RawManifest, config: d.facts.RawConfig}
	for _, l := range d.facts.Layers {
		d.base = append(d.base, draftLayer{Blob: l.Blob, format: l.Format})
	}
	d.overlay = newOverlay(d.created())
	return d, nil
}

func (d *draft) inspect(ctx context.Context) (err error) {
	d.facts, err = inspect.Load(ctx, d.image, layer.StoreOf(d.Cache), d.limits, d.Progress)
	return err
}

// canApply rules out redactions that name no entry of the source. A secret in the appended layer
// came from the user, who has to take it out.
func (d *draft) canApply(fix *lint.Fix) bool {
	editable := len(d.base)
	if d.facts.Directory() != nil {
		editable = len(d.facts.Layers)
	}
	known := func(e edit.Entry) bool {
		return e.Layer >= 0 && e.Layer < editable && e.Index >= 0 && e.Index < len(d.facts.Layers[e.Layer].Entries)
	}
	return fix != nil && len(fix.Edits) > 0 && !slices.ContainsFunc(fix.Edits, func(e edit.Edit) bool {
		switch e := e.(type) {
		case edit.Redact:
			return !known(e.Entry)
		case edit.Purge:
			return !known(e.Entry)
		case edit.RedactHeaders:
			return e.Layer < 0 || e.Layer >= len(d.base)
		}
		return false
	})
}

// apply makes edits that were planned on the draft as it stands.
func (d *draft) apply(ctx context.Context, edits []edit.Edit) error {
	if d.facts.Directory() != nil {
		edits = d.inPlace(edits)
	}
	layers := newLayerRewrite(d)
	if err := layers.plan(edits); err != nil {
		return err
	}
	if err := layers.perform(ctx); err != nil {
		return err
	}
	if err := d.editMetadata(edits, d.facts.Config.Labels); err != nil {
		return err
	}
	if err := d.editOverlay(ctx, edits); err != nil {
		return err
	}
	return d.assemble(ctx)
}

func (d *draft) editOverlay(ctx context.Context, edits []edit.Edit) error {
	changed, err := d.overlay.apply(ctx, d.facts, edits, d.stash)
	if err != nil || !changed {
		return err
	}
	if d.appended != nil {
		d.appended.file.Close()
	}
	appended, err := d.pack(appendedFormat, d.overlay.writeTar)
	d.appended = &appended
	return err
}

func (d *draft) assemble(ctx context.Context) error {
	if d.appended == nil && !d.edited && !slices.ContainsFunc(d.base, draftLayer.isNew) {
		return nil
	}
	var err error
	d.image, err = d.build(d.base, d.appended)
	if err != nil {
		return err
	}
	d.digest, err = d.image.Digest()
	if err != nil {
		return err
	}
	return d.inspect(ctx)
}

// temporaryFile returns a file that lasts until the result is closed.
func (h *hardener) temporaryFile() (*temporaryFile, error) {
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	t := &temporaryFile{File: file}
	h.result.temporary = append(h.result.temporary, t)
	return t, nil
}

// A temporaryFile may be closed early, and again with the result.
type temporaryFile struct {
	*spool.File
	closed bool
}

func (t *temporaryFile) Close() error {
	if t.closed {
		return nil
	}
	t.closed = true
	return t.File.Close()
}
