package transport

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestRegistry(t *testing.T) {
	home := workIn(t)
	registry := lab.StartRegistry(t)
	at := "docker://" + registry.Host
	ocitest.WantError(t, tryRead(t, at+"/team/agent", Options{}), "without a login", "docker login "+registry.Host)
	lab.WriteFile(t, filepath.Join(home, ".docker/config.json"), lab.AuthJSON(registry.Host, registry.User, "wrong"))
	_, err := tryWrite(t, at+"/team/agent", nil, single("a"), Options{})
	ocitest.WantError(t, err, "refused the login", "401")
	_, err = must.Get(ParseDestination(at+"/team/agent", nil, Options{})).Platform(t.Context())
	ocitest.WantError(t, err, "refused the login")
	registry.Login(t, home)

	t.Run("an index is kept", func(t *testing.T) {
		written := write(t, at+"/team/agent:1", platforms())
		wantExactly(t, written.Name, platforms())
		wantExactly(t, registry.Host+"/team/agent@"+written.Digest.String(), platforms())
		raw := lab.Output(t, exec.Command(lab.Program(t, "skopeo"), "inspect", "--raw", "--tls-verify=false", "--creds", registry.User+":"+registry.Password, written.Name))
		if oci.Digest([]byte(raw)) != written.Digest {
			t.Errorf("skopeo reads %s", raw)
		}
		ocitest.WantError(t, tryRead(t, at+"/team/agent:none", Options{}), "not found")
	})
	t.Run("only plain layers are compressed", func(t *testing.T) {
		plain := must.Get(ocitest.Stored(ocitest.Layer("d", "plain")))
		docker := ocitest.Image("linux/amd64", ocitest.Blob(types.DockerUncompressedLayer, plain, oci.Digest(plain)))
		mislabelled := ocitest.Image("linux/amd64", ocitest.Blob(types.OCILayer, plain, oci.Digest(plain)), ocitest.Blob(types.OCIUncompressedLayer, ocitest.Compress(plain, "zstd"), oci.Digest(plain)))
		for _, image := range []v1.Image{docker, mislabelled, mixed()} {
			written := write(t, at+"/plain:1", image)
			got := open(t, written.Name, Options{}).Artifact
			wantContent(t, got, image)
			if must.Get(got.Digest()) != written.Digest || write(t, at+"/plain:2", image).Digest != written.Digest || must.Get(got.MediaType()) != must.Get(image.MediaType()) {
				t.Errorf("got %+v", written)
			}
		}
		layers := must.Get(open(t, at+"/plain:1", Options{}).Artifact.(v1.Image).Manifest()).Layers
		if layers[0].MediaType != types.OCILayer || layers[1].Digest != must.Get(ocitest.Layer("b", "gzip").Digest()) || layers[2].Digest != must.Get(ocitest.Layer("c", "zstd").Digest()) {
			t.Errorf("got %+v", layers)
		}
	})
	t.Run("what a registry cannot hold leaves the index", func(t *testing.T) {
		written := write(t, at+"/partial:1", ocitest.Index(ocitest.Child(mixed(), "linux/amd64"), ocitest.Child(single("gone"), "linux/arm64").Absent(), ocitest.Attestation(mixed())))
		index := must.Get(open(t, written.Name, Options{}).Artifact.(v1.ImageIndex).IndexManifest())
		if len(index.Manifests) != 1 || index.Manifests[0].Platform == nil || len(index.Annotations) != 1 || len(written.Notes) != 2 {
			t.Errorf("got %+v and %q", index, written.Notes)
		}
	})
	t.Run("layers are mounted", func(t *testing.T) {
		write(t, at+"/from:1", single("shared"))
		source := open(t, at+"/from:1", Options{})
		must.Get(tryWrite(t, at+"/to:1", source, source.Artifact, Options{}))
		digest := must.Get(ocitest.Layer("shared", "gzip").Digest())
		if log := registry.Log(t); strings.Contains(log, "GET /v2/from/blobs/"+digest.String()) || !strings.Contains(log, "mount=sha256%3A"+digest.Hex) {
			t.Error("the layer was copied")
		}
		wantExactly(t, at+"/to:1", single("shared"))
		_, err := ParseDestination(strings.Replace(at, "127.0.0.1", "localhost", 1)+"/from:1", source, Options{})
		ocitest.WantError(t, err, "overwrite the source")
		if got := must.Get(ParseDestination("", source, Options{})).String(); got != registry.Host+"/from:1-hardened" {
			t.Errorf("the default output is %s", got)
		}
	})
	t.Run("a changed source moves no tag", func(t *testing.T) {
		write(t, at+"/kept:1", single("old"))
		for _, compression := range []string{"plain", "gzip"} {
			_, err := tryWrite(t, at+"/kept:1", nil, changed(compression), Options{})
			ocitest.WantError(t, err, "damaged")
		}
		wantExactly(t, at+"/kept:1", single("old"))
	})
}

func TestPrivateAuthority(t *testing.T) {
	home := workIn(t)
	registry := lab.StartTLSRegistry(t)
	registry.Login(t, home)
	name := "docker://" + registry.Host + "/agent"
	ocitest.WantError(t, tryRead(t, name, Options{}), "certificate", "--ca-file")
	ocitest.WantError(t, tryRead(t, name, Options{CAFile: "none.pem"}), "none.pem", "PEM")
	must.Get(tryWrite(t, name, nil, single("a"), Options{CAFile: registry.CAFile}))
	if err := tryRead(t, name, Options{Insecure: true}); err != nil {
		t.Error(err)
	}
	lab.WriteFile(t, filepath.Join(home, ".docker/certs.d", registry.Host, "ca.crt"), "\ufeff"+strings.ReplaceAll(string(must.Get(os.ReadFile(registry.CAFile))), "\n", "\r\n"))
	wantExactly(t, name, single("a"))
}
