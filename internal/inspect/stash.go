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

// Stash appends the content of entries to a file, with at most one pass over each layer.
func (i *Image) Stash(ctx context.Context, file *spool.File, entries []edit.Entry) (Stashed, error) {
	byLayer := map[int][]int{}
	stashed := Stashed{}
	for _, e := range entries {
		byLayer[e.Layer] = append(byLayer[e.Layer], e.Index)
	}
	for n, l := range i.Layers {
		err := l.Extract(ctx, byLayer[n], func(index int, content io.Reader) error {
			start := file.Size()
			if err := i.limits.Check(limit.ArchiveExpansion, start+l.Entries[index].Size); err != nil {
				return err // a sparse file can declare any size
			}
			size, err := io.Copy(file, content)
			stashed[edit.Entry{Layer: n, Index: index}] = io.NewSectionReader(file, start, size)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return stashed, nil
}

// Stashed holds the content of entries.
type Stashed = map[edit.Entry]*io.SectionReader

// A ReadAhead serves the rules that stop at the first file which is pending, and would so cost a
// pass over a layer for each. From the second such file on, it stashes all of the file's layer.
// The rule then reaches its end, and has asked for all its files in one batch.
type ReadAhead struct {
	Image *Image

	file   *spool.File
	layers map[int]Stashed
}

// ReadFile is [rootfs.Tree.ReadFile] for the image's tree, with or without mounts.
func (r *ReadAhead) ReadFile(ctx context.Context, tree *rootfs.Tree, name string) ([]byte, error) {
	content, err := tree.ReadFile(name)
	if !errors.Is(err, layer.ErrPending) {
		return content, err
	}
	if r.layers == nil {
		r.layers = map[int]Stashed{}
		return nil, err
	}
	f := tree.Stat(name)
	if r.layers[f.Data.Layer] == nil {
		if err := r.stash(ctx, f.Data.Layer); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.NewSectionReader(r.layers[f.Data.Layer][f.Data], 0, f.Size))
}

func (r *ReadAhead) stash(ctx context.Context, index int) (err error) {
	if r.file == nil {
		r.file, err = spool.New()
		if err != nil {
			return err
		}
	}
	var entries []edit.Entry
	for i, e := range r.Image.Layers[index].Entries {
		if e.Size > 0 && e.Size <= r.Image.limits.Of(limit.FileSize) {
			entries = append(entries, edit.Entry{Layer: index, Index: i})
		}
	}
	r.layers[index], err = r.Image.Stash(ctx, r.file, entries)
	return err
}

// Close frees the temporary file.
func (r *ReadAhead) Close() {
	if r.file != nil {
		r.file.Close()
	}
}
