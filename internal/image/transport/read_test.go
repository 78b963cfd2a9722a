package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestEverySaveGivesTheSameImage(t *testing.T) {
	workIn(t)
	image := mixed()
	layers := must.Get(image.Layers())
	old, oldEntry := oldSave(image, "agent:1")
	docker25, entry := newSave(t, image, image)
	containerd, _ := newSave(t, ocitest.Index(ocitest.Child(image, "linux/amd64"), ocitest.Child(single("arm"), "linux/arm64").Absent(), ocitest.Attestation(image)), image)
	withManifestOf := func(layers ...v1.Layer) []byte {
		other := ocitest.Image("linux/amd64", layers...)
		raw := strings.NewReplacer(must.Get(other.ConfigName()).Hex, must.Get(image.ConfigName()).Hex).Replace(string(must.Get(other.RawManifest())))
		files, _ := newSave(t, must.Get(oci.NewImage([]byte(raw), must.Get(image.RawConfigFile()), layers)), image)
		return withTable(append(slices.Clone(docker25), files[0], files[len(files)-1]), entry)
	}
	dotted := slices.Clone(old)
	for i := range dotted {
		dotted[i].Name = "./" + dotted[i].Name
	}
	linked := append(slices.Clone(old), ocitest.File{Name: "moved", Data: old[1].Data}, ocitest.File{Name: old[1].Name, Link: "../moved"})
	for kind, archive := range map[string][]byte{
		"old":                   withTable(old, oldEntry),
		"old, with ./":          withTable(dotted, oldEntry),
		"old, with a link":      withTable(linked, oldEntry),
		"old, with a BOM":       ocitest.Tar(append(slices.Clone(old), ocitest.File{Name: "manifest.json", Data: append([]byte("\ufeff"), jsonFile("", []saved{oldEntry}).Data...)})...),
		"Docker 25":             withTable(docker25, entry),
		"25.0, empty index":     withTable(append(slices.Clone(docker25), ocitest.File{Name: "index.json", Data: []byte(`{"manifests":null}`)}), entry),
		"25.0, wrong order":     withManifestOf(layers[2], layers[0], layers[1]),
		"25.0, unsaved digests": withManifestOf(ocitest.Layer("a", "gzip"), layers[1], layers[2]),
		"containerd":            withTable(containerd, entry),
		"only an index":         ocitest.Tar(containerd...),
	} {
		for _, compression := range []string{"plain", "gzip", "zstd"} {
			t.Run(kind+", "+compression, func(t *testing.T) {
				data := ocitest.Compress(archive, compression)
				lab.WriteFile(t, "Dockerfile", string(data))
				for _, name := range []string{"Dockerfile", "docker-archive:Dockerfile", "docker-archive:Dockerfile:agent:1", "oci-archive:Dockerfile", "-"} {
					source := open(t, name, Options{Stdin: bytes.NewReader(data)})
					wantContent(t, source.Artifact, image)
					if got := source.hardenedTag(); !strings.HasSuffix(got, "agent:1-hardened") {
						t.Errorf("%s: the default output is %q", name, got)
					}
				}
			})
		}
	}
}

func TestBadArchives(t *testing.T) {
	workIn(t)
	files, entry := oldSave(mixed())
	whole := withTable(files, entry)
	other, otherEntry := oldSave(single("other"), "other:2")
	docker25, newEntry := newSave(t, mixed(), mixed())
	swapped := slices.Clone(files)
	swapped[1].Data = must.Get(ocitest.Stored(ocitest.Layer("z", "plain")))
	for want, data := range map[string][]byte{
		"it is empty":                         nil,
		"no tar archive":                      []byte(strings.Repeat("FROM debian\n", 99)),
		"neither index.json nor manifest":     ocitest.Tar(ocitest.File{Name: "etc/passwd"}),
		"compressed with xz":                  append([]byte("\xfd7zXZ\x00\x00\x04"), whole...),
		"the archive is truncated":            whole[:2000],
		"truncated":                           ocitest.Compress(whole, "gzip")[:600],
		"layer.tar\" is missing":              withTable(files[:3], entry),
		".json\" is missing":                  withTable(files[1:], entry),
		"lists 3 layers, and the archive has": withTable(files, saved{Config: entry.Config, Layers: entry.Layers[:2]}),
		"does not match its digest":           withTable(swapped, entry),
		".json\" does not match":              withTable(append(slices.Clone(files), ocitest.File{Name: entry.Config, Data: other[0].Data}), entry),
		"it lists none":                       ocitest.Tar(ocitest.File{Name: "manifest.json", Data: []byte("[]")}),
		"not the list that docker save":       ocitest.Tar(ocitest.File{Name: "manifest.json", Data: []byte("{}")}),
		`it has "@0", "other:2"`:              withTable(slices.Concat(files, other), entry, otherEntry),
		"name different images":               withTable(slices.Concat(docker25, other), otherEntry),
		"engines differ":                      withTable(slices.Concat(docker25, other), newEntry, otherEntry),
		"lies below a link":                   ocitest.Tar(ocitest.File{Name: "here", Link: "."}, ocitest.File{Name: "here/manifest.json"}),
		"--limit link-depth":                  ocitest.Tar(ocitest.File{Name: "manifest.json", Link: "manifest.json"}),
		`"../../outside" is missing`:          withTable(files, saved{Config: "../../outside"}),
	} {
		t.Run(want, func(t *testing.T) {
			lab.WriteFile(t, "image.tar", string(data))
			ocitest.WantError(t, tryRead(t, "image.tar", Options{}), want)
			ocitest.WantError(t, tryRead(t, "-", Options{Stdin: bytes.NewReader(data)}), want)
		})
	}
}

