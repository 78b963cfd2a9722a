package transport

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestEngine(t *testing.T) {
	docker := lab.Docker(t)
	workIn(t)
	t.Setenv("DOCKER_HOST", string(docker))
	// The host in the name keeps a bare name that the engine lacks from reaching a real registry.
	unique := strings.ToLower(rand.Text())
	name := lab.StartRegistry(t).Host + "/" + unique
	t.Cleanup(func() {
		tags := strings.Fields(docker.Run(t, nil, "images", "--format", "{{.Repository}}:{{.Tag}}", name))
		docker.Run(t, nil, append([]string{"rmi"}, tags...)...)
	})
	id := func(name string) string {
		return strings.TrimSpace(docker.Run(t, nil, "inspect", "--format", "{{.Id}}", name))
	}
	own := "linux/" + runtime.GOARCH
	layers := []v1.Layer{ocitest.Layer(unique, "plain"), ocitest.Layer("b", "gzip"), ocitest.Layer("c", "zstd"), ocitest.Layer("b", "gzip")}
	image := ocitest.Image(own, layers...)

	if written := write(t, name, image); written.Name != name+":latest" || written.Digest.String() != id(name) {
		t.Errorf("got %+v", written)
	}
	write(t, "docker-daemon:"+name+":other", ocitest.Image(own, ocitest.Layer(unique+"2", "gzip")))
	for _, spelling := range []string{name, "docker-daemon:" + name + ":latest", "docker-daemon:" + id(name), id(name)} {
		source := open(t, spelling, Options{})
		wantContent(t, source.Artifact, image)
		_, err := ParseDestination(name, source, Options{})
		ocitest.WantError(t, err, "overwrite the source")
	}
	_, err := ParseDestination("", open(t, id(name), Options{}), Options{})
	ocitest.WantError(t, err, "--output")
	ocitest.WantError(t, tryRead(t, "docker-daemon:"+name+":none", Options{}), "not found in the local engine")
	ocitest.WantError(t, tryRead(t, name+":none", Options{}), "the local engine has no such image", "docker login")

	t.Run("a layer on top of the source", func(t *testing.T) {
		source := open(t, name, Options{})
		longer := ocitest.Image(own, append(must.Get(source.Artifact.(v1.Image).Layers()), ocitest.Layer("top", "gzip"))...)
		must.Get(tryWrite(t, "", source, longer, Options{}))
		wantContent(t, open(t, name+":latest-hardened", Options{}).Artifact, longer)

		gone := open(t, name+":other", Options{})
		docker.Run(t, nil, "rmi", name+":other")
		must.Get(tryWrite(t, name+":back", gone, gone.Artifact, Options{}))
	})
	t.Run("its own platform", func(t *testing.T) {
		foreign := ocitest.Image("linux/s390x", ocitest.Layer(unique, "plain"))
		index := ocitest.Index(ocitest.Child(foreign, "linux/s390x"), ocitest.Child(image, own), ocitest.Attestation(image))
		if written := write(t, name+":index", index); id(name+":index") != id(name) || len(written.Notes) != 1 {
			t.Errorf("got %+v", written)
		}
		for a, want := range map[oci.Artifact]string{index: own, foreign: "linux/s390x"} {
			if got := must.Get(must.Get(ParseDestination(name+":x", &Source{Artifact: a}, Options{})).Platform(t.Context())); got.String() != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
	t.Run("docker loads an archive", func(t *testing.T) {
		write(t, "docker-archive:out.tar:"+name+":archive", ocitest.Image(own, ocitest.Layer(unique+"3", "zstd")))
		docker.Run(t, nil, "load", "--input", "out.tar")
		wantContent(t, open(t, "-", Options{Stdin: strings.NewReader(docker.Run(t, nil, "save", name+":archive"))}).Artifact, ocitest.Image(own, ocitest.Layer(unique+"3", "zstd")))
	})
	t.Run("a failed load moves no tag", func(t *testing.T) {
		before := id(name)
		_, err := tryWrite(t, name, nil, changed("plain"), Options{})
		ocitest.WantError(t, err, "does not match its digest")
		_, err = tryWrite(t, name, nil, ocitest.Image(own, ocitest.Blob("application/vnd.oci.image.layer.v1.tar", must.Get(ocitest.Stored(ocitest.Layer("x", "plain"))), oci.Digest([]byte(unique)))), Options{})
		ocitest.WantError(t, err, "the engine reports")
		if id(name) != before {
			t.Error("the tag moved")
		}
	})
	t.Run("inspect", func(t *testing.T) {
		docker.Run(t, nil, "create", "--name", unique, name, "true")
		defer docker.Run(t, nil, "rm", unique)
		client := must.Get(engine.Connect(t.Context()))
		defer client.Close()
		var container, network struct{ Name string }
		must.Do(json.Unmarshal(must.Get(client.Container(t.Context(), unique)), &container))
		must.Do(json.Unmarshal(must.Get(client.Network(t.Context(), "none")), &network))
		if container.Name != "/"+unique || network.Name != "none" {
			t.Errorf("got %v and %v", container, network)
		}
		for _, missing := range []string{unique + "x", "", ".."} {
			_, err := client.Container(t.Context(), missing)
			ocitest.WantError(t, err, "not found", "docker container ls")
		}
	})
}

type memory map[string][]byte

func (m memory) Recall(name string) []byte             { return m[name] }
func (m memory) Remember(name string, document []byte) { m[name] = document }

func TestAKnownImageIsSavedOnlyForItsLayers(t *testing.T) {
	workIn(t)
	image := ocitest.Image("linux/amd64", ocitest.Layer("a", "plain"), ocitest.Layer("b", "plain"))
	files, entry := oldSave(image)
	saves := serveEngine(t, must.Get(image.ConfigName()).String(), withTable(files, entry))
	options := Options{Memory: memory{}}
	first := open(t, "docker-daemon:agent", options).Artifact
	second := open(t, "docker-daemon:agent", options).Artifact
	if must.Get(first.Digest()) != must.Get(second.Digest()) || len(saves) != 1 {
		t.Errorf("the images differ, or took %d saves", len(saves))
	}
	wantContent(t, second, image)
	if len(saves) != 2 {
		t.Errorf("the layers took %d saves", len(saves)-1)
	}
}

// serveEngine stands in for an engine with one image. The channel gets a value for each save.
func serveEngine(t *testing.T, id string, archive []byte) chan struct{} {
	saves := make(chan struct{}, 9)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/images/get") {
			fmt.Fprintf(w, `{"Id": %q}`, id)
			return
		}
		saves <- struct{}{}
		must.Get(w.Write(archive))
	}))
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	return saves
}

func TestALargeSaveIsMadeOnceAndNotHeld(t *testing.T) {
	workIn(t)
	const size = 64 << 20
	layer := ocitest.Blob("application/vnd.oci.image.layer.v1.tar", make([]byte, size), oci.Digest(nil))
	files, entry := oldSave(ocitest.Image("linux/amd64", layer))
	saves := serveEngine(t, "sha256:1", withTable(files, entry))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	saved := must.Get(open(t, "docker-daemon:agent", Options{}).Artifact.(v1.Image).Layers())[0]
	read := must.Get(io.Copy(io.Discard, must.Get(saved.Compressed()))) + must.Get(io.Copy(io.Discard, must.Get(saved.Compressed())))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; read != 2*size || len(saves) != 1 || allocated > size/8 {
		t.Errorf("read %d bytes from %d saves, and allocated %d", read, len(saves), allocated)
	}
}
