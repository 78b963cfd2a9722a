package transport

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// workIn gives a test an empty working directory, and fails it if it leaves a temporary file.
func workIn(t *testing.T) (home string) {
	home = lab.Isolate(t)
	temporary := t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("TMPDIR", temporary)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(temporary); len(left) > 0 {
			t.Errorf("temporary files are left: %v", left)
		}
	})
	return home
}

func mixed() v1.Image {
	return ocitest.Image("linux/amd64", ocitest.Layer("a", "plain"), ocitest.Layer("b", "gzip"), ocitest.Layer("c", "zstd"))
}

func single(name string) v1.Image { return ocitest.Image("linux/amd64", ocitest.Layer(name, "gzip")) }

func platforms() v1.ImageIndex {
	amd := single("amd")
	arm := ocitest.Image("linux/arm64", ocitest.Layer("arm", "gzip"))
	return ocitest.Index(ocitest.Child(arm, "linux/arm64"), ocitest.Child(amd, "linux/amd64"), ocitest.Attestation(amd))
}

func open(t *testing.T, name string, o Options) *Source {
	t.Helper()
	source, err := Open(t.Context(), name, o)
	if err != nil {
		t.Fatalf("opening %s: %v", name, err)
	}
	t.Cleanup(func() { source.Close() })
	return source
}

// tryRead opens a name, and reads and verifies all that it holds.
func tryRead(t *testing.T, name string, o Options) error {
	source, err := Open(t.Context(), name, o)
	if err != nil {
		return err
	}
	defer source.Close()
	if _, err := oci.Walk(source.Artifact, o.Platform, o.Limits); err != nil {
		return err
	}
	for _, b := range must.Get(blob.Gather(source.Artifact)).Blobs {
		if err := b.CopyTo(t.Context(), new(bytes.Buffer)); err != nil {
			return err
		}
	}
	return nil
}

func tryWrite(t *testing.T, name string, source *Source, a oci.Artifact, o Options) (Written, error) {
	d, err := ParseDestination(name, source, o)
	if err != nil {
		return Written{}, err
	}
	if _, err := d.Platform(t.Context()); err != nil {
		return Written{}, err
	}
	return d.Write(t.Context(), a)
}

func write(t *testing.T, name string, a oci.Artifact) Written {
	t.Helper()
	written, err := tryWrite(t, name, nil, a, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return written
}

// wantExactly fails unless name holds want, byte for byte.
func wantExactly(t *testing.T, name string, want oci.Artifact) {
	t.Helper()
	if got := open(t, name, Options{}).Artifact; must.Get(got.Digest()) != must.Get(want.Digest()) {
		t.Errorf("%s holds\n%s\nwant\n%s", name, must.Get(got.RawManifest()), must.Get(want.RawManifest()))
	}
	if err := tryRead(t, name, Options{}); err != nil {
		t.Error(err)
	}
}

// wantContent fails unless got has want's config, and layers that are true to it and to their descriptors.
func wantContent(t *testing.T, got oci.Artifact, want v1.Image) {
	t.Helper()
	image := must.Get(oci.Walk(got, nil, nil)).Images[0].Image
	if diff := cmp.Diff(string(must.Get(want.RawConfigFile())), string(must.Get(image.RawConfigFile()))); diff != "" {
		t.Fatal(diff)
	}
	for i, layer := range must.Get(image.Layers()) {
		stored := must.Get(ocitest.Stored(layer))
		diffID, _, err := v1.SHA256(must.Get(layer.Uncompressed()))
		mediaType := blob.LayerType(must.Get(image.MediaType()), must.Get(blob.Sniff(layer.Compressed)))
		if err != nil || diffID != must.Get(want.ConfigFile()).RootFS.DiffIDs[i] || oci.Digest(stored) != must.Get(layer.Digest()) ||
			int64(len(stored)) != must.Get(layer.Size()) || mediaType != must.Get(layer.MediaType()) {
			t.Errorf("layer %d is not what %+v says (%v)", i, must.Get(image.Manifest()).Layers[i], err)
		}
	}
}

// snapshot returns the content of every file and the name of every directory below the working directory.
func snapshot() map[string]string {
	files := map[string]string{}
	must.Do(filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		files[path] = oci.Digest(data).Hex
		return err
	}))
	return files
}

func blobFile(layout string, content interface{ Digest() (v1.Hash, error) }) string {
	return filepath.Join(layout, "blobs", "sha256", must.Get(content.Digest()).Hex)
}

func jsonFile(name string, v any) ocitest.File {
	return ocitest.File{Name: name, Data: must.Get(json.Marshal(v))}
}

type saved struct {
	Config           string
	RepoTags, Layers []string
}

// oldSave lays an image out as Docker did before 25, but leaves each layer's compression.
func oldSave(image v1.Image, tags ...string) ([]ocitest.File, saved) {
	entry := saved{Config: must.Get(image.ConfigName()).Hex + ".json", RepoTags: tags}
	files := []ocitest.File{{Name: entry.Config, Data: must.Get(image.RawConfigFile())}}
	for i, layer := range must.Get(image.Layers()) {
		name := fmt.Sprintf("%s%d/layer.tar", entry.Config[:63], i)
		files = append(files, ocitest.File{Name: name, Data: must.Get(ocitest.Stored(layer))})
		entry.Layers = append(entry.Layers, name)
	}
	return files, entry
}

func withTable(files []ocitest.File, entries ...saved) []byte {
	return ocitest.Tar(append(files[:len(files):len(files)], jsonFile("manifest.json", entries))...)
}

// newSave lays out root as Docker does from 25, with image as the one in manifest.json.
func newSave(t *testing.T, root oci.Artifact, image v1.Image) ([]ocitest.File, saved) {
	bundle := must.Get(blob.Gather(root))
	desc := bundle.Root()
	desc.Annotations = map[string]string{"io.containerd.image.name": "docker.io/library/agent:1", "org.opencontainers.image.ref.name": "1"}
	files := []ocitest.File{jsonFile("index.json", v1.IndexManifest{SchemaVersion: 2, Manifests: []v1.Descriptor{desc}})}
	for _, b := range append(bundle.Blobs, bundle.Manifests...) {
		var data bytes.Buffer
		must.Do(b.CopyTo(t.Context(), &data))
		files = append(files, ocitest.File{Name: "blobs/sha256/" + b.Digest.Hex, Data: data.Bytes()})
	}
	entry := saved{Config: "blobs/sha256/" + must.Get(image.ConfigName()).Hex, RepoTags: []string{"agent:1"}}
	for _, layer := range must.Get(image.Layers()) {
		entry.Layers = append(entry.Layers, "blobs/sha256/"+must.Get(layer.Digest()).Hex)
	}
	return files, entry
}
