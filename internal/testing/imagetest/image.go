package imagetest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// A Builder collects the parts of an image.
type Builder struct {
	Layers []v1.Layer
	// Config is the config's "config" object, and RawConfig holds its other members.
	Config, RawConfig map[string]any
	History           []map[string]any
}

// Image builds the image that text describes.
func Image(t testing.TB, text string) v1.Image {
	t.Helper()
	b, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return b.Image()
}

// Parse reads the directives of text.
func Parse(text string) (*Builder, error) {
	b := &Builder{
		Config:    map[string]any{"User": "agent", "Cmd": []string{"bash"}, "Env": []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}},
		RawConfig: map[string]any{"architecture": "amd64", "os": "linux", "created": "2026-01-01T00:00:00Z"},
	}
	s := &script{current: map[string]Entry{}}
	files := txtar.Parse([]byte(text)).Files
	if len(files) > 0 && files[0].Name == "scratch" {
		files = files[1:]
		b.Config["User"] = "1000"
	} else if err := b.run(s, baseFiles()); err != nil {
		return nil, err
	}
	return b, b.run(s, files)
}

func baseFiles() []txtar.File {
	files := txtar.Parse([]byte(Base)).Files
	for _, name := range slices.Sorted(maps.Keys(packaged)) {
		sums := txtar.File{Name: "/var/lib/dpkg/info/" + name + ".md5sums"}
		for _, f := range files {
			if file, _, _ := strings.Cut(f.Name, " "); slices.Contains(packaged[name], file) {
				sums.Data = fmt.Appendf(sums.Data, "%x  %s\n", md5.Sum(f.Data), file[1:])
			}
		}
		files = append(files, sums)
	}
	return files
}

func (b *Builder) run(s *script, files []txtar.File) error {
	var compression, createdBy string
	endLayer := func() {
		if compression != "" || len(s.entries) > 0 {
			b.AddLayer(Layer(Tar(s.entries...), compression), cmp.Or(createdBy, fmt.Sprintf("RUN ./step-%d.sh", len(b.Layers))))
		}
		s.entries = nil
		compression = ""
		createdBy = ""
	}
	defer endLayer()
	for _, f := range files {
		words := strings.Fields(Expand(f.Name))
		body := Expand(string(f.Data))
		var err error
		switch words[0] {
		case "layer":
			endLayer()
			compression = append(words, "gzip")[1]
			createdBy = strings.TrimSpace(body)
		case "history":
			for line := range strings.Lines(body) {
				b.History = append(b.History, map[string]any{"created_by": strings.TrimSpace(line), "empty_layer": true})
			}
		case "config":
			err = json.Unmarshal([]byte(body), &b.Config)
		case "raw-config":
			err = json.Unmarshal([]byte(body), &b.RawConfig)
		default:
			err = s.apply(words, body)
		}
		if err != nil {
			return fmt.Errorf("-- %s --: %w", f.Name, err)
		}
	}
	return nil
}

// AddLayer puts a layer on top.
func (b *Builder) AddLayer(l v1.Layer, createdBy string) {
	b.Layers = append(b.Layers, l)
	b.History = append(b.History, map[string]any{"created_by": createdBy})
}

// Image returns the OCI image.
func (b *Builder) Image() v1.Image {
	diffIDs := []v1.Hash{}
	descriptors := []v1.Descriptor{}
	for _, l := range b.Layers {
		diffIDs = append(diffIDs, must.Get(l.DiffID()))
		descriptors = append(descriptors, v1.Descriptor{MediaType: must.Get(l.MediaType()), Digest: must.Get(l.Digest()), Size: must.Get(l.Size())})
	}
	document := map[string]any{"config": b.Config, "history": b.History, "rootfs": v1.RootFS{Type: "layers", DiffIDs: diffIDs}}
	maps.Copy(document, b.RawConfig)
	config := must.Get(json.Marshal(document))
	manifest := must.Get(json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: descriptors,
		Config: v1.Descriptor{MediaType: types.OCIConfigJSON, Digest: oci.Digest(config), Size: int64(len(config))},
	}))
	return must.Get(oci.NewImage(manifest, config, b.Layers))
}

// Tar returns a tar of exactly these entries.
func Tar(entries ...Entry) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		e.Size = int64(len(e.Content))
		check(w.WriteHeader(&e.Header))
		must.Get(io.WriteString(w, e.Content))
	}
	check(w.Close())
	return out.Bytes()
}

// Layer returns a layer of a tar, compressed with "zstd", "plain" or else gzip.
func Layer(plain []byte, compression string) v1.Layer {
	blob := plain
	mediaType := types.OCIUncompressedLayer
	switch compression {
	case "plain":
	case "zstd":
		blob = must.Get(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))).EncodeAll(plain, nil)
		mediaType = types.OCILayerZStd
	default:
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		must.Get(w.Write(plain))
		check(w.Close())
		blob = out.Bytes()
		mediaType = types.OCILayer
	}
	desc := v1.Descriptor{MediaType: mediaType, Digest: oci.Digest(blob), Size: int64(len(blob))}
	return oci.NewLayer(desc, oci.Digest(plain), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(blob)), nil })
}

// check panics, as nothing that works in memory fails unless the test itself is wrong.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
