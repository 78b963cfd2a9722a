package rewrite_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

func TestSecretsLeaveEveryBlob(t *testing.T) {
	source := imagetest.Image(t, `
-- layer zstd --
-- /opt/notes.md --
use <<github>> for now
-- layer plain --
-- /root/.ssh/id_rsa 0600 --
<<private-key>>
-- hardlink /opt/copy.pem /root/.ssh/id_rsa --
-- layer --
-- remove /root/.ssh --
-- /etc/sudoers.d/agent 0440 --
# <<npm>>
agent ALL=(ALL) NOPASSWD:ALL
-- history --
ENV KEY=<<anthropic>>
-- config --
{"Env": ["KEY=<<anthropic>>", "EDITOR=vi"], "Labels": {"t": "<<gitlab>>"}, "Cmd": ["run", "<<openai>>"]}
-- raw-config --
{"container_config": {"Env": ["HF_TOKEN=<<huggingface>>"]}}
`)
	result := hardenTarget(t, lint.Target{Image: source}, rewrite.Options{})
	requireGone(t, result.Image, "github", "private-key", "npm", "anthropic", "gitlab", "openai", "huggingface")

	before, after := must.Get(source.Manifest()).Layers, must.Get(result.Image.Manifest()).Layers
	if len(after) != len(before)+1 || after[0].Digest != before[0].Digest {
		t.Errorf("the clean base must stay, and one layer be added: %v", after)
	}
	for i := range before {
		if after[i].MediaType != before[i].MediaType {
			t.Errorf("layer %d changed from %s to %s", i, before[i].MediaType, after[i].MediaType)
		}
	}
	if env := must.Get(result.Image.ConfigFile()).Config.Env; !cmp.Equal(env, []string{"EDITOR=vi"}) {
		t.Errorf("Env is %q", env)
	}
	if warnings := fmt.Sprint(result.Plans[0].Warnings); !strings.Contains(warnings, "rotate") || !strings.Contains(warnings, "Cmd") {
		t.Errorf("warnings: %s", warnings)
	}
}

func TestManySecretsInOneFile(t *testing.T) {
	text, kinds := "-- /var/log/build.log --\n", []string{}
	for i := range 200 {
		kinds = append(kinds, fmt.Sprint("github:", i))
		text += "token <<" + kinds[i] + ">>\n"
	}
	result := hardenTarget(t, lint.Target{Image: imagetest.Image(t, text)}, rewrite.Options{})
	if n := len(result.Before.Targets[0].Findings); n != 10 {
		t.Errorf("%d findings", n)
	}
	requireGone(t, result.Image, kinds...)
}

func TestDroppedFileUncoversNothing(t *testing.T) {
	fixed := harden(t, imagetest.Image(t, "-- /opt/key --\nold\n-- layer --\n-- /opt/key --\n<<private-key>>\n"), rewrite.Options{})
	if imagetest.TreeOf(t, fixed).Lstat("/opt/key") != nil {
		t.Error("the lower file shows")
	}
}

func TestRewrittenLayerKeepsItsHeaders(t *testing.T) {
	source := imagetest.Image(t, `
-- dir /home/agent 0700 1000:1000 --
-- /home/agent/.bashrc 0640 1000:100 user.note=6869 --
export GH_TOKEN=<<github>>
export EDITOR=vi
-- hardlink /home/agent/.zshrc /home/agent/.bashrc --
-- /opt/ping 0755 security.capability=0100000200200000000000000000000000000000 --
x
-- symlink /lib64 /usr/lib64 --
`)
	fixed := harden(t, source, rewrite.Options{})
	ignoreSize := cmp.FilterPath(func(p cmp.Path) bool { return p.String() == "Size" }, cmp.Ignore())
	if diff := cmp.Diff(headers(topLayer(source)), headers(topLayer(fixed)), ignoreSize); diff != "" {
		t.Error(diff)
	}
	if rc := string(must.Get(imagetest.TreeOf(t, fixed).ReadFile("/home/agent/.zshrc"))); strings.Contains(rc, "GH_TOKEN=") || !strings.Contains(rc, "export EDITOR=vi\n") {
		t.Errorf("the file is %q", rc)
	}
}

func TestArchiveInUseIsLeftToTheUser(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, strings.Repeat("filler ", 100), imagetest.Secret("github"))
	w.Close()
	b := must.Get(imagetest.Parse(""))
	b.AddLayer(imagetest.Layer(imagetest.Tar(
		imagetest.Entry{Header: tar.Header{Name: "app.gz", Mode: 0o644}, Content: packed.String()},
		imagetest.Entry{Header: tar.Header{Name: "twin.gz", Mode: 0o644, Typeflag: tar.TypeLink, Linkname: "app.gz"}},
	), "gzip"), "COPY")

	if hardenTarget(t, lint.Target{Image: b.Image()}, rewrite.Options{}).Image != nil {
		t.Error("fix decided that the archive can go")
	}
	if forced := hardenTarget(t, lint.Target{Image: b.Image()}, rewrite.Options{Force: true}); forced.Image == nil || forced.After.Passed() {
		t.Error("force must give an image, and still fail")
	}
	if left := names(topLayer(harden(t, b.Image(), rewrite.Options{Remove: []string{"/twin.gz"}}))); left != "" {
		t.Errorf("after remove, the layer has %q", left)
	}
}

func TestRemoveHandsContentToAHardLink(t *testing.T) {
	source := imagetest.Image(t, "-- /opt/d/a 0755 7:7 --\ncontent\n-- hardlink /opt/b /opt/d/a --\n-- hardlink /opt/c /opt/d/a --\n-- layer --\n-- /opt/d/e --\n")
	fixed := harden(t, source, rewrite.Options{Remove: []string{"/opt/d/"}})
	tree := imagetest.TreeOf(t, fixed)
	c := tree.Stat("/opt/c")
	if string(must.Get(tree.ReadFile("/opt/c"))) != "content\n" || c.UID != 7 || len(tree.Names(c.Data)) != 2 || bytes.Contains(everyByte(fixed), []byte("opt/d")) {
		t.Errorf("/opt/c is %+v, and the top layer has %s", c.Meta, names(topLayer(fixed)))
	}
	if _, err := rewrite.Harden(t.Context(), lint.Target{Image: source}, nil, rewrite.Options{Remove: []string{"/opt/typo"}}); err == nil {
		t.Error("a path that no layer holds is accepted")
	}
}

func TestIgnoredSecretsStay(t *testing.T) {
	source := imagetest.Image(t, "-- /opt/notes --\n<<github>> <<npm>>\n-- config --\n"+`{"Env": ["A=<<github:2>>", "B=<<npm:2>>"]}`)
	fixed := harden(t, source, rewrite.Options{Options: lint.Options{Ignore: func(f lint.Finding) *lint.Ignored {
		if f.Secret != nil && f.Secret.Kind == "npm" {
			return &lint.Ignored{Reason: "revoked"}
		}
		return nil
	}}})
	requireGone(t, fixed, "github", "github:2")
	for _, kind := range []string{"npm", "npm:2"} {
		if !bytes.Contains(everyByte(fixed), []byte(imagetest.Secret(kind))) {
			t.Errorf("the ignored secret %s is gone", kind)
		}
	}
}
