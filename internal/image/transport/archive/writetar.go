package archive

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

const marker = `{"imageLayoutVersion":"1.0.0"}`

// Packed is an OCI layout in one tar. The same value always gives the same bytes.
type Packed struct {
	blob.Bundle
	// Ref names the image, if it is not empty.
	Ref string
	// Docker is the image that docker load takes from the archive. Ref is then a full image name.
	Docker v1.Image
}

// Stream writes the archive to w. The tables of contents come last, so that a stream that
// breaks off holds no image.
func (p Packed) Stream(ctx context.Context, w io.Writer) error {
	tables, err := p.tables()
	if err != nil {
		return err
	}
	tw := tar.NewWriter(w)
	dirs := map[string]bool{}
	for _, b := range slices.Concat(p.Blobs, p.Manifests) {
		for _, dir := range []string{"blobs", path.Dir(blobPath(b.Digest))} {
			if !dirs[dir] {
				dirs[dir] = true
				if err := tw.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755, ModTime: time.Unix(0, 0)}); err != nil {
					return err
				}
			}
		}
		if err := tw.WriteHeader(fileHeader(blobPath(b.Digest), b.Size)); err != nil {
			return err
		}
		if err := b.CopyTo(ctx, tw); err != nil {
			return err
		}
	}
	for _, table := range tables {
		if err := tw.WriteHeader(fileHeader(table.name, int64(len(table.data)))); err != nil {
			return err
		}
		if _, err := tw.Write(table.data); err != nil {
			return err
		}
	}
	return tw.Close()
}

func fileHeader(name string, size int64) *tar.Header {
	return &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644, ModTime: time.Unix(0, 0)}
}

type table struct {
	name string
	data []byte
}

func (p Packed) tables() ([]table, error) {
	root := withRef(p.Root(), p.Ref)
	tables := []table{{markerFile, []byte(marker)}}
	if p.Docker != nil {
		saved, err := p.savedImage()
		if err != nil {
			return nil, err
		}
		tables = append(tables, table{legacyFile, saved})
		if tag, err := name.NewTag(p.Ref); err == nil {
			root.Annotations = map[string]string{nameAnnotation: fullName(tag), refAnnotation: tag.TagStr()}
		}
	}
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{root}})
	return append(tables, table{indexFile, index}), err
}

func (p Packed) savedImage() ([]byte, error) {
	manifest, err := p.Docker.Manifest()
	if err != nil {
		return nil, err
	}
	saved := savedImage{Config: blobPath(manifest.Config.Digest), Layers: []string{}}
	if p.Ref != "" {
		saved.RepoTags = []string{p.Ref}
	}
	for _, layer := range manifest.Layers {
		saved.Layers = append(saved.Layers, blobPath(layer.Digest))
	}
	return json.Marshal([]savedImage{saved})
}

func withRef(desc v1.Descriptor, ref string) v1.Descriptor {
	if ref != "" {
		desc.Annotations = map[string]string{refAnnotation: ref}
	}
	return desc
}

// fullName spells a name as containerd stores it.
func fullName(tag name.Tag) string {
	if rest, ok := strings.CutPrefix(tag.Name(), name.DefaultRegistry+"/"); ok {
		return "docker.io/" + rest
	}
	return tag.Name()
}
