// Package sample opens and makes the OCI layouts that the benchmark reads.
package sample

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/pgzip"

	"github.com/imgharden/imgharden/internal/base/spool"
	"github.com/imgharden/imgharden/internal/secret/secrettest"
)

// Open returns the first image of a layout.
func Open(dir string) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	if len(manifest.Manifests) == 0 {
		return nil, errors.New("the layout is empty")
	}
	return index.Image(manifest.Manifests[0].Digest)
}

// WithSecret writes a copy of an image that has a token at the start of its largest layer.
func WithSecret(dir, source string) error {
	image, err := Open(source)
	if err != nil {
		return err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	largest := slices.MaxFunc(layers, func(a, b v1.Layer) int { return cmp.Compare(sizeOf(a), sizeOf(b)) })
	layers[slices.Index(layers, largest)], err = newLayer(func(w *tar.Writer, raw io.Writer) error {
		old, err := largest.Uncompressed()
		if err != nil {
			return err
		}
		defer old.Close()
		if err := addToken(w); err != nil {
			return err
		}
		_, err = io.Copy(raw, old)
		return err
	})
	if err != nil {
		return err
	}
	return write(dir, config.Config, layers...)
}

// Files writes an image with count text files of the given size, and a token after them.
func Files(dir string, count int, size int64) error {
	l, err := newLayer(func(w *tar.Writer, _ io.Writer) error {
		text := strings.Repeat("an ordinary line of a long log\n", 1<<15)
		for i := range count {
			if err := w.WriteHeader(&tar.Header{Name: fmt.Sprintf("srv/%d/file-%d.log", i/100, i), Mode: 0o644, Size: size}); err != nil {
				return err
			}
			for left := size; left > 0; left -= int64(len(text)) {
				if _, err := io.WriteString(w, text[:min(left, int64(len(text)))]); err != nil {
					return err
				}
			}
		}
		return errors.Join(addToken(w), w.Close())
	})
	if err != nil {
		return err
	}
	return write(dir, v1.Config{User: "1000:1000"}, l)
}

func addToken(w *tar.Writer) error {
	content := "GH_TOKEN=" + secrettest.Sample("github", 0) + "\n"
	if err := w.WriteHeader(&tar.Header{Name: ".env", Mode: 0o644, Size: int64(len(content))}); err != nil {
		return err
	}
	if _, err := io.WriteString(w, content); err != nil {
		return err
	}
	return w.Flush()
}

func sizeOf(l v1.Layer) int64 {
	size, _ := l.Size()
	return size
}

func newLayer(fill func(w *tar.Writer, raw io.Writer) error) (v1.Layer, error) {
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	packed := pgzip.NewWriter(file)
	if err := errors.Join(fill(tar.NewWriter(packed), packed), packed.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(file.Open, tarball.WithMediaType(types.OCILayer))
}

func write(dir string, config v1.Config, layers ...v1.Layer) error {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return err
	}
	image, err = mutate.AppendLayers(image, layers...)
	if err != nil {
		return err
	}
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return store.AppendImage(image)
}
