package rewrite_test

import (
	"io/fs"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
	"github.com/imgharden/imgharden/rewrite"
)

// script returns a rule that asks for each batch of edits in turn, one per round.
func script(batches ...[]edit.Edit) *lint.Rule {
	return &lint.Rule{ID: "script", Severity: lint.High, Run: func(p *lint.Pass) error {
		if done := len(p.Config.Labels["done"]); done < len(batches) {
			mark := edit.SetLabel{Name: "done", Value: p.Config.Labels["done"] + "x"}
			p.Report(lint.Finding{Key: mark.Value, Fix: &lint.Fix{Edits: append([]edit.Edit{mark}, batches[done]...)}})
		}
		return nil
	}}
}

func TestAppendedLayer(t *testing.T) {
	type edits = []edit.Edit
	source := imagetest.Image(t, `
-- dir /opt 0750 5:5 --
-- /opt/a 4755 5:5 user.x=78 --
one two
-- hardlink /opt/twin /opt/a --
-- /opt/d/old --
-- /home/agent/p/f 0600 1000:1000 --
mine
-- symlink /etc/p /home/agent/p --
`)
	for name, c := range map[string]struct {
		rounds []edits
		want   string
	}{
		"links are resolved, and parents written": {[]edits{{edit.Remove{Path: "/bin/true"}}}, "usr/ usr/bin/ usr/bin/.wh.true"},
		"every name of a file changes":            {[]edits{{edit.Chmod{Path: "/opt/twin", Clear: fs.ModeSetuid}}}, "opt/ opt/a opt/twin"},
		"missing parents are made":                {[]edits{{edit.WriteFile{Path: "/lib/x/y"}}}, "usr/ usr/lib/ usr/lib/x/ usr/lib/x/y"},
		"rounds share one layer":                  {[]edits{{edit.Chown{Path: "/opt/d/old", UID: 1}}, {edit.Remove{Path: "/opt/d"}}}, "opt/ opt/.wh.d"},
		"a directory made again is empty":         {[]edits{{edit.Remove{Path: "/opt/d"}}, {edit.MakeDir{Path: "/opt/d", Mode: 0o755}}}, "opt/ opt/d/ opt/d/.wh..wh..opq"},
		"a link gives way to a copy":              {[]edits{{edit.ReplaceLink{Path: "/etc/p"}}}, "etc/ etc/p/ etc/p/f"},
	} {
		fixed := hardenTarget(t, lint.Target{Image: source}, rewrite.Options{}, script(c.rounds...)).Image
		if got := names(topLayer(fixed)); got != c.want || len(must.Get(fixed.Layers())) != 3 {
			t.Errorf("%s: the top of %d layers has %q, want %q", name, len(must.Get(fixed.Layers())), got, c.want)
		}
	}

	fixed := hardenTarget(t, lint.Target{Image: source}, rewrite.Options{}, script(
		edits{edit.Splice{Path: "/opt/a", Start: 0, End: 3, Text: "1"}, edit.Chown{Path: "/opt/a", UID: 0, GID: -1}},
		edits{edit.Splice{Path: "/opt/a", Start: 2, End: 5, Text: "2"}, edit.Chmod{Path: "/opt/a", Clear: fs.ModeSetuid}, edit.ReplaceLink{Path: "/etc/p"}},
	)).Image
	tree := imagetest.TreeOf(t, fixed)
	twin, opt, copied := tree.Stat("/opt/twin"), tree.Stat("/opt"), tree.Stat("/etc/p/f")
	if content := must.Get(tree.ReadFile("/opt/twin")); string(content) != "1 2\n" || twin.Mode != 0o755 || twin.UID != 0 || twin.GID != 5 || twin.Xattrs["user.x"] != "x" {
		t.Errorf("/opt/twin is %q %+v", content, twin.Meta)
	}
	if opt.Mode != fs.ModeDir|0o750 || opt.UID != 5 {
		t.Errorf("/opt is %+v", opt.Meta)
	}
	if content := must.Get(tree.ReadFile("/etc/p/f")); string(content) != "mine\n" || copied.UID != 0 || copied.Mode != 0o644 || tree.Stat("/home/agent/p/f").UID != 1000 {
		t.Errorf("the copy is %q %+v", content, copied.Meta)
	}
}

func TestRepairThatDoesNotHelpEnds(t *testing.T) {
	stubborn := &lint.Rule{ID: "stubborn", Severity: lint.High, Run: func(p *lint.Pass) error {
		p.Report(lint.Finding{Fix: &lint.Fix{Edits: []edit.Edit{edit.WriteFile{Path: "/x"}, edit.Remove{Path: "/none"}}}})
		return nil
	}}
	result := hardenTarget(t, lint.Target{Image: imagetest.Image(t, "")}, rewrite.Options{}, stubborn)
	if result.Image != nil || len(result.Plans[0].Changes) != 1 {
		t.Errorf("image %v after the changes %v", result.Image, result.Plans[0].Changes)
	}
}
