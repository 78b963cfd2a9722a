package launch_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
)

const sampleLabel = `[
 {"id": "feature", "privileged": true, "entrypoint": "/init.sh", "postStartCommand": ["a", "b"], "remoteUser": "first"},
 {"privileged": false, "remoteUser": "dev", "containerUser": "root", "onCreateCommand": {"x": "c"}, "RemoteUser": "no",
  "mounts": ["type=bind,src=${localWorkspaceFolder}/p,dst=/p", "src=label,dst=/v"], "capAdd": ["BPF"]}]`

var anywhere = cmpopts.IgnoreTypes(launch.Position{})

func TestParseLabel(t *testing.T) {
	label, err := devcontainer.ParseLabel(sampleLabel)
	if err != nil {
		t.Fatal(err)
	}
	if label.RemoteUser.Value != "dev" || label.User.Value != "root" || !label.Privileged.Value {
		t.Errorf("got %+v", label)
	}
	want := []launch.Hook{
		{Name: "entrypoint", Script: "/init.sh", AsContainerUser: true},
		{Name: "onCreateCommand", Script: "c"},
		{Name: "postStartCommand", Argv: []string{"a", "b"}},
	}
	if diff := cmp.Diff(want, label.Hooks, anywhere); diff != "" {
		t.Error(diff)
	}
	if label, err := devcontainer.ParseLabel(`{"remoteUser": "one"}`); err != nil || label.RemoteUser.Value != "one" {
		t.Errorf("a single object gives %+v, %v", label, err)
	}
	for value, want := range map[string]string{
		`[{"a": ` + hidden: "not valid JSON", `[1]`: "must be an object", `{"remoteUser": []}`: `"remoteUser" must be text`,
	} {
		_, err := devcontainer.ParseLabel(value)
		wantError(t, err, want)
	}
}

func TestWithLabel(t *testing.T) {
	inDir(t, `
-- d.json --
{"image": "a", "remoteUser": "me", "workspaceMount": "src=own,dst=/v", "runArgs": ["--net=none"]}
`)
	c, err := devcontainer.WithLabel(readDevContainer(t, "d.json"), sampleLabel, nil)
	if err != nil {
		t.Fatal(err)
	}
	c.Hooks = nil
	wantSettings(t, c, `image a @d.json:1 ¦ entrypoint [] ¦ command [] ¦ remote-user me @d.json:1
		unknown: the property "RemoteUser" is not known @d.json:1 ¦ user root @d.json:1
		privileged @d.json:1 ¦ cap-add BPF @d.json:1 ¦ bind ./p>/p rw @d.json:1 ¦ volume own>/v rw @d.json:1`)
}

func TestSetLabelUser(t *testing.T) {
	got, err := devcontainer.SetLabelUser(`[{"z": 1.0, "remoteUser" : "root"}, {"containerUser":"0","a":"<"}, {}]`, "agent")
	if want := `[{"z": 1.0, "remoteUser" : "agent"}, {"containerUser":"agent","a":"<"}, {}]`; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzLabel(f *testing.F) {
	f.Add(sampleLabel)
	f.Fuzz(func(t *testing.T, value string) {
		before, err := devcontainer.ParseLabel(value)
		if err != nil {
			return
		}
		changed, err := devcontainer.SetLabelUser(value, "agent")
		if err != nil {
			t.Fatal(err)
		}
		after, err := devcontainer.ParseLabel(changed)
		if err != nil || before.RemoteUser.Value != "" && after.RemoteUser.Value != "agent" || !cmp.Equal(before.Hooks, after.Hooks, anywhere) {
			t.Errorf("%s became %s: %v", value, changed, err)
		}
	})
}

func TestLabelWithout(t *testing.T) {
	c, err := devcontainer.ParseLabel(`[{"capAdd":["BPF","KILL"],"privileged":true}]`)
	if err != nil {
		t.Fatal(err)
	}
	for want, at := range map[string]launch.Position{
		`[{"capAdd":["KILL"],"privileged":true}]`: c.CapAdd[0].At,
		`[{"capAdd":["BPF","KILL"]}]`:             c.Privileged.At,
	} {
		if got, ok := devcontainer.LabelWithout(c.Label, at); got != want || !ok {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
