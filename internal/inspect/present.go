package inspect

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

// AsItIsNow returns the input with the container's own files as one more layer. The launch must have
// a [launch.Present]. Call it in place of [Input.ReadHost].
func (in Input) AsItIsNow(ctx context.Context) (Input, error) {
	// Every account file, sudoers file and managed policy is in /etc, unless a link leads out of it.
	wanted := append((&Subject{Input: in}).guarded(), "/etc")
	changes, err := in.Launch.Present.Changes(in.Image.Tree, wanted)
	if err != nil {
		return in, fmt.Errorf("reading the container's files: %w", err)
	}
	in.Image, err = in.Image.withChanges(ctx, changes)
	if err != nil {
		return in, fmt.Errorf("the container's files: %w", err)
	}
	return in, in.ReadHost()
}

func (i *Image) withChanges(ctx context.Context, changes *launch.Changes) (*Image, error) {
	digest := oci.Digest(changes.Layer)
	size := int64(len(changes.Layer))
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(changes.Layer)), nil }
	source := oci.NewLayer(v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: digest, Size: size}, digest, open)
	// A store of its own keeps the container's files out of the cache.
	blob := layer.Blob{Source: source, Digest: digest, DiffID: digest, Size: size}
	top, err := layer.NewStore("").Load(ctx, []layer.Blob{blob}, i.limits, nil)
	if err != nil {
		return nil, err
	}
	top[0].Scans = nil
	top[0].HeaderHits = nil // Run time is when a secret should arrive.
	now := *i
	now.Changes = changes
	now.Layers = slices.Concat(i.Layers, top)
	now.Tree, err = rootfs.Merge(now.Layers, i.limits)
	return &now, err
}

// Built returns the layers of the image itself, without that of a container.
func (i *Image) Built() layer.Stack {
	if i.Changes != nil {
		return i.Layers[:len(i.Layers)-1]
	}
	return i.Layers
}

// filesOf returns what a mount shows. The engine knows better than this machine, which may see
// another file under the name of the source, or none.
func (s *Subject) filesOf(m launch.Mount, decisive bool) ([]rootfs.MountedFile, error) {
	files, err := m.Files(decisive, s.Limits)
	if s.Image.Changes == nil || !decisive && m.Type != launch.Volume {
		return files, err
	}
	shown, failure := s.Launch.Present.Mounted(m)
	switch {
	case failure == nil:
		return shown, nil
	case m.Type == launch.Bind:
		return files, err
	}
	return files, failure
}

// noteSkipped says which parts of a container were too large to copy.
func (s *Subject) noteSkipped() {
	if s.Image.Changes == nil {
		return
	}
	for _, dir := range s.Image.Changes.Skipped {
		s.Notes = append(s.Notes, "what was changed in "+dir+" is large, and was read only in part")
	}
}

// Guarded returns the paths that must stay closed to the agent, with links resolved.
func (s *Subject) Guarded() []string { return s.guarded() }
