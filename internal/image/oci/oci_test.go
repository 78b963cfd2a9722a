package oci_test

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func TestImageKeepsItsBytesAndLayers(t *testing.T) {
	layer := ocitest.Layer("a", "gzip")
	image := ocitest.Image("linux/amd64", layer)
	if must.Get(image.Layers())[0] != layer || must.Get(image.LayerByDigest(must.Get(layer.Digest()))) != layer || must.Get(image.LayerByDiffID(must.Get(layer.DiffID()))) != layer {
		t.Error("the layer was wrapped")
	}
	if raw := must.Get(image.RawManifest()); !strings.Contains(string(raw), "x-unknown") || must.Get(image.Digest()) != oci.Digest(raw) {
		t.Errorf("got the manifest %s", raw)
	}
	for _, compression := range []string{"plain", "gzip", "zstd"} {
		layer := ocitest.Layer("a", compression)
		if got := oci.Digest(must.Get(io.ReadAll(must.Get(layer.Uncompressed())))); got != must.Get(layer.DiffID()) {
			t.Errorf("%s inflates to %s", compression, got)
		}
	}
}

func TestIdentify(t *testing.T) {
	for raw, want := range map[string]types.MediaType{
		`{"config": {}}`: types.OCIManifestSchema1,
		`{"config": {"mediaType": "` + string(types.DockerConfigJSON) + `"}}`: types.DockerManifestSchema2,
		`{"manifests": []}`: types.OCIImageIndex,
		`{"mediaType": "` + string(types.DockerManifestList) + `"}`:                  types.DockerManifestList,
		`{"manifests": [], "config": {}}`:                                            "",
		`{"manifests": [], "mediaType": "` + string(types.OCIManifestSchema1) + `"}`: "",
		`{"schemaVersion": 1, "fsLayers": []}`:                                       "",
		`{}`:                                                                         "",
		`<html>`:                                                                     "",
	} {
		if got, err := oci.Identify([]byte(raw), nil); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", raw, got, err, want)
		}
	}
}

func listed(platform string) ocitest.Entry {
	return ocitest.Child(ocitest.Image(platform, ocitest.Layer(platform, "gzip")), platform)
}

func walk(a oci.Artifact, platform string, limits limit.Set) (oci.Contents, error) {
	if platform == "" {
		return oci.Walk(a, nil, limits)
	}
	return oci.Walk(a, must.Get(oci.ParsePlatform(platform)), limits)
}

func TestWalk(t *testing.T) {
	amd := listed("linux/amd64")
	arm := listed("linux/arm64/v8")
	attested := ocitest.Index(amd, arm, ocitest.Attestation(amd.Artifact), ocitest.Attestation(arm.Artifact))
	disguised := listed("linux/s390x")
	disguised.Annotations = ocitest.Attestation(amd.Artifact).Annotations
	for name, c := range map[string]struct {
		artifact             oci.Artifact
		platform, want       string
		attestations, absent int
	}{
		"every platform":         {attested, "", "linux/amd64 linux/arm64", 2, 0},
		"one, with its own":      {attested, "linux/aarch64", "linux/arm64", 1, 0},
		"base variant":           {ocitest.Index(listed("linux/arm64")), "linux/arm64/v8", "linux/arm64", 0, 0},
		"lone architecture":      {attested, "x86_64", "linux/amd64", 1, 0},
		"nested and repeated":    {ocitest.Index(ocitest.Child(attested, ""), amd), "", "linux/amd64 linux/arm64", 2, 0},
		"exact variant":          {ocitest.Index(listed("linux/amd64/v3"), amd), "linux/amd64", "linux/amd64", 0, 0},
		"only another variant":   {ocitest.Index(listed("linux/arm/v6")), "linux/arm", "linux/arm/v6", 0, 0},
		"platform from a config": {ocitest.Index(ocitest.Child(amd.Artifact, ""), ocitest.Child(arm.Artifact, "")), "arm64", "linux/arm64", 0, 0},
		"absent child":           {ocitest.Index(amd, arm.Absent()), "", "linux/amd64", 0, 1},
		"absent and unasked":     {ocitest.Index(amd, arm.Absent()), "amd64", "linux/amd64", 0, 0},
		"Linux beside Windows":   {ocitest.Index(amd, listed("windows/amd64")), "amd64", "linux/amd64", 0, 0},
		"annotations hide none":  {ocitest.Index(amd, disguised), "", "linux/amd64 linux/s390x", 0, 0},
		"no layers":              {ocitest.Image("linux/amd64"), "", "linux/amd64", 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			contents := must.Get(walk(c.artifact, c.platform, nil))
			var got []string
			for _, m := range contents.Images {
				got = append(got, m.Platform.String())
			}
			if strings.Join(got, " ") != c.want || len(contents.Attestations) != c.attestations || len(contents.Absent) != c.absent {
				t.Errorf("got %v, %d attestations and %d absent", got, len(contents.Attestations), len(contents.Absent))
			}
		})
	}
}

