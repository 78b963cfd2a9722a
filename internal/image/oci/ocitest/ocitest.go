// Package ocitest builds manifests and indexes for tests of reading and writing.
package ocitest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// WantError fails the test unless the message or hint of err holds each text, and there is a hint.
func WantError(t testing.TB, err error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", texts)
	}
	hint := fault.Hint(err)
	for _, text := range texts {
		if !strings.Contains(err.Error()+"\n"+hint, text) || hint == "" {
			t.Errorf("got %q with the hint %q, want %q and a hint", err, hint, text)
		}
	}
}

// A File is a member of a tar. It is a symbolic link if Link is set.
type File struct {
	Name string
	Data []byte
	Link string
}

// Tar returns a tar of the files.
func Tar(files ...File) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		header := &tar.Header{Name: f.Name, Size: int64(len(f.Data)), Mode: 0o644, Linkname: f.Link}
		if f.Link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		must.Do(w.WriteHeader(header))
		must.Get(w.Write(f.Data))
	}
	must.Do(w.Close())
	return out.Bytes()
}

// Compress takes "gzip", "zstd" or "plain".
func Compress(data []byte, compression string) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch compression {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zstd":
		w = must.Get(zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1)))
	default:
		return data
	}
	must.Get(w.Write(data))
	must.Do(w.Close())
	return out.Bytes()
}

// Blob returns a layer that holds data as it is.
func Blob(mediaType types.MediaType, data []byte, diffID v1.Hash) v1.Layer {
	desc := v1.Descriptor{MediaType: mediaType, Digest: oci.Digest(data), Size: int64(len(data))}
	return oci.NewLayer(desc, diffID, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
}

// Layer returns an OCI layer with one file, which holds its own name.
func Layer(name, compression string) v1.Layer {
	plain := Tar(File{Name: name, Data: []byte(name)})
	mediaType := strings.TrimSuffix(string(types.OCIUncompressedLayer)+"+"+compression, "+plain")
	return Blob(types.MediaType(mediaType), Compress(plain, compression), oci.Digest(plain))
}

// Image returns an image of the layers' family. Its manifest and config each have a field that no
// specification knows.
func Image(platform string, layers ...v1.Layer) v1.Image {
	manifestType := types.OCIManifestSchema1
	configType := types.OCIConfigJSON
	descriptors := []v1.Descriptor{}
	diffIDs := []v1.Hash{}
	for _, layer := range layers {
		desc := must.Get(partial.Descriptor(layer))
		descriptors = append(descriptors, *desc)
		diffIDs = append(diffIDs, must.Get(layer.DiffID()))
		if strings.Contains(string(desc.MediaType), types.DockerVendorPrefix) {
			manifestType = types.DockerManifestSchema2
			configType = types.DockerConfigJSON
		}
	}
	p := must.Get(v1.ParsePlatform(platform))
	config := must.Get(json.Marshal(map[string]any{
		"os": p.OS, "architecture": p.Architecture, "variant": p.Variant, "x-unknown": "kept",
		"config": struct{}{}, "rootfs": v1.RootFS{Type: "layers", DiffIDs: diffIDs},
	}))
	manifest := must.Get(json.MarshalIndent(map[string]any{
		"schemaVersion": 2, "mediaType": manifestType, "layers": descriptors, "x-unknown": "kept",
		"config": v1.Descriptor{MediaType: configType, Digest: oci.Digest(config), Size: int64(len(config))},
	}, "", " "))
	return must.Get(oci.NewImage(manifest, config, layers))
}

// Attestation returns an entry for provenance, as BuildKit attaches it to an image.
func Attestation(subject oci.Artifact) Entry {
	digest := must.Get(subject.Digest()).String()
	statement := []byte(`{"subject": "` + digest + `"}`)
	e := Child(Image("unknown/unknown", Blob("application/vnd.in-toto+json", statement, oci.Digest(statement))), "unknown/unknown")
	e.Annotations = map[string]string{oci.SubjectAnnotation: digest, "vnd.docker.reference.type": "attestation-manifest"}
	return e
}

// An Entry is a child of an index. It is absent if Artifact is nil.
type Entry struct {
	v1.Descriptor
	Artifact oci.Artifact
}

// Child returns the entry that lists a under a platform, which may be empty.
func Child(a oci.Artifact, platform string) Entry {
	e := Entry{v1.Descriptor{MediaType: must.Get(a.MediaType()), Digest: must.Get(a.Digest()), Size: must.Get(a.Size())}, a}
	if platform != "" {
		e.Platform = must.Get(v1.ParsePlatform(platform))
	}
	return e
}

// Absent returns the entry without its content.
func (e Entry) Absent() Entry { return Entry{Descriptor: e.Descriptor} }

// Index returns an annotated OCI index.
func Index(entries ...Entry) v1.ImageIndex {
	manifest := v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{},
		Annotations: map[string]string{"org.example.note": "kept"},
	}
	children := map[v1.Hash]oci.Artifact{}
	for _, e := range entries {
		manifest.Manifests = append(manifest.Manifests, e.Descriptor)
		if e.Artifact != nil {
			children[e.Digest] = e.Artifact
		}
	}
	return must.Get(oci.NewIndex(must.Get(json.Marshal(manifest)), children))
}

// Stored returns a layer's blob.
func Stored(layer v1.Layer) ([]byte, error) {
	r, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
