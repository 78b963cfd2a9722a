package launch

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sampleLabel = `[
 {"id": "feature", "privileged": true, "entrypoint": "/init.sh", "postStartCommand": ["a", "b"], "remoteUser": "first"},
 {"privileged": false, "remoteUser": "dev", "containerUser": "root", "onCreateCommand": {"x": "c"}, "RemoteUser": "no",
  "mounts": ["type=bind,src=${localWorkspaceFolder}/p,dst=/p", "src=label,dst=/v"], "capAdd": ["BPF"]}]`

func TestParseLabel(t *testing.T) {
	label, err := ParseLabel(sampleLabel)
	if err != nil {
		t.Fatal(err)
	}
	if label.RemoteUser != "dev" || label.ContainerUser != "root" || !label.Launch.Privileged.Value {
		t.Errorf("got %+v", label)
	}
	want := []Hook{
		{Name: "entrypoint", Script: "/init.sh", AsContainerUser: true},
		{Name: "onCreateCommand", Script: "c"},
		{Name: "postStartCommand", Argv: []string{"a", "b"}},
	}
	if diff := cmp.Diff(want, label.Hooks); diff != "" {
		t.Error(diff)
	}
	if label, err := ParseLabel(`{"remoteUser": "one"}`); err != nil || label.RemoteUser != "one" {
		t.Errorf("a single object gives %+v, %v", label, err)
	}
	for value, want := range map[string]string{
		`[{"a": ` + hidden: "not valid JSON", `[1]`: "must be an object", `{"remoteUser": []}`: `"remoteUser" must be text`,
	} {
		_, err := ParseLabel(value)
		wantError(t, err, want)
	}
}

func TestWithLabel(t *testing.T) {
	inDir(t, `
-- d.json --
{"image": "a", "remoteUser": "me", "workspaceMount": "src=own,dst=/v", "runArgs": ["--net=none"]}
`)
	c, err := readDevContainer(t, "d.json").WithLabel(sampleLabel)
	if err != nil {
		t.Fatal(err)
	}
	c.Hooks = nil
	wantSettings(t, c, `image a @d.json:1 ¦ entrypoint [] ¦ command [] ¦ remote-user me @d.json:1 ¦ user root @d.json:1
		privileged @d.json:1 ¦ cap-add BPF @d.json:1 ¦ bind ./p>/p rw @d.json:1 ¦ volume own>/v rw @d.json:1`)
}

func TestSetLabelUser(t *testing.T) {
	got, err := SetLabelUser(`[{"z": 1.0, "remoteUser" : "root"}, {"containerUser":"0","a":"<"}, {}]`, "agent")
	if want := `[{"z": 1.0, "remoteUser" : "agent"}, {"containerUser":"agent","a":"<"}, {}]`; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzLabel(f *testing.F) {
	f.Add(sampleLabel)
	f.Fuzz(func(t *testing.T, value string) {
		before, err := ParseLabel(value)
		if err != nil {
			return
		}
		changed, err := SetLabelUser(value, "agent")
		if err != nil {
			t.Fatal(err)
		}
		after, err := ParseLabel(changed)
		if err != nil || before.RemoteUser != "" && after.RemoteUser != "agent" || !cmp.Equal(before.Hooks, after.Hooks) {
			t.Errorf("%s became %s: %v", value, changed, err)
		}
	})
}
