package rewrite_test

import (
	"io"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// A repeater checks and rehearses one image as separate runs would, which share only the cache on disk.
type repeater struct {
	target lint.Target
	dir    string
	rules  []*lint.Rule
	reads  atomic.Int32
}

func newRepeater(t *testing.T, text string) *repeater {
	r, image := &repeater{dir: t.TempDir(), rules: rules.All()}, imagetest.Image(t, text)
	var layers []v1.Layer
	for i, l := range must.Get(image.Layers()) {
		layers = append(layers, oci.NewLayer(must.Get(image.Manifest()).Layers[i], must.Get(l.DiffID()),
			func() (io.ReadCloser, error) {
				r.reads.Add(1)
				return l.Compressed()
			}))
	}
	r.target.Image = must.Get(oci.NewImage(must.Get(image.RawManifest()), must.Get(image.RawConfigFile()), layers))
	return r
}

func (r *repeater) run(t *testing.T, options lint.Options) (stops []string, reads int32) {
	options.Cache = lint.NewCache(r.dir)
	report := must.Get(lint.Check(t.Context(), r.target, r.rules, options))
	return must.Get(rewrite.Rehearse(t.Context(), r.target, report, r.rules, options)), r.reads.Swap(0)
}

func TestARepeatedRehearsalReadsNoLayer(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		again lint.Options
	}{
		"a program is copied":                   {text: "-- /opt/bash 4755 --\nprogram\n"},
		"a group is edited, with other options": {"-- append /etc/group --\nwheel:x:11:agent\n", lint.Options{Strict: true}},
	} {
		r := newRepeater(t, c.text)
		if stops, reads := r.run(t, lint.Options{}); len(stops) > 0 || reads == 0 {
			t.Fatalf("%s: the first run stops at %q, after %d reads", name, stops, reads)
		}
		if stops, reads := r.run(t, c.again); len(stops) > 0 || reads > 0 {
			t.Errorf("%s: the second run stops at %q, after %d reads", name, stops, reads)
		}
	}
}

func TestARehearsalThatOwesItsSuccessToAnIgnoreIsNotRemembered(t *testing.T) {
	r := newRepeater(t, "-- /etc/sudoers.d/agent 0440 --\nagent ALL=(ALL) NOPASSWD:ALL\n")
	r.rules = append(r.rules, &lint.Rule{ID: "late", Severity: lint.High, Run: func(p *lint.Pass) error {
		if content, _ := p.ReadFile("/etc/sudoers.d/agent"); len(content) == 0 {
			p.Report(lint.Finding{Severity: lint.High, Message: "only the repaired image has this"})
		}
		return nil
	}})
	ignoreLate := func(f lint.Finding) *lint.Ignored { return map[string]*lint.Ignored{"late": {}}[f.Rule] }
	if stops, _ := r.run(t, lint.Options{Ignore: ignoreLate}); len(stops) > 0 {
		t.Errorf("with the ignore, it stops at %q", stops)
	}
	if stops, _ := r.run(t, lint.Options{}); len(stops) != 1 {
		t.Errorf("without the ignore, it stops at %q", stops)
	}
}
