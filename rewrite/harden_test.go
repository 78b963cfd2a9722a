package rewrite_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

func TestCleanImageIsUnchanged(t *testing.T) {
	source := imagetest.Image(t, "")
	for _, user := range []string{"", "agent", "1000"} {
		if fixed := harden(t, source, rewrite.Options{Options: lint.Options{User: user}}); must.Get(fixed.Digest()) != must.Get(source.Digest()) {
			t.Errorf("with the user %q, the digest changed", user)
		}
	}
}

func TestSameInputGivesSameDigest(t *testing.T) {
	filler := strings.Repeat("more than one block of the compressor\n", 100_000)
	source := imagetest.Image(t, openSudo+"-- /opt/a --\n<<github>>\n"+filler+"-- layer zstd --\n-- /opt/b --\n<<npm>>\n"+filler)
	first := harden(t, source, rewrite.Options{})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
	if second := harden(t, source, rewrite.Options{}); must.Get(second.Digest()) != must.Get(first.Digest()) {
		t.Error("a second run, on more cores, gives another digest")
	}
	if again := harden(t, first, rewrite.Options{}); must.Get(again.Digest()) != must.Get(first.Digest()) {
		t.Error("the fixed image is changed by another fix")
	}
}

func TestUnknownFieldsSurvive(t *testing.T) {
	source := withManifest(imagetest.Image(t, openSudo+`
-- config --
{"User": "root", "Healthcheck": {"StartInterval": 5000000000}, "Future": "<&>"}
-- raw-config --
{"container_config": {"Hostname": "h"}}
`), func(m map[string]any) {
		m["annotations"], m["future"] = map[string]any{"a": "b", sociIndex: "old"}, true
	})
	fixed := harden(t, source, rewrite.Options{Options: lint.Options{User: "agent"}})
	for _, want := range []string{`"StartInterval":5000000000`, `"container_config":{"Hostname":"h"}`, `"Future":`, `"User":"agent"`} {
		if !bytes.Contains(must.Get(fixed.RawConfigFile()), []byte(want)) {
			t.Errorf("the config lacks %s", want)
		}
	}
	manifest := decode(must.Get(fixed.RawManifest()))
	want := map[string]any{"a": "b", rewrite.SourceAnnotation: must.Get(source.Digest()).String()}
	if diff := cmp.Diff(want, manifest["annotations"]); diff != "" || manifest["future"] != true {
		t.Errorf("manifest %v\n%s", manifest, diff)
	}
}

func TestDockerImageStaysDocker(t *testing.T) {
	source := withManifest(imagetest.Image(t, openSudo), func(m map[string]any) {
		m["mediaType"], m["config"].(map[string]any)["mediaType"] = types.DockerManifestSchema2, types.DockerConfigJSON
	})
	if manifest := must.Get(harden(t, source, rewrite.Options{}).RawManifest()); bytes.Contains(manifest, []byte("vnd.oci")) {
		t.Errorf("families are mixed: %s", manifest)
	}
}

func TestHistoryStaysInStep(t *testing.T) {
	for text, want := range map[string]int{openSudo: 3, openSudo + "-- raw-config --\n" + `{"history": null}`: 0} {
		if history := must.Get(harden(t, imagetest.Image(t, text), rewrite.Options{}).ConfigFile()).History; len(history) != want {
			t.Errorf("%d history entries, want %d", len(history), want)
		}
	}
}

func TestUserIsSwitchedEverywhere(t *testing.T) {
	for _, config := range []string{
		`{"User": ""}`, `{"User": "nobody-knows"}`, `{"Labels": {"devcontainer.metadata": "[{\"remoteUser\": \"root\"}]"}}`,
	} {
		result := hardenTarget(t, lint.Target{Image: imagetest.Image(t, "-- config --\n"+config)}, rewrite.Options{Options: lint.Options{User: "worker"}})
		after := result.After.Targets[0]
		if result.Image == nil || after.Agent.Name != "worker" || len(after.Notes) > 0 || imagetest.TreeOf(t, result.Image).Stat("/home/worker").UID != after.Agent.UID {
			t.Errorf("%s: %+v", config, after)
		}
	}
}

// index holds an open amd64 image, a clean arm64 one, and an attestation with the given statement.
func index(t *testing.T, open, statement string) v1.ImageIndex {
	attestation := must.Get(imagetest.Parse("-- scratch --\n-- raw-config --\n" + `{"os": "unknown", "architecture": "unknown"}`))
	attestation.AddLayer(imagetest.Layer([]byte(imagetest.Expand(statement)), "plain"), "")
	manifest := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Annotations: map[string]string{"kept": "yes"}}
	children := map[v1.Hash]oci.Artifact{}
	for _, image := range []v1.Image{
		imagetest.Image(t, open),
		imagetest.Image(t, "-- raw-config --\n"+`{"architecture": "arm64"}`),
		withManifest(attestation.Image(), func(m map[string]any) {
			m["layers"].([]any)[0].(map[string]any)["mediaType"] = "application/vnd.in-toto+json"
		}),
	} {
		children[must.Get(image.Digest())] = image
		manifest.Manifests = append(manifest.Manifests, v1.Descriptor{
			MediaType: types.OCIManifestSchema1, Digest: must.Get(image.Digest()), Size: must.Get(image.Size()),
			Platform: must.Get(image.ConfigFile()).Platform(), Annotations: map[string]string{"entry": "kept", sociIndex: "old"},
		})
	}
	return must.Get(oci.NewIndex(must.Get(json.Marshal(manifest)), children))
}

func TestIndexIsWrittenBack(t *testing.T) {
	source := index(t, openSudo, "{}")
	result := hardenTarget(t, lint.Target{Index: source}, rewrite.Options{})
	before, after := must.Get(source.IndexManifest()), must.Get(result.Index.IndexManifest())
	if len(after.Manifests) != 2 || after.Manifests[0].Digest == before.Manifests[0].Digest || after.Manifests[1].Digest != before.Manifests[1].Digest {
		t.Errorf("entries: %+v", after.Manifests)
	}
	if after.Annotations["kept"] != "yes" || after.Annotations[rewrite.SourceAnnotation] != must.Get(source.Digest()).String() || after.Manifests[0].Annotations["entry"] != "kept" || after.Manifests[0].Annotations[sociIndex] != "" {
		t.Errorf("annotations: %+v", after)
	}
	if !strings.Contains(fmt.Sprint(result.Notes), "attestations") {
		t.Errorf("notes: %q", result.Notes)
	}

	one := hardenTarget(t, lint.Target{Index: source}, rewrite.Options{Options: lint.Options{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}})
	if one.Index != nil || must.Get(one.Image.Digest()) != before.Manifests[1].Digest {
		t.Error("one platform must give that image alone")
	}
}

func TestAttestationsGoOnlyForAReason(t *testing.T) {
	clean := index(t, "", "{}")
	if result := hardenTarget(t, lint.Target{Index: clean}, rewrite.Options{}); must.Get(result.Index.Digest()) != must.Get(clean.Digest()) {
		t.Error("a clean index changed")
	}
	result := hardenTarget(t, lint.Target{Index: index(t, "", `{"args": {"build-arg:T": "<<github>>"}}`)}, rewrite.Options{})
	if result.Before.Passed() || result.Index == nil || len(must.Get(result.Index.IndexManifest()).Manifests) != 2 {
		t.Errorf("a secret in an attestation: before %+v", result.Before.Targets[0].Findings)
	}
}

// sociIndex names an index of the old layers, which a repair drops.
const sociIndex = "com.amazon.soci.index-digest"
