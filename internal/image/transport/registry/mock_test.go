package registry

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	mock "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func init() { firstPause = time.Millisecond }

// A misbehaviour answers a request itself, or leaves it to the sound registry by returning false.
type misbehaviour func(w http.ResponseWriter, r *http.Request) bool

// A faulty is a registry in memory that holds one image.
type faulty struct {
	t       *testing.T
	tag     name.Tag
	layer   []byte
	options Options
	sound   http.Handler
	fault   atomic.Pointer[misbehaviour]
}

func newFaulty(t *testing.T, layers ...v1.Layer) *faulty {
	return startFaulty(t, (*httptest.Server).Start, layers...)
}

func startFaulty(t *testing.T, start func(*httptest.Server), layers ...v1.Layer) *faulty {
	lab.Isolate(t)
	f := &faulty{t: t, sound: mock.New(mock.Logger(log.New(io.Discard, "", 0)))}
	f.options = Options{Insecure: true, Warn: func(message string) { t.Error("warning:", message) }}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := f.fault.Load(); fault == nil || !(*fault)(w, r) {
			f.sound.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	t.Cleanup(server.Close)
	f.tag = must.Get(name.NewTag(server.Listener.Addr().String() + "/agent:1"))
	f.options.Insecure = server.TLS != nil
	layers = append(layers, ocitest.Layer("a", "plain"))
	f.layer = must.Get(ocitest.Stored(layers[len(layers)-1]))
	must.Do(f.push(t.Context(), ocitest.Image("linux/amd64", layers...)))
	return f
}

func (f *faulty) on(method, pathPart string, answer func(w http.ResponseWriter, r *http.Request, nth int) bool) *atomic.Int32 {
	var count atomic.Int32
	f.fault.Store(new(misbehaviour(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasPrefix(r.Method, method) && strings.Contains(r.URL.Path, pathPart) && answer(w, r, int(count.Add(1)))
	})))
	return &count
}

func (f *faulty) onLayer(answer func(w http.ResponseWriter, r *http.Request, nth int) bool) *atomic.Int32 {
	return f.on(http.MethodGet, oci.Digest(f.layer).Hex, answer)
}

func (f *faulty) push(ctx context.Context, a oci.Artifact) error {
	client, err := Connect(ctx, f.tag.Context(), f.options)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Push(ctx, f.tag, must.Get(blob.Gather(a)))
}

func (f *faulty) pull(ref name.Reference) (oci.Artifact, error) {
	client, err := Connect(f.t.Context(), ref.Context(), f.options)
	if err != nil {
		return nil, err
	}
	f.t.Cleanup(func() { client.Close() })
	return client.Pull(f.t.Context(), ref, nil)
}

// read pulls and verifies the whole image.
func (f *faulty) read() error {
	a, err := f.pull(f.tag)
	if err != nil {
		return err
	}
	for _, b := range must.Get(blob.Gather(a)).Blobs {
		if err := b.CopyTo(f.t.Context(), io.Discard); err != nil {
			return err
		}
	}
	return nil
}

func (f *faulty) mustRead() {
	f.t.Helper()
	if err := f.read(); err != nil {
		f.t.Fatal(err)
	}
}

// cut sends data and then breaks the connection, or the HTTP/2 stream.
func cut(w http.ResponseWriter, data []byte) bool {
	must.Get(w.Write(data))
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func answer(w http.ResponseWriter, status int, header ...string) bool {
	for i := 0; i < len(header); i += 2 {
		w.Header().Set(header[i], header[i+1])
	}
	w.WriteHeader(status)
	return true
}
