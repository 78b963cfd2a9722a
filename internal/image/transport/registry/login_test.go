package registry

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestTokensAreRenewedAndStayWithTheRegistry(t *testing.T) {
	f := newFaulty(t)
	password := rand.Text()
	var issued, mayPush atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, given, _ := r.BasicAuth(); {
		case r.URL.Path == "/storage" && r.Header.Get("Authorization") != "":
			t.Error("a redirect carried the token")
		case r.URL.Path == "/storage":
			must.Get(w.Write(f.layer))
		case given != password:
			http.Error(w, "no such password: "+given, http.StatusUnauthorized)
		default:
			if slices.Contains(r.URL.Query()["scope"], "repository:agent:push,pull") {
				mayPush.Store(1)
			}
			fmt.Fprintf(w, `{"token": "t%d"}`, issued.Add(1))
		}
	}))
	defer other.Close()
	f.on("", "", func(w http.ResponseWriter, r *http.Request, nth int) bool {
		if nth == 3 {
			issued.Add(1)
		}
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer t", issued.Load()) {
			return answer(w, http.StatusUnauthorized, "WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="lab"`, other.URL))
		}
		return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, oci.Digest(f.layer).Hex) &&
			answer(w, http.StatusTemporaryRedirect, "Location", other.URL+"/storage")
	})
	t.Setenv("DOCKER_AUTH_CONFIG", lab.AuthJSON(f.tag.RegistryStr(), "me", password))
	f.mustRead()
	if mayPush.Load() != 0 || issued.Load() != 3 {
		t.Errorf("a pull asked to push, or took %d tokens", issued.Load())
	}
	if err := f.push(t.Context(), ocitest.Image("linux/amd64")); err != nil || mayPush.Load() != 1 {
		t.Errorf("got %v", err)
	}
	t.Setenv("DOCKER_AUTH_CONFIG", lab.AuthJSON(f.tag.RegistryStr(), "me", "mistyped"))
	err := f.read()
	ocitest.WantError(t, err, "refused the login")
	if strings.Contains(err.Error(), "mistyped") {
		t.Errorf("the error holds the password: %v", err)
	}
}

func TestFindLogin(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helpers are shell scripts")
	}
	const docker, podman, host = ".docker/config.json", "run/containers/auth.json", "registry.test"
	login := func(key, user string) string { return lab.AuthJSON(key, user, "password") }
	helper := func(script string) map[string]string {
		return map[string]string{docker: `{"credsStore": "lab"}`, "docker-credential-lab": "#!/bin/sh\n" + script}
	}
	for test, c := range map[string]struct {
		repository    string
		files         map[string]string
		want, warning string
	}{
		"Docker's":                 {host, map[string]string{docker: login(host, "a")}, "a", ""},
		"as a URL, with a BOM":     {host, map[string]string{docker: "\ufeff" + login("https://"+host+"/v2/", "a") + "\r\n"}, "a", ""},
		"another port's":           {host + ":5000", map[string]string{docker: login(host, "a")}, "", ""},
		"Docker Hub":               {"docker.io", map[string]string{docker: login(authn.DefaultAuthKey, "a")}, "a", ""},
		"podman's behind Docker's": {host, map[string]string{docker: "{}", podman: login(host, "b")}, "b", ""},
		"podman's lasting one":     {"docker.io", map[string]string{docker: "", ".config/containers/auth.json": login("docker.io/team", "b")}, "b", ""},
		"another namespace's":      {host, map[string]string{podman: login(host+"/tea", "b")}, "", ""},
		"the named file first":     {host, map[string]string{docker: login(host, "a"), "named.json": login(host, "c")}, "c", ""},
		"a broken file":            {host, map[string]string{docker: "{secret", podman: login(host, "b")}, "b", "not valid JSON"},
		"a broken entry":           {host, map[string]string{docker: `{"auths": {"` + host + `": {"auth": "secret!"}}}`}, "", "malformed"},
		"a helper":                 {host, helper(`echo "{\"Username\": \"$1 $(cat)\", \"Secret\": \"x\"}"`), "get " + host, ""},
		"a helper without one":     {host, helper("echo credentials not found in native keychain; exit 1"), "", ""},
		"a helper that fails":      {host, helper("echo secret; exit 1"), "", "failed"},
		"a helper that hangs":      {host, helper("exec sleep 99"), "", "no answer"},
		"a missing helper":         {host, map[string]string{docker: `{"credHelpers": {"` + host + `": "gone"}}`}, "", "not installed"},
	} {
		t.Run(test, func(t *testing.T) {
			home := lab.Isolate(t)
			t.Setenv("PATH", home+string(os.PathListSeparator)+os.Getenv("PATH"))
			t.Setenv("REGISTRY_AUTH_FILE", filepath.Join(home, "named.json"))
			for path, text := range c.files {
				lab.WriteFile(t, filepath.Join(home, path), text)
			}
			var user, warning string
			o := Options{Warn: func(message string) { warning += message }}
			if c.warning == "no answer" {
				o.Limits = limit.Set{limit.Stall: 1}
			}
			if found := findLogin(t.Context(), must.Get(name.NewRepository(c.repository+"/team/agent")), o); found != nil {
				user = found.Username
			}
			if user != c.want || !strings.Contains(warning, c.warning) || (warning == "") != (c.warning == "") || strings.Contains(warning, "secret") {
				t.Errorf("got the user %q and the warning %q", user, warning)
			}
		})
	}
}

func TestATokenIsRenewedBeforeItExpires(t *testing.T) {
	f := newFaulty(t)
	var issued atomic.Int32
	f.on("", "", func(w http.ResponseWriter, r *http.Request, _ int) bool {
		switch r.Header.Get("Authorization") {
		case fmt.Sprint("Bearer t", issued.Load()):
			return false
		case "":
		default:
			return answer(w, http.StatusBadRequest)
		}
		if r.URL.Path == "/token" {
			fmt.Fprintf(w, `{"token": "t%d", "expires_in": 1}`, issued.Add(1))
			return true
		}
		return answer(w, http.StatusUnauthorized, "WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token"`, r.Host))
	})
	image := must.Get(f.pull(f.tag))
	time.Sleep(time.Second)
	issued.Add(1)
	if err := must.Get(blob.Gather(image)).Blobs[0].CopyTo(t.Context(), io.Discard); err != nil {
		t.Error(err)
	}
}

func TestARateLimitSuggestsALogin(t *testing.T) {
	f := newFaulty(t)
	f.on(http.MethodGet, "manifests", func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		return answer(w, http.StatusTooManyRequests)
	})
	if err := f.read(); !strings.Contains(fault.Hint(err), "docker login") {
		t.Errorf("got %v with the hint %q", err, fault.Hint(err))
	}
}
