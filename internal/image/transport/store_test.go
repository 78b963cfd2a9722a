package transport

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// countSaves puts a proxy before an engine, and points DOCKER_HOST at it.
func countSaves(t *testing.T, docker lab.Engine) *atomic.Int32 {
	var saves atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "engine"})
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(string(docker), "unix://"))
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/images/get") {
			saves.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	return &saves
}

func TestEachEngineSavesAnImageOnce(t *testing.T) {
	lab.OnEachEngine(t, func(t *testing.T, docker lab.Engine) {
		workIn(t)
		saves := countSaves(t, docker)
		unique := strings.ToLower(rand.Text())
		name := "localhost/" + unique + ":1"
		image := ocitest.Image("linux/"+runtime.GOARCH, ocitest.Layer(unique, "gzip"), ocitest.Layer("b", "zstd"))
		write(t, "docker-daemon:"+name, image)
		t.Cleanup(func() { docker.Run(t, nil, "rmi", name) })

		options := Options{Memory: memory{}}
		first := open(t, "docker-daemon:"+name, options)
		second := open(t, "docker-daemon:"+name, options)
		if must.Get(first.Artifact.Digest()) != must.Get(second.Artifact.Digest()) || saves.Load() != 1 {
			t.Errorf("the images differ, or took %d saves", saves.Load())
		}
		wantContent(t, second.Artifact, image)

		longer := ocitest.Image("linux/"+runtime.GOARCH,
			append(must.Get(second.Artifact.(v1.Image).Layers()), ocitest.Layer("top", "gzip"))...)
		must.Get(tryWrite(t, "", second, longer, Options{}))
		t.Cleanup(func() { docker.Run(t, nil, "rmi", name+"-hardened") })
		wantContent(t, open(t, "docker-daemon:"+name+"-hardened", Options{}).Artifact, longer)
	})
}

func TestTheContainerdStoreSavesAnIndexOnce(t *testing.T) {
	docker := lab.Containerd(t)
	workIn(t)
	saves := countSaves(t, docker)
	unique := strings.ToLower(rand.Text())
	name := "localhost/" + unique + ":1"
	own := "linux/" + runtime.GOARCH
	image := ocitest.Image(own, ocitest.Layer(unique, "gzip"))
	foreign := ocitest.Image("linux/s390x", ocitest.Layer(unique+"2", "gzip"))
	load := func(other ocitest.Entry) {
		write(t, "oci-archive:index.tar:"+name, ocitest.Index(ocitest.Child(image, own), other, ocitest.Attestation(image)))
		docker.Run(t, nil, "load", "--input", "index.tar")
	}
	load(ocitest.Child(foreign, "linux/s390x"))
	t.Cleanup(func() { docker.Run(t, nil, "rmi", name) })

	options := Options{Memory: memory{}}
	open(t, "docker-daemon:"+name, options)
	index := open(t, "docker-daemon:"+name, options).Artifact.(v1.ImageIndex)
	if children := must.Get(heldChildren(index)); len(children) != 3 || saves.Load() != 1 {
		t.Errorf("got %d children in %d saves", len(children), saves.Load())
	}
	wantContent(t, must.Get(index.Image(must.Get(foreign.Digest()))), foreign)

	// A load or a pull may bring more platforms under the same ID.
	load(ocitest.Child(foreign, "linux/s390x"))
	before := saves.Load()
	open(t, "docker-daemon:"+name, options)
	if saves.Load() == before {
		t.Error("the index was not saved again")
	}
}

func TestAPlatformWithoutItsContentIsAbsent(t *testing.T) {
	for missing, want := range map[string]error{
		"first second config": oci.ErrAbsent, "first second": oci.ErrAbsent, "second": blob.ErrMissing,
	} {
		t.Run(missing, func(t *testing.T) {
			workIn(t)
			first := ocitest.Layer("first", "gzip")
			second := ocitest.Layer("second", "gzip")
			other := ocitest.Image("linux/arm64", first, second)
			write(t, "oci:out", ocitest.Index(ocitest.Child(single("a"), "linux/amd64"), ocitest.Child(other, "linux/arm64")))
			files := map[string]string{
				"first": blobFile("out", first), "second": blobFile("out", second),
				"config": "out/blobs/sha256/" + must.Get(other.ConfigName()).Hex,
			}
			for name := range strings.FieldsSeq(missing) {
				must.Do(os.Remove(files[name]))
			}
			_, err := open(t, "oci:out", Options{}).Artifact.(v1.ImageIndex).Image(must.Get(other.Digest()))
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}
