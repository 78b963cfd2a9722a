package lint_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
)

// A countingImage counts how often its last layer is opened.
type countingImage struct {
	v1.Image
	opened *atomic.Int32
}

func (i countingImage) Layers() ([]v1.Layer, error) {
	layers := slices.Clone(must.Get(i.Image.Layers()))
	layers[len(layers)-1] = countingLayer{layers[len(layers)-1], i.opened}
	return layers, nil
}

type countingLayer struct {
	v1.Layer
	opened *atomic.Int32
}

func (l countingLayer) Compressed() (io.ReadCloser, error) {
	l.opened.Add(1)
	return l.Layer.Compressed()
}

func TestARuleReadsManyFilesInAFewPasses(t *testing.T) {
	const files = 200
	var text strings.Builder
	for i := range files {
		fmt.Fprintf(&text, "-- /opt/data/%d --\n/opt/data/%d\n", i, i)
	}
	readAll := &lint.Rule{ID: "read-all", Run: func(p *lint.Pass) error {
		for f := range p.Files() {
			if !strings.HasPrefix(f.Path, "/opt/data/") {
				continue
			}
			content, err := p.ReadFile(f.Path)
			if err != nil {
				return err
			}
			if string(content) != f.Path+"\n" {
				t.Errorf("%s holds %q", f.Path, content)
			}
			p.Report(lint.Finding{Evidence: string(content)})
		}
		return nil
	}}
	image := countingImage{imagetest.Image(t, text.String()), new(atomic.Int32)}
	report := must.Get(lint.Check(t.Context(), lint.Target{Image: image}, []*lint.Rule{readAll}, lint.Options{}))
	if found, passes := len(report.Targets[0].Findings), image.opened.Load(); found != files || passes < 1 || passes > 4 {
		t.Errorf("%d findings in %d passes", found, passes)
	}
}

func TestARuleSeesGroupsDenialsAndPolicies(t *testing.T) {
	const image = `-- /etc/group --
agent:x:1000:
ops:x:50:agent
audio:x:51:
-- /etc/claude-code/managed-settings.json --
{}
`
	var got string
	look := &lint.Rule{ID: "look", Run: func(p *lint.Pass) error {
		got = fmt.Sprintln(p.InGroup("ops"), p.InGroup("audio"), p.Denies("web"), p.Denies("mcp"), p.CodingAgents()[0].PolicyFiles)
		return nil
	}}
	check(t, image, []*lint.Rule{look}, lint.Options{Deny: []string{"web"}})
	if want := "true false true false [/etc/claude-code/managed-settings.json]\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARuleSeesTheLaunch(t *testing.T) {
	const command = "docker run --privileged --cap-add NET_ADMIN --security-opt seccomp=unconfined --pid host --network team agent:1"
	var got []string
	look := &lint.Rule{ID: "look", Needs: lint.NeedsLaunch, Run: func(p *lint.Pass) error {
		l := p.Launch()
		_, privileged := l.Privileged()
		option := l.SecurityOptions()[0]
		namespace := l.Namespaces()[0]
		network := l.Networks()[0]
		got = strings.Fields(fmt.Sprintln(l.Image(), privileged, l.Capabilities()[0].Value, option.Name, option.Value,
			namespace.Kind, namespace.Value, namespace.Shared, network.Value, network.LeadsOut))
		return nil
	}}
	launches := must.Get(lint.ParseRunCommand(t.Context(), strings.Fields(command), lint.Options{}))
	must.Get(lint.Check(t.Context(), lint.Target{Launch: launches[0]}, []*lint.Rule{look}, lint.Options{}))
	if want := strings.Fields("agent:1 true NET_ADMIN seccomp unconfined pid host true team unknown"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
