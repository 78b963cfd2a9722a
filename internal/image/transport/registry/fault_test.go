package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestACutDownloadResumes(t *testing.T) {
	for protocol, start := range map[string]func(*httptest.Server){
		"HTTP/1.1": (*httptest.Server).Start,
		"HTTP/2.0": func(s *httptest.Server) { s.EnableHTTP2 = true; s.StartTLS() },
	} {
		t.Run(protocol, func(t *testing.T) {
			f := startFaulty(t, start)
			const step = 200 // More cuts than attempts: each gets further.
			requests := f.onLayer(func(w http.ResponseWriter, r *http.Request, nth int) bool {
				var from int
				if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from); err == nil {
					answer(w, http.StatusPartialContent, "Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(f.layer)-1, len(f.layer)))
				}
				if from != (nth-1)*step || r.Proto != protocol {
					t.Errorf("request %d is for byte %d over %s", nth, from, r.Proto)
				}
				return cut(w, f.layer[from:min(from+step, len(f.layer))])
			})
			f.mustRead()
			if requests.Load() <= attempts {
				t.Errorf("only %d requests", requests.Load())
			}
		})
	}
}

func TestADownloadRestartsWithoutRanges(t *testing.T) {
	f := newFaulty(t)
	f.onLayer(func(w http.ResponseWriter, _ *http.Request, nth int) bool {
		return cut(w, f.layer[:min(700*nth, len(f.layer))])
	})
	f.mustRead()
	f.on(http.MethodGet, "manifests", func(w http.ResponseWriter, _ *http.Request, nth int) bool { return nth == 1 && cut(w, []byte("{")) })
	f.mustRead()
}

func TestBadDownloads(t *testing.T) {
	for want, serve := range map[string]func(w http.ResponseWriter, layer []byte){
		"broke off 5 times": func(w http.ResponseWriter, layer []byte) { cut(w, layer[:99]) },
		"truncated":         func(w http.ResponseWriter, layer []byte) { must.Get(w.Write(layer[:99])) },
		"longer":            func(w http.ResponseWriter, layer []byte) { must.Get(w.Write(append(layer, 1))) },
		"does not match":    func(w http.ResponseWriter, layer []byte) { must.Get(w.Write(bytes.ToUpper(layer))) },
		"is missing":        func(w http.ResponseWriter, _ []byte) { answer(w, http.StatusNotFound) },
		"503":               func(w http.ResponseWriter, _ []byte) { answer(w, http.StatusServiceUnavailable) },
		"wrong part": func(w http.ResponseWriter, _ []byte) {
			answer(w, http.StatusPartialContent, "Content-Range", "bytes 5-9/10")
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFaulty(t)
			f.onLayer(func(w http.ResponseWriter, _ *http.Request, _ int) bool { serve(w, f.layer); return true })
			ocitest.WantError(t, f.read(), want)
		})
	}
}

func TestManifestsAreVerifiedAndBounded(t *testing.T) {
	f := newFaulty(t)
	digest := must.Get(must.Get(f.pull(f.tag)).Digest()).String()
	f.on(http.MethodGet, "manifests", func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		must.Get(w.Write(must.Get(ocitest.Image("linux/arm64").RawManifest())))
		return true
	})
	_, err := f.pull(f.tag.Context().Digest(digest))
	ocitest.WantError(t, err, "does not match its digest")
	f.on(http.MethodGet, "manifests", func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		for {
			if _, err := w.Write(make([]byte, 1<<16)); err != nil {
				return true
			}
		}
	})
	ocitest.WantError(t, f.read(), "--limit manifest-size")
}

func TestRetryAfter(t *testing.T) {
	f := newFaulty(t)
	asked := make(chan time.Time, 2)
	f.onLayer(func(w http.ResponseWriter, _ *http.Request, nth int) bool {
		asked <- time.Now()
		return nth == 1 && answer(w, http.StatusTooManyRequests, "Retry-After", "1")
	})
	f.mustRead()
	if first := <-asked; (<-asked).Sub(first) < time.Second {
		t.Error("the pause was cut short")
	}
	for _, path := range []string{"/v2/", "manifests", "blobs"} {
		for _, value := range []string{"121", strings.Repeat("9", 30), time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
			f.on(http.MethodGet, path, func(w http.ResponseWriter, _ *http.Request, _ int) bool {
				return answer(w, http.StatusTooManyRequests, "Retry-After", value)
			})
			ocitest.WantError(t, f.read(), "Retry-After", "--limit retry-after")
		}
	}
}

