//go:build unix

package main

import (
	"context"
	"encoding/json"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	registryname "github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// counting returns a way to an engine that counts the images which it exports.
func counting(t *testing.T, engine lab.Engine) (lab.Engine, *atomic.Int32) {
	var exports atomic.Int32
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(string(engine), "unix://"))
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DialContext: dial},
		Rewrite: func(r *httputil.ProxyRequest) {
			if strings.HasSuffix(r.In.URL.Path, "/get") {
				exports.Add(1)
			}
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "engine"
		},
	})
	t.Cleanup(server.Close)
	return lab.Engine("tcp://" + server.Listener.Addr().String()), &exports
}

// The repair needs a program and a file of passwords, which the cache does not hold.
const needsFiles = `-- /etc/sudoers.d/agent 0440 --
agent ALL=(ALL) NOPASSWD:ALL
-- /opt/tool 4755 --
neither text of a setting nor a script
-- /etc/shadow 0640 --
root::20000:0:99999:7:::
`

func TestAnImageIsExportedOnce(t *testing.T) {
	token := imagetest.Secret("github")
	lab.OnEachEngine(t, func(t *testing.T, direct lab.Engine) {
		engine, exports := counting(t, direct)
		dir := t.TempDir()
		run := func(wantExports int32, args string) (report struct{ Targets []any }) {
			t.Helper()
			exports.Store(0)
			output, _ := engine.Shell(t, dir, "XDG_CACHE_HOME=$PWD/cache exec imgharden "+args+" --format=json").Output()
			if err := json.Unmarshal(output, &report); err != nil || len(report.Targets) != 1 || exports.Load() != wantExports {
				t.Errorf("%s took %d exports, want %d: %v\n%s", args, exports.Load(), wantExports, err, output[:min(len(output), 300)])
			}
			return report
		}
		load := func(name, config string) string {
			name = "localhost/" + strings.ToLower(filepath.Base(filepath.Dir(dir))) + ":" + name
			tag := must.Get(registryname.NewTag(name))
			image := must.Get(imagetest.Parse(needsFiles + "-- config --\n" + config)).Image()
			must.Do(tarball.WriteToFile(filepath.Join(dir, "image.tar"), tag, image))
			direct.Run(t, nil, "load", "--input", filepath.Join(dir, "image.tar"))
			t.Cleanup(func() { direct.Run(t, nil, "rmi", name) })
			return "docker-daemon:" + name
		}

		open := load("open", `{"User": "agent"}`)
		run(1, "check "+open)
		run(0, "fix --force "+open)
		t.Cleanup(func() { direct.Run(t, nil, "rmi", strings.TrimPrefix(open, "docker-daemon:")+"-hardened") })
		if diff := cmp.Diff(run(1, "check --no-cache "+open+"-hardened"), run(0, "check "+open+"-hardened")); diff != "" {
			t.Errorf("what fix wrote (-exported +remembered):\n%s", diff)
		}

		withToken := load("token", `{"User": "agent", "Env": ["GH_TOKEN=`+token+`"], "Labels": {"password": "`+token[:12]+`"}}`)
		if diff := cmp.Diff(run(1, "check "+withToken), run(0, "check "+withToken)); diff != "" {
			t.Errorf("with a token (-exported +remembered):\n%s", diff)
		}
		must.Do(filepath.WalkDir(filepath.Join(dir, "cache"), func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(string(must.Get(os.ReadFile(name))), token[4:12]) {
				t.Errorf("%s holds the token", name)
			}
			return err
		}))
		if left := direct.Run(t, nil, "ps", "-aq", "--filter", "ancestor="+strings.TrimPrefix(open, "docker-daemon:")); left != "" {
			t.Errorf("left behind: %s", left)
		}
	})
}
