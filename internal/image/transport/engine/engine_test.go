//go:build unix

package engine

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// serve runs an engine on a socket of its own.
func serve(t *testing.T, handler http.HandlerFunc) (socket string) {
	dir := must.Get(os.MkdirTemp("", "")) //nolint:usetesting // A test's own directory can be too long a path for a socket.
	socket = filepath.Join(dir, "sock")
	server := &httptest.Server{Listener: must.Get(net.Listen("unix", socket)), Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(func() {
		server.Close()
		os.RemoveAll(dir)
	})
	return socket
}

func called(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }
}

// reached returns the name of the engine that is found, with sockets as the usual places.
func reached(t *testing.T, sockets ...string) (string, error) {
	client, err := connect(t.Context(), sockets)
	if err != nil {
		return "", err
	}
	defer client.Close()
	return string(must.Get(client.Container(t.Context(), "any"))), nil
}

func addContext(t *testing.T, name, host string) (tlsDir string) {
	store := filepath.Join(os.Getenv("DOCKER_CONFIG"), "contexts")
	id := oci.Digest([]byte(name)).Hex
	lab.WriteFile(t, filepath.Join(store, "meta", id, "meta.json"), fmt.Sprintf(`{"Endpoints": {"docker": {"Host": %q}}}`, host))
	return filepath.Join(store, "tls", id, "docker")
}

func TestEachSettingOutranksTheLast(t *testing.T) {
	home := lab.Isolate(t)
	t.Setenv("DOCKER_HOST", "")
	stale := filepath.Join(home, "stale")
	if _, err := reached(t, stale); !errors.Is(err, ErrNoEngine) {
		t.Errorf("got %v", err)
	}
	lab.WriteFile(t, stale, "")
	usual := serve(t, called("usual"))
	want := func(name string) {
		t.Helper()
		if got, err := reached(t, stale, usual); got != name {
			t.Errorf("reached %q (%v), want %s", got, err, name)
		}
	}
	want("usual")
	t.Setenv("CONTAINER_HOST", "unix://"+serve(t, called("podman")))
	want("podman")
	addContext(t, "current", "unix://"+serve(t, called("current")))
	lab.WriteFile(t, filepath.Join(home, ".docker/config.json"), `{"currentContext": "current"}`)
	want("current")
	t.Setenv("DOCKER_CONTEXT", "named")
	_, err := reached(t, usual)
	ocitest.WantError(t, err, `"named" does not exist`)
	addContext(t, "named", "unix://"+serve(t, called("named")))
	want("named")
	t.Setenv("DOCKER_HOST", "unix://"+serve(t, called("host")))
	want("host")
	t.Setenv("DOCKER_HOST", "fd://3")
	_, err = reached(t, usual)
	ocitest.WantError(t, err, "not the address of an engine")
}

func TestMutualTLS(t *testing.T) {
	home := lab.Isolate(t)
	certificate, key := lab.Certificate(t)
	server := httptest.NewUnstartedServer(called("secure"))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must.Get(tls.LoadX509KeyPair(certificate, key))}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	host := "tcp://" + server.Listener.Addr().String()
	t.Setenv("DOCKER_HOST", host)
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	t.Setenv("DOCKER_CERT_PATH", home)
	t.Setenv("DOCKER_CONTEXT", "secure")
	_, err := reached(t)
	ocitest.WantError(t, err, "certificate")
	for _, dir := range []string{home, addContext(t, "secure", host)} {
		for name, from := range map[string]string{"ca.pem": certificate, "cert.pem": certificate, "key.pem": key} {
			lab.WriteFile(t, filepath.Join(dir, name), string(must.Get(os.ReadFile(from))))
		}
		if got, err := reached(t); got != "secure" {
			t.Errorf("with %s: %v", dir, err)
		}
		t.Setenv("DOCKER_HOST", "")
	}
}

func TestSSHRunsDialStdio(t *testing.T) {
	docker := lab.Docker(t)
	home := lab.Isolate(t)
	// This stand-in for ssh runs the remote command here.
	lab.WriteFile(t, filepath.Join(home, "ssh"), fmt.Sprintf("#!/bin/sh\nfor last; do :; done\nDOCKER_HOST=%s exec sh -c \"exec $last\"\n", docker))
	t.Setenv("PATH", home+":"+os.Getenv("PATH"))
	t.Setenv("DOCKER_HOST", "ssh://me@engine.test")
	client := must.Get(connect(t.Context(), nil))
	defer client.Close()
	if image := must.Get(client.Image(t.Context(), lab.BaseImage)); !strings.HasPrefix(image.ID, "sha256:") {
		t.Errorf("got %+v", image)
	}
}

func loader(t *testing.T, answer func(w io.Writer)) *Client {
	client := must.Get(dial(t.Context(), endpoint{host: "unix://" + serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil && r.Method == http.MethodPost {
			answer(w)
		}
	})}))
	t.Cleanup(func() { client.Close() })
	return client
}

func sendNothing(io.Writer) error { return nil }

func TestErrorsInsideALoad(t *testing.T) {
	for stream, want := range map[string]string{
		`{"stream": "a"} {"errorDetail": {"message": "no space"}}`: "no space",
		`{"error": "bad \u001b[2J layer"}`:                         `bad \x1b[2J layer`,
		`{"stream": "Error unpacking image a: b"}`:                 "unpacking",
		`{"stream": "Loaded`:                                       "broke off",
	} {
		ocitest.WantError(t, loader(t, func(w io.Writer) { fmt.Fprint(w, stream) }).Load(t.Context(), sendNothing), want)
	}
}

func TestALoadThatWasSentWholeIsAwaited(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := loader(t, func(io.Writer) { cancel() }).Load(ctx, sendNothing); err != nil {
		t.Error(err)
	}
}

func TestAContainerWithARangeOfPortsIsRead(t *testing.T) {
	const want = `{"Config": {"ExposedPorts": {"8000-8010/tcp": {}}}}`
	client := must.Get(dial(t.Context(), endpoint{host: "unix://" + serve(t, called(want))}))
	defer client.Close()
	if got, err := client.Container(t.Context(), "any"); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
