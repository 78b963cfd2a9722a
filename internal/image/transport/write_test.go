package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestFilesKeepEveryByteAndRepeat(t *testing.T) {
	twice := ocitest.Image("linux/amd64", ocitest.Layer("a", "plain"), ocitest.Layer("b", "gzip"), ocitest.Layer("a", "plain"))
	partial := ocitest.Index(ocitest.Child(twice, "linux/amd64"), ocitest.Child(single("gone"), "linux/arm64").Absent())
	for _, transport := range []string{"oci:", "oci-archive:", "docker-archive:"} {
		for name, a := range map[string]oci.Artifact{"image": twice, "index": platforms(), "nested": ocitest.Index(ocitest.Child(platforms(), "")), "partial": partial, "empty": ocitest.Image("linux/amd64")} {
			t.Run(transport+name, func(t *testing.T) {
				workIn(t)
				written := write(t, transport+"out", a)
				wantExactly(t, written.Name, a)
				first := snapshot()
				write(t, transport+"out", a)
				if diff := cmp.Diff(first, snapshot()); diff != "" || written.Digest != must.Get(a.Digest()) {
					t.Errorf("got the digest %s, and a second write differs:\n%s", written.Digest, diff)
				}
			})
		}
	}
}

func TestDockerArchiveInflatesZstdAndIsTagged(t *testing.T) {
	workIn(t)
	write(t, "docker-archive:in.tar:agent:1", single("a"))
	written := must.Get(tryWrite(t, "docker-archive:out.tar", open(t, "in.tar", Options{}), mixed(), Options{}))
	got := open(t, "docker-archive:out.tar:agent:1-hardened", Options{}).Artifact
	wantContent(t, got, mixed())
	if raw := string(must.Get(got.RawManifest())); strings.Contains(raw, "zstd") || !strings.Contains(raw, "x-unknown") || written.Digest != must.Get(got.Digest()) || len(written.Notes) != 1 {
		t.Errorf("got %+v and %s", written, raw)
	}
}

func TestOtherToolsReadTheFiles(t *testing.T) {
	skopeo := lab.Program(t, "skopeo")
	umoci := lab.Program(t, "umoci")
	workIn(t)
	image := ocitest.Image("linux/amd64", ocitest.Layer("a", "plain"), ocitest.Layer("b", "gzip"))
	for i, name := range []string{"oci:layout:v1", "oci-archive:oci.tar:v1", "docker-archive:docker.tar:agent:1"} {
		write(t, name, image)
		transport, _, _ := strings.Cut(name, ":")
		copied := fmt.Sprint(transport, ":copy", i)
		lab.Output(t, exec.Command(skopeo, "--insecure-policy", "copy", name, copied))
		wantContent(t, open(t, copied, Options{}).Artifact, image)
	}
	write(t, "oci:layout:index", platforms())
	lab.Output(t, exec.Command(skopeo, "--insecure-policy", "copy", "--multi-arch=system", "--preserve-digests", "--override-arch=arm64", "oci:layout:index", "oci:arm"))
	wantExactly(t, "arm", must.Get(oci.Walk(platforms(), nil, nil)).Images[0].Image)
	lab.Output(t, exec.Command(umoci, "unpack", "--rootless", "--image", "layout:v1", "bundle"))
	if got := string(must.Get(os.ReadFile("bundle/rootfs/a"))) + string(must.Get(os.ReadFile("bundle/rootfs/b"))); got != "ab" {
		t.Errorf("umoci unpacks %q", got)
	}
}