func TestBadLayouts(t *testing.T) {
	image := mixed()
	layer := blobFile("image", must.Get(image.Layers())[0])
	config := "image/blobs/sha256/" + must.Get(image.ConfigName()).Hex
	flip := func(path string) error {
		data := must.Get(os.ReadFile(path))
		data[len(data)/2] ^= 1
		return os.WriteFile(path, data, 0o600)
	}
	for name, c := range map[string]struct {
		damage func() error
		want   string
		atOpen bool
	}{
		"missing layer":    {func() error { return os.Remove(layer) }, "is missing", true},
		"cut layer":        {func() error { return os.Truncate(layer, 9) }, "truncated", true},
		"long layer":       {func() error { return os.Truncate(layer, 99999) }, "longer", true},
		"swapped layer":    {func() error { return flip(layer) }, "does not match its digest", false},
		"swapped config":   {func() error { return flip(config) }, "does not match its digest", true},
		"swapped manifest": {func() error { return flip(blobFile("image", image)) }, "does not match its digest", true},
		"missing manifest": {func() error { return os.Remove(blobFile("image", image)) }, "is missing", true},
		"missing index":    {func() error { return os.Remove("image/index.json") }, "neither index.json", true},
		"broken index":     {func() error { return os.Truncate("image/index.json", 9) }, "index.json is not valid", true},
		"directory for a blob": {func() error {
			return errors.Join(os.Remove(layer), os.Mkdir(layer, 0o700))
		}, "not a regular file", true},
		"link to the outside": {func() error {
			return errors.Join(os.Rename(layer, "outside"), os.Symlink("../../../outside", layer))
		}, "leaves the layout", true},
	} {
		t.Run(name, func(t *testing.T) {
			workIn(t)
			write(t, "oci:image", image)
			must.Do(c.damage())
			ocitest.WantError(t, tryRead(t, "image", Options{}), c.want)
			if c.atOpen {
				_, err := Open(t.Context(), "oci:image", Options{})
				ocitest.WantError(t, err, c.want)
			}
		})
	}
}

func TestLimits(t *testing.T) {
	workIn(t)
	write(t, "oci-archive:image.tar", ocitest.Index(ocitest.Child(mixed(), "linux/amd64"), ocitest.Child(single("b"), "")))
	lab.WriteFile(t, "image.tgz", string(ocitest.Compress(must.Get(os.ReadFile("image.tar")), "gzip")))
	for _, name := range []limit.Name{limit.ManifestSize, limit.ConfigSize, limit.Manifests, limit.Layers, limit.IndexSize, limit.PathLength, limit.ArchiveExpansion} {
		ocitest.WantError(t, tryRead(t, "image.tgz", Options{Limits: limit.Set{name: 1}}), "--limit "+string(name))
	}
}

