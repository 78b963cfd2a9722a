package inspect

import (
	"context"
	"errors"
	"io"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/spool"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// A ReadAhead serves the rules that stop at the first file which is pending, and would so cost a
// pass over a layer for each. From the second such file on, it unpacks the file's layer into a
// temporary file. The rule then reaches its end, and has asked for all its files in one batch.
type ReadAhead struct {
	Image *Image

	missed   bool
	file     *spool.File
	unpacked map[int]bool
	offsets  map[edit.Entry]int64
}

// ReadFile is [rootfs.Tree.ReadFile] for the image's tree, with or without mounts.
func (r *ReadAhead) ReadFile(ctx context.Context, tree *rootfs.Tree, name string) ([]byte, error) {
	content, pending := tree.ReadFile(name)
	if !errors.Is(pending, layer.ErrPending) {
		return content, pending
	}
	if !r.missed {
		r.missed = true
		return nil, pending
	}
	f := tree.Stat(name)
	if err := r.unpack(ctx, f.Data.Layer); err != nil {
		return nil, err
	}
	offset, ok := r.offsets[f.Data]
	if !ok {
		return nil, pending
	}
	return io.ReadAll(io.NewSectionReader(r.file, offset, f.Size))
}

func (r *ReadAhead) unpack(ctx context.Context, index int) error {
	if r.file == nil {
		file, err := spool.New()
		if err != nil {
			return err
		}
		r.file, r.unpacked, r.offsets = file, map[int]bool{}, map[edit.Entry]int64{}
	}
	if r.unpacked[index] {
		return nil
	}
	r.unpacked[index] = true
	l, limits := r.Image.Layers[index], r.Image.limits
	room := limits.Of(limit.ArchiveExpansion) - r.file.Size() // sparse files must not fill the disk
	var entries []int
	for i, e := range l.Entries {
		if e.Size > 0 && e.Size <= min(room, limits.Of(limit.FileSize)) {
			entries = append(entries, i)
			room -= e.Size
		}
	}
	// If the layer then fails its digest, so does the batch, which ends the check.
	return l.Extract(ctx, entries, func(entry int, content io.Reader) error {
		start := r.file.Size()
		if _, err := io.Copy(r.file, content); err != nil {
			return err
		}
		r.offsets[edit.Entry{Layer: index, Index: entry}] = start
		return nil
	})
}

// Close frees the temporary file.
func (r *ReadAhead) Close() {
	if r.file != nil {
		r.file.Close()
	}
}