func TestWalkRefuses(t *testing.T) {
	amd := listed("linux/amd64")
	arm := listed("linux/arm64")
	for want, c := range map[string]struct {
		artifact oci.Artifact
		platform string
		limits   limit.Set
	}{
		"the source has linux/amd64, linux/arm64": {ocitest.Index(amd, arm), "s390x", nil},
		"no image for the platform linux/arm64":   {amd.Artifact, "arm64", nil},
		"no image for the platform linux/arm/v6":  {ocitest.Index(listed("linux/arm/v7")), "linux/arm/v6", nil},
		"its config is for linux/amd64":           {ocitest.Index(ocitest.Child(amd.Artifact, "linux/arm64"), arm), "arm64", nil},
		"is not a Linux image":                    {ocitest.Index(arm, ocitest.Child(ocitest.Image("unknown/unknown", ocitest.Layer("a", "gzip")), "linux/amd64")), "", nil},
		"is a Windows image":                      {ocitest.Image("windows/amd64"), "", nil},
		"--platform linux/amd64":                  {ocitest.Index(listed("windows/amd64"), amd), "", nil},
		"attestation":                             {ocitest.Attestation(amd.Artifact).Artifact, "", nil},
		"linux/arm64 is missing":                  {ocitest.Index(amd, arm.Absent()), "arm64", nil},
		"linux/amd64 is missing":                  {ocitest.Index(amd.Absent(), ocitest.Attestation(amd.Artifact)), "", nil},
		"lists no image":                          {ocitest.Index(), "", nil},
		"--limit manifests":                       {ocitest.Index(ocitest.Child(ocitest.Index(amd, arm), "")), "", limit.Set{limit.Manifests: 2}},
		"--limit layers":                          {ocitest.Image("linux/amd64", ocitest.Layer("a", "plain"), ocitest.Layer("b", "plain")), "", limit.Set{limit.Layers: 1}},
		"--limit config-size":                     {amd.Artifact, "", limit.Set{limit.ConfigSize: 9}},
		"--limit values":                          {amd.Artifact, "", limit.Set{limit.Values: 3}},
		"--limit manifest-size":                   {amd.Artifact, "", limit.Set{limit.ManifestSize: 9}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := walk(c.artifact, c.platform, c.limits)
			ocitest.WantError(t, err, want)
		})
	}
}

func TestParsePlatform(t *testing.T) {
	for _, text := range []string{"", "linux", "linux/", "/amd64", "linux/amd64,linux/arm64", "a/b/c/d"} {
		_, err := oci.ParsePlatform(text)
		ocitest.WantError(t, err, "linux/amd64")
	}
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(?i)(linux/)?(amd64|x86_64|aarch64|arm64|arm|armhf|i386)(/v?[1678])?`).Draw(t, "platform")
		once, err := oci.ParsePlatform(text)
		if err != nil {
			t.Skip()
		}
		if twice := must.Get(oci.ParsePlatform(once.String())); !once.Equals(*twice) {
			t.Fatalf("%s becomes %s, and then %s", text, once, twice)
		}
	})
}

func FuzzWalk(f *testing.F) {
	image := ocitest.Image("linux/amd64")
	f.Add(must.Get(ocitest.Index(ocitest.Child(image, "linux/amd64"), ocitest.Attestation(image)).RawManifest()))
	f.Fuzz(func(t *testing.T, raw []byte) {
		index, err := oci.NewIndex(raw, map[v1.Hash]oci.Artifact{must.Get(image.Digest()): image})
		if err != nil {
			return
		}
		contents, err := oci.Walk(index, nil, nil)
		if err == nil && (!json.Valid(raw) || !slices.ContainsFunc(contents.Images, func(m oci.Member) bool { return m.Image == image })) {
			t.Errorf("got %+v", contents)
		}
	})
}
