// Package inspect gathers the facts that rules judge: an image, its launch, the agent's account,
// and what that account can do.
package inspect

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// An Image is one platform's image, with its layers indexed and merged.
type Image struct {
	RawManifest, RawConfig []byte
	Config                 v1.Config
	// History holds secrets as they are. Show it only through [secret.Mask].
	History []v1.History
	// Descriptors holds those of kits, by their path or by the name of their annotation.
	Descriptors map[string]string
	// Label is what the devcontainer label and a kit ask for. The first is left out if LabelError is set.
	Label      *launch.Container
	LabelError error
	Layers     layer.Stack
	Tree       *rootfs.Tree
	// Changes is set if the top layer holds the files of a container that exists.
	Changes *launch.Changes

	store  *layer.Store
	limits limit.Set
	// packages holds package databases by depth, until more files are read.
	packages   map[int]*pkgdb.Database
	installers map[int]bool
}

// Load reads an image. Progress may be nil.
func Load(ctx context.Context, source v1.Image, store *layer.Store, limits limit.Set, progress layer.Progress) (*Image, error) {
	image := &Image{store: store, limits: limits, installers: map[int]bool{}, Label: &launch.Container{}}
	var err error
	image.RawManifest, err = source.RawManifest()
	if err != nil {
		return nil, err
	}
	image.RawConfig, err = source.RawConfigFile()
	if err != nil {
		return nil, err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(image.RawConfig))
	if err != nil {
		return nil, damaged(fmt.Errorf("the image's config is not valid: %w", err))
	}
	image.Config = config.Config
	image.History = config.History
	if value, ok := config.Config.Labels[devcontainer.LabelName]; ok {
		if label, err := devcontainer.ParseLabel(value); err != nil {
			image.LabelError = err
		} else {
			image.Label = label
		}
	}
	blobs, err := blobsOf(source, config.RootFS.DiffIDs, limits)
	if err != nil {
		return nil, err
	}
	image.Layers, err = store.Load(ctx, blobs, limits, progress)
	if err != nil {
		return nil, err
	}
	image.Tree, err = rootfs.Merge(image.Layers, limits)
	if err != nil {
		return nil, err
	}
	for n, l := range image.Layers {
		l.VisibleAt = func(index int) string {
			entry := edit.Entry{Layer: n, Index: index}
			if f := image.Tree.Lstat(image.Tree.PathOf(entry)); f != nil && f.Data == entry {
				return f.Path()
			}
			return ""
		}
	}
	manifest, err := source.Manifest()
	if err != nil {
		return nil, err
	}
	return image, image.readKit(ctx, manifest.Annotations)
}

func blobsOf(source v1.Image, diffIDs []v1.Hash, limits limit.Set) ([]layer.Blob, error) {
	manifest, err := source.Manifest()
	if err != nil {
		return nil, err
	}
	if len(manifest.Layers) != len(diffIDs) {
		return nil, damaged(fmt.Errorf("the manifest lists %d layers, but the config lists %d", len(manifest.Layers), len(diffIDs)))
	}
	if err := limits.Check(limit.Layers, int64(len(diffIDs))); err != nil {
		return nil, err
	}
	layers, err := source.Layers()
	if err != nil {
		return nil, err
	}
	if len(layers) != len(diffIDs) {
		return nil, damaged(errors.New("the image has fewer layers than its manifest lists"))
	}
	blobs := make([]layer.Blob, len(layers))
	for i, desc := range manifest.Layers {
		blobs[i] = layer.Blob{Source: layers[i], Digest: desc.Digest, DiffID: diffIDs[i], Size: desc.Size}
	}
	return blobs, nil
}

func damaged(err error) error {
	return fault.WithHint(err, "the image is damaged: pull, save or build it again")
}

// CreatedBy returns the instruction that made a layer, masked. It is empty if the history does
// not account for every layer, since the wrong instruction would mislead.
func (i *Image) CreatedBy(index int) string {
	var instructions []string
	for _, h := range i.History {
		if !h.EmptyLayer {
			instructions = append(instructions, h.CreatedBy)
		}
	}
	if len(instructions) != len(i.Built()) || index >= len(instructions) {
		return ""
	}
	return secret.Mask(instructions[index])
}

// RunUntilLoaded runs analyse until it has had every file that it asked for, and returns its last error.
// Between two runs, the files that gave [layer.ErrPending] are read in one batch per layer.
// A nil Image has no files, so analyse runs once.
func (i *Image) RunUntilLoaded(ctx context.Context, analyse func() error) error {
	if i == nil {
		return analyse()
	}
	defer i.store.Save(i.Built())
	// Each run follows includes one level deeper, and a few levels lead to the first include.
	const runsBeforeIncludes = 16
	for run := int64(-runsBeforeIncludes); ; run++ {
		i.packages = map[int]*pkgdb.Database{}
		analysisErr := analyse()
		more, err := i.Layers.ReadPending(ctx)
		if err != nil {
			return err
		}
		if !more {
			return analysisErr
		}
		if err := i.limits.Check(limit.IncludeDepth, run); err != nil {
			return err
		}
	}
}
