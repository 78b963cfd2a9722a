package layer

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/tarstream"
	"github.com/imgharden/imgharden/internal/image/oci"
)

// Extract hands visit the content of each of the entries, with at most one pass over the blob.
// What visit got must be discarded if the error is not nil, as the digests are verified last.
func (l *Layer) Extract(ctx context.Context, entries []int, visit func(entry int, content io.Reader) error) error {
	var missing []int
	for _, entry := range entries {
		l.record.mu.Lock()
		f := l.record.files[entry]
		l.record.mu.Unlock()
		if f == nil {
			missing = append(missing, entry)
		} else if err := visit(entry, bytes.NewReader(f.content)); err != nil {
			return err
		}
	}
	return l.extract(ctx, missing, visit)
}

func (l *Layer) extract(ctx context.Context, entries []int, visit func(int, io.Reader) error) error {
	if d := l.Blob.Directory(); d != nil {
		return l.extractFrom(ctx, d, entries, visit)
	}
	entries, err := l.extractUnpacked(ctx, slices.Compact(slices.Sorted(slices.Values(entries))), visit)
	if err != nil || len(entries) == 0 {
		return err
	}
	return l.reread(ctx, func(archive *tarstream.Reader) error {
		for i := 0; len(entries) > 0; i++ {
			header, err := archive.Next()
			if err != nil {
				return err
			}
			if i != entries[0] {
				continue
			}
			content, err := withHoles(header, archive)
			if err != nil {
				return err
			}
			if err := visit(i, content); err != nil {
				return err
			}
			entries = entries[1:]
		}
		return nil
	})
}

// maxUnpacked is the number of files past which one pass over the layer is quicker.
const maxUnpacked = 64

// extractUnpacked takes the entries one by one for as long as it can, and returns the rest.
func (l *Layer) extractUnpacked(ctx context.Context, entries []int, visit func(int, io.Reader) error) ([]int, error) {
	source, unpacked := l.Blob.Source.(oci.UnpackedLayer)
	if !unpacked || l.VisibleAt == nil || len(entries) > maxUnpacked {
		return entries, nil
	}
	for ; len(entries) > 0; entries = entries[1:] {
		name := l.VisibleAt(entries[0])
		if name == "" {
			break
		}
		content, err := source.Open(ctx, name, l.Entries[entries[0]].Size)
		if err != nil {
			break
		}
		err = visit(entries[0], content)
		content.Close()
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// reread walks the blob again, and verifies it again: the source may have changed. The plain bytes need no second
// hash, since the index vouches for what this digest unpacks to.
func (l *Layer) reread(ctx context.Context, walk func(*tarstream.Reader) error) error {
	blob := l.Blob
	blob.DiffID = v1.Hash{}
	return blob.Read(ctx, l.budget.limits, func(plain io.Reader) error { return walk(tarstream.NewReader(plain)) })
}

// withHoles returns the content of the current entry as it is unpacked.
func withHoles(header tarstream.Entry, archive *tarstream.Reader) (io.Reader, error) {
	if !header.Sparse {
		return archive, nil
	}
	expanded := tar.NewReader(io.MultiReader(bytes.NewReader(archive.Headers()), archive))
	_, err := expanded.Next()
	return expanded, err
}