func TestLayoutKeepsOtherTags(t *testing.T) {
	workIn(t)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if _, err := tryWrite(t, fmt.Sprint("oci:out:t", i), nil, single(fmt.Sprint(i)), Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	index := strings.Replace(string(must.Get(os.ReadFile("out/index.json"))), "{", `{"x-unknown":1,`, 1)
	lab.WriteFile(t, "out/index.json", index)
	lab.WriteFile(t, blobFile("out", ocitest.Layer("1", "gzip")), strings.Repeat("x", int(must.Get(ocitest.Layer("1", "gzip").Size()))))
	write(t, "oci:out:t0", single("1"))
	for i := range 8 {
		wantExactly(t, fmt.Sprint("oci:out:t", i), single(fmt.Sprint(max(i, 1))))
	}
	if !strings.Contains(string(must.Get(os.ReadFile("out/index.json"))), "x-unknown") {
		t.Error("an unknown field of index.json is lost")
	}
}

// failing returns an image whose last layer is read through read, which stands for a source that
// changed or broke after it was checked.
func failing(compression string, read func(stored []byte) io.Reader) v1.Image {
	layer := ocitest.Layer("last", compression)
	desc := must.Get(ocitest.Image("linux/amd64", layer).Manifest()).Layers[0]
	return ocitest.Image("linux/amd64", ocitest.Layer("first", "gzip"), oci.NewLayer(desc, must.Get(layer.DiffID()), func() (io.ReadCloser, error) {
		return io.NopCloser(read(must.Get(ocitest.Stored(layer)))), nil
	}))
}

func changed(compression string) v1.Image {
	other := string(must.Get(ocitest.Stored(ocitest.Layer("lost", compression))))
	return failing(compression, func([]byte) io.Reader { return strings.NewReader(other) })
}

func TestAFailedWriteLeavesNoTrace(t *testing.T) {
	for _, name := range []string{"oci:new", "oci:old:v1", "oci:empty", "oci-archive:new.tar", "oci-archive:old.tar", "docker-archive:old.tar"} {
		t.Run(name, func(t *testing.T) {
			workIn(t)
			write(t, "oci:old:v1", single("old"))
			write(t, "oci-archive:old.tar", single("old"))
			must.Do(os.Mkdir("empty", 0o700))
			before := snapshot()
			d := must.Get(ParseDestination(name, nil, Options{}))
			for _, compression := range []string{"plain", "gzip", "zstd"} {
				_, err := d.Write(t.Context(), changed(compression))
				ocitest.WantError(t, err, "damaged")
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			interrupted := failing("gzip", func(stored []byte) io.Reader { cancel(); return strings.NewReader(string(stored)) })
			if _, err := d.Write(ctx, interrupted); !errors.Is(err, context.Canceled) {
				t.Errorf("an interrupt gives %v", err)
			}
			if diff := cmp.Diff(before, snapshot()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheSourceIsNeverOverwritten(t *testing.T) {
	workIn(t)
	write(t, "oci:tagged:v1", single("a"))
	write(t, "oci:untagged", single("a"))
	write(t, "docker-archive:in.tar", single("a"))
	must.Do(errors.Join(os.Symlink("tagged", "link"), os.Symlink("in.tar", "soft.tar"), os.Link("in.tar", "hard.tar"), os.Symlink("tagged/blobs", "deep")))
	for source, outputs := range map[string][]string{
		"oci:tagged:v1": {"oci:tagged:v1", "oci:./tagged/:v1", "oci:link:v1", "oci:tagged", "oci:deep/..:v1", "oci:" + must.Get(filepath.Abs("tagged")) + ":v1"},
		"tagged":        {"oci:tagged:v1", "oci-archive:tagged/index.json", "docker-archive:link/blobs/x", "oci-archive:deep/../index.json"},
		"untagged":      {"oci:untagged", "oci:untagged/."},
		"in.tar":        {"docker-archive:in.tar", "oci-archive:soft.tar", "docker-archive:hard.tar:other:1"},
		"-":             {"docker-archive:in.tar"},
	} {
		stdin := must.Get(os.Open("in.tar"))
		defer stdin.Close()
		for _, output := range outputs {
			t.Run(source+" to "+output, func(t *testing.T) {
				_, err := ParseDestination(output, open(t, source, Options{Stdin: stdin}), Options{})
				ocitest.WantError(t, err, "overwrite the source")
			})
		}
	}
	source := open(t, "tagged", Options{})
	must.Get(tryWrite(t, "oci:tagged:v2", source, single("b"), Options{}))
	wantExactly(t, "oci:tagged:v1", single("a"))
}

func TestBadOutputsFailEarly(t *testing.T) {
	workIn(t)
	write(t, "oci:image:v1", single("a"))
	write(t, "oci:other:v1", single("a"))
	lab.WriteFile(t, "project/main.go", "")
	for name, want := range map[string]string{
		"":                        "--output",
		"-":                       "standard output",
		"out.tar":                 "docker-archive:out.tar",
		"Agent":                   "not a valid image name",
		"oci:other":               "name a tag",
		"oci:project":             "neither an OCI layout",
		"oci:project/main.go":     "neither an OCI layout",
		"oci:out:a b":             "not a valid tag",
		"oci:none/out":            "create that directory",
		"oci-archive:none/a.tar":  "create that directory",
		"docker-archive:project":  "not a regular file",
		"docker-archive:a.tar:A!": "not a valid image name",
		"docker://127.0.0.1/a@sha256:" + strings.Repeat("a", 64): "name a tag",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseDestination(name, open(t, "image", Options{}), Options{})
			ocitest.WantError(t, err, want)
		})
	}
	_, err := must.Get(ParseDestination("agent:2", nil, Options{})).Platform(t.Context())
	ocitest.WantError(t, err, "cannot reach the container engine", "--output oci:DIR")
}