func TestChoosingInALayout(t *testing.T) {
	workIn(t)
	a := single("a")
	b := ocitest.Image("linux/arm64", ocitest.Layer("b", "gzip"))
	write(t, "oci:image:one", a)
	write(t, "oci:image:same", a)
	wantExactly(t, "oci:image", a)
	write(t, "oci:image:example.test/team/b:2", b)
	wantExactly(t, "oci:image:one", a)
	wantExactly(t, "oci:image:example.test/team/b:2", b)
	wantExactly(t, "oci:image:@2", b)
	ocitest.WantError(t, tryRead(t, "oci:image", Options{}), "several images", `"one", "same", "example.test/team/b:2"`)
	ocitest.WantError(t, tryRead(t, "oci:image:none", Options{}), `named "none"`, `"one"`)

	untagged := ocitest.Index(ocitest.Child(a, "linux/amd64"), ocitest.Child(b, "linux/arm64"))
	lab.WriteFile(t, "image/index.json", string(must.Get(untagged.RawManifest())))
	wantExactly(t, "image", untagged)

	first := ocitest.Child(a, "linux/amd64")
	second := ocitest.Child(b, "linux/arm64")
	first.Annotations = map[string]string{"org.opencontainers.image.ref.name": "both"}
	second.Annotations = first.Annotations
	lab.WriteFile(t, "image/index.json", string(must.Get(ocitest.Index(first, second, ocitest.Child(a, "")).RawManifest())))
	if got := must.Get(oci.Walk(open(t, "oci:image:both", Options{}).Artifact, nil, nil)).Images; len(got) != 2 {
		t.Errorf("one tag on two platforms gives %d images", len(got))
	}
}

func TestForeignLayersAreFetchedOnlyWhenAsked(t *testing.T) {
	workIn(t)
	layer := ocitest.Layer("far", "gzip")
	requests := atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		must.Get(w.Write(must.Get(ocitest.Stored(layer))))
	}))
	defer server.Close()
	desc := must.Get(single("far").Manifest()).Layers[0]
	desc.URLs = []string{server.URL}
	write(t, "oci:image", ocitest.Image("linux/amd64", oci.NewLayer(desc, must.Get(layer.DiffID()), layer.Compressed)))
	write(t, "oci:windows", ocitest.Image("windows/amd64", oci.NewLayer(desc, must.Get(layer.DiffID()), layer.Compressed)))
	must.Do(errors.Join(os.Remove(blobFile("image", layer)), os.Remove(blobFile("windows", layer))))
	ocitest.WantError(t, tryRead(t, "windows", Options{}), "Windows image")
	ocitest.WantError(t, tryRead(t, "image", Options{}), "incomplete", "--foreign-layers")
	if requests.Load() != 0 {
		t.Error("the URL was followed unasked")
	}
	if err := tryRead(t, "image", Options{ForeignLayers: true}); err != nil || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestIsImage(t *testing.T) {
	workIn(t)
	write(t, "oci:layout", mixed())
	write(t, "docker-archive:compose.yaml", mixed())
	files, entry := oldSave(mixed())
	for _, f := range append(files, jsonFile("manifest.json", []saved{entry})) {
		lab.WriteFile(t, "unpacked/"+f.Name, string(f.Data))
	}
	wantContent(t, open(t, "unpacked", Options{}).Artifact, mixed())
	lab.WriteFile(t, "site/manifest.json", `{"name": "a web app"}`)
	lab.WriteFile(t, "site/index.json", `{}`)
	lab.WriteFile(t, "text.tar", "FROM debian\n")
	for path, want := range map[string]bool{"layout": true, "compose.yaml": true, "unpacked": true, "site": false, "text.tar": false, "none": false} {
		if IsImage(path) != want {
			t.Errorf("IsImage(%q) is not %v", path, want)
		}
	}
}

func TestBadNames(t *testing.T) {
	workIn(t)
	for name, want := range map[string]string{
		"":                                      "names no image",
		"oci:":                                  "names no image",
		"oci:none":                              "cannot open none",
		"none.tar":                              "cannot open none.tar",
		"./none":                                "cannot open ./none",
		"-":                                     "standard input",
		"Agent":                                 "not a valid image name",
		"compose.yaml":                          "cannot open compose.yaml",
		"build/Dockerfile.dev":                  "cannot open build/",
		"docker-archiv:image.tar":               "did you mean docker-archive:",
		"https://127.0.0.1/a":                   "write docker://",
		"docker://me:secret@127.0.0.1/a":        "cannot hold a login",
		"docker-daemon:agent":                   "cannot reach the container engine",
		"docker-daemon:a/../../containers/json": "not a valid image name",
		"sha256:" + strings.Repeat("a", 64):     "DOCKER_HOST",
	} {
		t.Run(name, func(t *testing.T) { ocitest.WantError(t, tryRead(t, name, Options{}), want) })
	}
}

func TestInterruptEndsABlockedRead(t *testing.T) {
	workIn(t)
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	defer w.Close()
	go func() {
		must.Get(w.Write([]byte("x")))
		cancel()
	}()
	if _, err := Open(ctx, "-", Options{Stdin: r}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
