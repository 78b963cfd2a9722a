package imagetest

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// Tree returns the merged tree of the image that text describes, with every file in memory.
func Tree(t testing.TB, text string) *rootfs.Tree {
	t.Helper()
	return TreeOf(t, Image(t, text))
}

// TreeOf returns the merged tree of an image, with every file in memory.
func TreeOf(t testing.TB, image v1.Image) *rootfs.Tree {
	t.Helper()
	stack, err := layer.NewStore("").Load(t.Context(), Blobs(image), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range stack {
		for i := range l.Entries {
			_, _ = l.Content(i) // asks for it
		}
	}
	if _, err := stack.ReadPending(t.Context()); err != nil {
		t.Fatal(err)
	}
	tree, err := rootfs.Merge(stack, nil)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

// Blobs returns the layers of a well-formed image.
func Blobs(image v1.Image) []layer.Blob {
	var blobs []layer.Blob
	for _, l := range must.Get(image.Layers()) {
		blobs = append(blobs, layer.Blob{Source: l, Digest: must.Get(l.Digest()), DiffID: must.Get(l.DiffID()), Size: must.Get(l.Size())})
	}
	return blobs
}