func TestAStallTimesOut(t *testing.T) {
	f := newFaulty(t)
	f.options.Limits = limit.Set{limit.Stall: 1}
	for _, sent := range []int{0, 99} {
		f.onLayer(func(w http.ResponseWriter, r *http.Request, _ int) bool {
			if sent > 0 {
				must.Get(w.Write(f.layer[:sent]))
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
			return true
		})
		ocitest.WantError(t, f.read(), "timed out", "--limit stall")
	}
	f.fault.Store(nil)
	slow := must.Get(must.Get(must.Get(f.pull(f.tag)).(v1.Image).Layers())[0].Compressed())
	defer slow.Close()
	time.Sleep(1200 * time.Millisecond)
	if _, err := io.ReadAll(slow); err != nil {
		t.Errorf("a slow reader counts as a stall: %v", err)
	}
}

func TestLayersAreFetchedOnDemandAndNeverBlockEachOther(t *testing.T) {
	var layers []v1.Layer
	for i := range 11 {
		layers = append(layers, ocitest.Layer(fmt.Sprint(i), "plain"))
	}
	f := newFaulty(t, layers...)
	requests := f.on("", "blobs", func(http.ResponseWriter, *http.Request, int) bool { return false })
	image := must.Get(f.pull(f.tag)).(v1.Image)
	if requests.Load() != 1 {
		t.Errorf("%d blobs were fetched, not just the config", requests.Load())
	}
	for _, layer := range must.Get(image.Layers()) {
		defer must.Get(layer.Compressed()).Close()
	}
	f.mustRead()
}

func TestPushFaults(t *testing.T) {
	f := newFaulty(t)
	before := must.Get(must.Get(f.pull(f.tag)).Digest())
	next := ocitest.Image("linux/amd64", ocitest.Layer("next", "gzip"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, method := range []string{http.MethodPost, http.MethodPatch, http.MethodPut} {
		f.on(method, "", func(w http.ResponseWriter, _ *http.Request, _ int) bool {
			return answer(w, http.StatusInternalServerError)
		})
		ocitest.WantError(t, f.push(ctx, next), "500")
	}
	f.on(http.MethodPatch, "", func(http.ResponseWriter, *http.Request, int) bool { cancel(); return false })
	if err := f.push(ctx, next); !errors.Is(err, context.Canceled) || must.Get(must.Get(f.pull(f.tag)).Digest()) != before {
		t.Errorf("got %v, or the tag moved", err)
	}
	f.on(http.MethodPatch, "", func(w http.ResponseWriter, _ *http.Request, nth int) bool {
		if nth == 1 {
			panic(http.ErrAbortHandler)
		}
		return nth == 2 && answer(w, http.StatusTooManyRequests, "Retry-After", "0")
	})
	must.Do(f.push(t.Context(), ocitest.Image("linux/amd64", ocitest.Layer("last", "gzip"))))
	f.mustRead()
}

func TestARefusedMountBecomesAnUpload(t *testing.T) {
	f := newFaulty(t)
	source := must.Get(f.pull(f.tag))
	f.tag = f.tag.Registry.Repo("other").Tag("1")
	uploads := 0
	f.on("", "other/blobs", func(w http.ResponseWriter, r *http.Request, _ int) bool {
		if r.Method == http.MethodPatch && r.ContentLength == int64(len(f.layer)) {
			uploads++
		}
		return r.Method == http.MethodHead && answer(w, http.StatusNotFound) || r.URL.Query().Has("mount") && answer(w, http.StatusForbidden)
	})
	if err := f.push(t.Context(), source); err != nil || uploads != 1 {
		t.Errorf("got %v after %d uploads", err, uploads)
	}
}

// The policy is judged apart from any connection, so that a fault in it sends nothing anywhere.
func TestWhereRequestsMayGo(t *testing.T) {
	for _, c := range []struct {
		origin, target string
		insecure, want bool
	}{
		{"localhost", "http://127.0.0.2:5000", false, true},
		{"a.localhost", "http://[::1]:5000", false, true},
		{"registry.test", "https://10.0.0.9", false, true},
		{"10.0.0.9", "http://10.0.0.9", false, false},
		{"10.0.0.9", "http://10.0.0.9", true, true},
		{"localhost", "http://token.test", false, false},
		{"registry.test", "http://localhost.test", false, false},
		{"registry.test", "https://localhost", true, false},
		{"registry.test", "https://[::ffff:127.0.0.1]", true, false},
		{"registry.test", "https://0.0.0.0", true, false},
		{"", "https://[fe80::1]", true, false},
	} {
		w := wire{origin: c.origin, insecure: c.insecure}
		if err := w.permit(must.Get(url.Parse(c.target))); (err == nil) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
