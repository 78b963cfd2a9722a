package rewrite_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

const openSudo = "-- /etc/sudoers.d/agent 0440 --\nagent ALL=(ALL) NOPASSWD:ALL\n"

func hardenTarget(t *testing.T, target lint.Target, options rewrite.Options, with ...*lint.Rule) *rewrite.Result {
	t.Helper()
	if with == nil {
		with = rules.All()
	}
	result, err := rewrite.Harden(t.Context(), target, with, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { result.Close() })
	return result
}

// harden returns an image that passed.
func harden(t *testing.T, source v1.Image, options rewrite.Options) v1.Image {
	t.Helper()
	result := hardenTarget(t, lint.Target{Image: source}, options)
	if result.Image == nil {
		t.Fatalf("fix stops: %+v %q", result.After.Targets[0].Findings, result.Plans[0].Breaks)
	}
	return result.Image
}

func plainLayer(l v1.Layer) []byte {
	r := must.Get(l.Uncompressed())
	defer r.Close()
	return must.Get(io.ReadAll(r))
}

// everyByte returns the manifest, the config and each layer, packed and unpacked.
func everyByte(image v1.Image) []byte {
	all := append(bytes.Clone(must.Get(image.RawManifest())), must.Get(image.RawConfigFile())...)
	for _, l := range must.Get(image.Layers()) {
		r := must.Get(l.Compressed())
		all = append(append(all, must.Get(io.ReadAll(r))...), plainLayer(l)...)
		r.Close()
	}
	return all
}

func requireGone(t *testing.T, image v1.Image, kinds ...string) {
	t.Helper()
	all := everyByte(image)
	for _, kind := range kinds {
		value := imagetest.Secret(kind)
		if lines := strings.Split(value, "\n"); len(lines) > 3 {
			value = lines[len(lines)/2]
		}
		if bytes.Contains(all, []byte(value[len(value)-16:])) {
			t.Errorf("the image still holds the %s secret", kind)
		}
	}
}

func headers(l v1.Layer) (all []*tar.Header) {
	for r := tar.NewReader(bytes.NewReader(plainLayer(l))); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		all = append(all, must.Get(h, err))
	}
}

func names(l v1.Layer) string {
	var all []string
	for _, h := range headers(l) {
		all = append(all, h.Name)
	}
	return strings.Join(all, " ")
}

func topLayer(image v1.Image) v1.Layer {
	layers := must.Get(image.Layers())
	return layers[len(layers)-1]
}

func decode(raw []byte) (document map[string]any) {
	err := json.Unmarshal(raw, &document)
	return must.Get(document, err)
}

// withManifest returns the image with a changed manifest.
func withManifest(image v1.Image, change func(map[string]any)) v1.Image {
	manifest := decode(must.Get(image.RawManifest()))
	change(manifest)
	return must.Get(oci.NewImage(must.Get(json.Marshal(manifest)), must.Get(image.RawConfigFile()), must.Get(image.Layers())))
}
