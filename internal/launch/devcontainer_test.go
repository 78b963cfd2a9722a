package launch_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
)

func readDevContainer(t *testing.T, file string) *launch.Container {
	t.Helper()
	c, err := devcontainer.Read(t.Context(), file, nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestReadDevContainer(t *testing.T) {
	t.Setenv("SOURCE", "/srv")
	inDir(t, `
-- d.json --
{
  "image": "a", // a comment
  "privileged": true, "privileged": false, "Privileged": true,
  "runArgs": [
    "--cap-add", "SYS_ADMIN",
    "--new", "value", "-u", "me", "--net=${localEnv:NOT_SET:none}",
    "--pid=${localEnv:NOT_SET}", "-e", "KEY=${localEnv:NOT_SET}",
  ],
  "containerUser": "root", "remoteUser": "dev",
  "mounts": [
    "source=${localEnv:SOURCE}/p,target=/p,type=bind,readonly",
    {"source": "${localWorkspaceFolder}/x", "target": "${containerWorkspaceFolder}/y", "type": "bind"},
  ],
  "features": {
    "ghcr.io/devcontainers/features/go:1": {},
    "ghcr.io/devcontainers/features/git:1": {},
    "registry.example/own/thing@sha256:0": {},
    "./local": {},
  },
  "postStartCommand": {"one": "a b", "two": ["c", "d"]},
}
-- local/devcontainer-feature.json --
{"capAdd": ["BPF"], "dependsOn": {"registry.example/own/docker-in-docker:2": {}}}
`)
	wantSettings(t, readDevContainer(t, "d.json"), `
		image a @d.json:2
		entrypoint [] ¦ command []
		cap-add SYS_ADMIN @d.json:5
		unknown: the flag --new is not known @d.json:6
		unknown: the property "Privileged" is not known @d.json:3
		user me @d.json:6
		gap: the variable NOT_SET is not set, and was read as blank @d.json:7
		env KEY @d.json:7
		remote-user dev @d.json:9
		bind .>/workspaces/work rw @d.json:1
		bind /srv/p>/p ro @d.json:11
		bind ./x>/workspaces/work/y rw @d.json:12
		cap-add SYS_PTRACE @d.json:15
		security seccomp unconfined @d.json:15
		gap: the feature thing is not known, and may add privileges or mounts @d.json:17
		cap-add BPF @local/devcontainer-feature.json:1
		privileged @local/devcontainer-feature.json:1
		hook postStartCommand a b @d.json:20
		hook postStartCommand c|d @d.json:20`)
}

func TestDevContainerWithCompose(t *testing.T) {
	inDir(t, `
-- .devcontainer/devcontainer.json --
{"dockerComposeFile": ["../compose.yaml", "extra.yaml"], "service": "app", "capAdd": ["BPF"], "runArgs": ["--read-only"]}
-- .devcontainer/extra.yaml --
services: {app: {volumes: [".:/w"]}}
-- compose.yaml --
services: {app: {image: a, network_mode: none}, db: {image: b}, peer: {image: c, labels: {imgharden.role: agent}}}
`)
	c := readDevContainer(t, ".devcontainer/devcontainer.json")
	wantSettings(t, c, `
		image a @compose.yaml:1
		bind .>/w rw @.devcontainer/extra.yaml:1
		cap-add BPF @.devcontainer/devcontainer.json:1
		gap: "runArgs" has no effect beside a compose file @.devcontainer/devcontainer.json:1`)
	if peers := launch.Names(launch.Agents(c.Neighbours)); !slices.Equal(peers, []string{"peer"}) || !c.Agent || c.Neighbour("db") == nil {
		t.Errorf("got the peers %q, want app and peer as the agents, beside db", peers)
	}
}

func TestDevContainerAsEditorsSaveIt(t *testing.T) {
	inDir(t, "")
	for name, text := range savedForms("{\"workspaceMount\": \"\", \"overrideCommand\": false,\n\"image\": \"a\"}\n// end\n") {
		t.Run(name, func(t *testing.T) {
			write(t, "d.json", text)
			wantSettings(t, readDevContainer(t, "d.json"), "image a @d.json:2 ¦ network bridge outside @d.json:1")
		})
	}
}

func TestDevContainerErrorsNameTheCauseAndNoValue(t *testing.T) {
	inDir(t, "-- c.yaml --\nservices: {app: {image: a}}\n")
	for text, want := range map[string]string{
		"{\n\"containerEnv\": {\"A\": " + hidden + "}}": "d.json is not valid JSON at line 2",
		`[]`:                        "does not hold a JSON object",
		`{}`:                        "names no image",
		strings.Repeat("[", 20_000): "not valid JSON",
		`{"image": "a", "runArgs": "--privileged"}`:               `d.json:1: "runArgs" must be a list`,
		`{"image": "a", "runArgs": ["--rm", "` + hidden + `"]}`:   "neither a flag nor",
		`{"image": "a", "mounts": ["type=bind"]}`:                 "no target",
		`{"image": "a", "features": {"./missing": {}}}`:           "devcontainer-feature.json",
		`{"dockerComposeFile": "c.yaml", "service": "elsewhere"}`: "one of: app",
	} {
		t.Run(want, func(t *testing.T) {
			write(t, "d.json", text)
			_, err := devcontainer.Read(t.Context(), "d.json", nil)
			wantError(t, err, want)
		})
	}
}

func FuzzReadDevContainer(f *testing.F) {
	f.Add(`{"image": "a", "runArgs": ["--x", "y", "-v", "${localEnv:A:b}:/c"], "mounts": [{"target": "/a"}], "features": {"go": {}}, "appPort": 1,}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "ile") || strings.Contains(text, "seccomp") {
			t.Skip("it would read files of this machine")
		}
		file := t.TempDir() + "/devcontainer.json"
		write(t, file, text)
		if c, err := devcontainer.Read(t.Context(), file, nil); err == nil && c.Image.Value == "" {
			t.Error("no image and no error")
		}
	})
}
