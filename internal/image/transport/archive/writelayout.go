package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/rogpeppe/go-internal/lockedfile"
	"golang.org/x/sync/errgroup"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

// CheckLayout says whether [WriteLayout] can be expected to work.
func CheckLayout(path, ref string, limits limit.Set) error {
	if !exists(path) {
		return checkWritable(filepath.Dir(Resolve(path)))
	}
	held, err := os.ReadDir(path)
	isOther := func(e fs.DirEntry) bool {
		return !strings.HasPrefix(e.Name(), userfile.StagePrefix) && e.Name() != "lost+found"
	}
	if err != nil || slices.ContainsFunc(held, isOther) && !isLayout(path) {
		return fault.WithHint(fmt.Errorf("%s exists, and is neither an OCI layout nor an empty directory", path), "choose another --output")
	}
	if _, err := indexWith(path, withRef(v1.Descriptor{}, ref), limits); err != nil {
		return err
	}
	return checkWritable(path)
}

// WriteLayout adds a bundle to the layout at path, which it creates if need be. The bundle takes
// the place of the entry with the same ref, and all others stay. A layout without tags is replaced
// by a bundle without one. The early copies may be nil.
func WriteLayout(ctx context.Context, path, ref string, bundle blob.Bundle, early *EarlyCopies, limits limit.Set) error {
	path = Resolve(path)
	isNew := !exists(path)
	reserved, err := newLayoutStage(path, 0o777)
	if err != nil {
		return err
	}
	defer reserved.Close()
	stage := reserved.Path
	blobs := slices.Concat(bundle.Blobs, bundle.Manifests)
	root := withRef(bundle.Root(), ref)
	if err := stageBlobs(ctx, stage, path, blobs, early); err != nil {
		return err
	}
	if err := createWith(filepath.Join(stage, markerFile), []byte(marker)); err != nil {
		return err
	}
	if err := stageIndex(stage, path, root, limits); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if isNew {
		// Where another run has made the layout meanwhile, this one joins it.
		if err := os.Rename(stage, path); err == nil || !isLayout(path) {
			return err
		}
	}
	return merge(stage, path, blobs, root, limits)
}

// newLayoutStage makes a directory on the layout's file system.
func newLayoutStage(layout string, mode fs.FileMode) (*userfile.Stage, error) {
	dir := layout
	if !exists(layout) {
		dir = filepath.Dir(layout)
	}
	stage, err := userfile.NewStage(dir)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(stage.Path, mode); err != nil {
		stage.Close()
		return nil, err
	}
	return stage, nil
}

func stageBlobs(ctx context.Context, stage, layout string, blobs []blob.Blob, early *EarlyCopies) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, b := range blobs {
		group.Go(func() error {
			if holds(ctx, layout, b) {
				return nil
			}
			file := filepath.Join(stage, blobPath(b.Digest))
			if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
				return err
			}
			if early.move(b.Digest, file) {
				return nil
			}
			return create(file, 0o666, func(w io.Writer) error { return b.CopyTo(ctx, w) })
		})
	}
	return group.Wait()
}

// holds does not trust a file's name: a damaged copy is replaced.
func holds(ctx context.Context, layout string, b blob.Blob) bool {
	a, err := OpenDir(layout, nil)
	if err != nil {
		return false
	}
	defer a.Close()
	r, err := a.openBlob(b.Descriptor)
	if err != nil {
		return false
	}
	defer r.Close()
	return b.IsIn(ctx, r)
}

func stageIndex(stage, layout string, root v1.Descriptor, limits limit.Set) error {
	index, err := indexWith(layout, root, limits)
	if err != nil {
		return err
	}
	os.Remove(filepath.Join(stage, indexFile))
	return createWith(filepath.Join(stage, indexFile), index)
}

// merge moves the staged files into a layout, and index.json last: only then does a tag move.
func merge(stage, layout string, blobs []blob.Blob, root v1.Descriptor, limits limit.Set) error {
	if !exists(filepath.Join(layout, markerFile)) {
		if err := os.Rename(filepath.Join(stage, markerFile), filepath.Join(layout, markerFile)); err != nil {
			return err
		}
	}
	// Runs that add different tags take turns. A file system without locks still gets the image.
	if lock, err := lockedfile.OpenFile(filepath.Join(layout, markerFile), os.O_RDWR, 0); err == nil {
		defer lock.Close()
	}
	if err := stageIndex(stage, layout, root, limits); err != nil {
		return err
	}
	for _, b := range blobs {
		from := filepath.Join(stage, blobPath(b.Digest))
		to := filepath.Join(layout, blobPath(b.Digest))
		if !exists(from) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return err
		}
		if err := os.Rename(from, to); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(stage, indexFile), filepath.Join(layout, indexFile))
}

// indexWith returns the layout's index.json with root in it. Unknown fields stay.
func indexWith(layout string, root v1.Descriptor, limits limit.Set) ([]byte, error) {
	var old layoutIndex
	a, err := OpenDir(layout, limits)
	if err == nil {
		defer a.Close()
		old, err = a.readIndex()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if old.raw == nil {
		old.raw = []byte(`{"schemaVersion": 2, "mediaType": "` + types.OCIImageIndex + `"}`)
	}
	var fields map[string]json.RawMessage
	var list struct{ Manifests []json.RawMessage }
	if err := errors.Join(json.Unmarshal(old.raw, &fields), json.Unmarshal(old.raw, &list)); err != nil || fields == nil {
		return nil, blob.Damaged(fmt.Errorf("%s is not valid", indexFile))
	}
	var kept []any
	ref := root.Annotations[refAnnotation]
	for i, e := range old.entries() {
		if ref == "" && len(e.names) > 0 {
			return nil, fault.WithHint(errors.New("the output is a layout with tagged images, among which one without a tag would be lost"),
				"name a tag, as in oci:DIR:hardened")
		}
		if ref != "" && !e.answersTo(ref) {
			kept = append(kept, list.Manifests[i])
		}
	}
	fields["manifests"], err = json.Marshal(append(kept, root))
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// Replaces says whether a write under ref to the image's own layout would take the image's place.
func (i Image) Replaces(ref string) bool { return ref == "" || entry{names: i.Names}.answersTo(ref) }
