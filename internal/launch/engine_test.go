package launch_test

import (
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/launch/live"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestTheEngineOfACommand(t *testing.T) {
	lab.Isolate(t)
	inDir(t, "-- compose.yaml --\nservices: {a: {image: a, volumes: [./x:/x]}}\n")
	const run = " run -v ./x:/x a"
	for line, want := range map[string]struct{ podman, remote bool }{
		"docker" + run:                                                     {},
		"docker -H unix:///s" + run:                                        {},
		"docker -c default" + run:                                          {},
		"docker --context far" + run:                                       {remote: true},
		"docker -H ssh://far compose up":                                   {remote: true},
		"env DOCKER_HOST=tcp://far docker" + run:                           {remote: true},
		"docker run --userns keep-id -v ./x:/x a":                          {podman: true},
		"podman compose up":                                                {podman: true},
		"podman-compose up":                                                {podman: true},
		"podman -c far" + run:                                              {true, true},
		"podman -r --url unix:///s" + run:                                  {podman: true},
		"CONTAINER_HOST=ssh://far podman" + run:                            {true, true},
		"podman --tls-ca a --tls-cert b --tls-key c --tls-details d" + run: {podman: true},
	} {
		c := readCommand(t, line)
		if c.Engine.Podman != want.podman || c.Engine.Remote != want.remote || (c.Mounts[0].Resolved == "") != want.remote {
			t.Errorf("%s: got %+v and %+v", line, c.Engine, c.Mounts[0])
		}
	}
}

func TestKeepID(t *testing.T) {
	inDir(t, "-- compose.yaml --\nservices: {a: {image: a, userns_mode: 'keep-id:uid=5,gid=6'}}\n")
	for line, want := range map[string]string{
		"podman run --userns keep-id:uid=0,gid=0 a":         "0:0",
		"podman run --userns keep-id a":                     launch.OwnAccount(),
		"podman run -u 7 --userns keep-id:uid=0 a":          "7",
		"podman run --userns auto a":                        "",
		"sudo podman run --userns keep-id:gid=3 a":          "0:3",
		"sudo -u other podman run --userns keep-id a":       "",
		"PODMAN_USERNS=keep-id:uid=1,gid=2 podman run a":    "1:2",
		"PODMAN_USERNS=keep-id podman run --userns nomap a": "",
		"podman compose up":                                 "5:6",
	} {
		c := readCommand(t, line)
		if got := c.StartsAs().Value; got != want || (len(c.Unknown) > 0) != strings.Contains(line, "other") {
			t.Errorf("%s: starts as %q, with %v unknown", line, got, c.Unknown)
		}
	}
}

func TestACommandGivesComposeItsVariablesAndScale(t *testing.T) {
	inDir(t, "-- compose.yaml --\nservices: {a: {image: a, privileged: '${OPEN:-false}'}}\n")
	c := readCommand(t, "OPEN=true docker compose up --scale a=3")
	if !c.Privileged.Value || c.Replicas.Value != 3 {
		t.Errorf("got %+v", c)
	}
}

func TestComposeKeysThatAreNotFollowedAreUnknown(t *testing.T) {
	for keys, want := range map[string]int{
		"runtime: runsc, umask: '0027', annotations: {team: a}, x-note: a": 0,
		"runtime: mine": 1,
		"umask: 0":      1,
		"annotations: {run.oci.keep_original_groups: '1'}": 1,
		"pre_start: [{command: [a]}]":                      1,
		"provider: {type: a}":                              1,
		"x-podman.uidmaps: ['0:1:1']":                      1,
		"volumes: [plugged:/v]":                            1,
		"post_start: [{command: [a], working_dir: /w}]":    1,
		"pre_stop: [{command: [a], environment: {A: b}}]":  1,
		"post_start: [{command: [a], privileged: true}]":   1,
	} {
		t.Run(keys, func(t *testing.T) {
			file := "-- compose.yaml --\nservices: {a: {image: a, " + keys + "}}\nvolumes: {plugged: {driver: a}}\n"
			if got := readCompose(t, file)["a"].Unknown; len(got) != want {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestAVariableOfAnEnvFileHasItsLine(t *testing.T) {
	c := readCompose(t, "-- compose.yaml --\nservices: {a: {image: a, network_mode: none, env_file: vars}}\n"+
		"-- vars --\n# A=0\r\nA=1\r\nexport B = 2\n\nA: 3\nC=\"x\nB=4\"\nD=5\n")["a"]
	want := map[string]int{"A": 5, "B": 3, "C": 6, "D": 8}
	for _, v := range c.Env {
		if v.At.Line != want[v.Name] || !strings.HasSuffix(v.At.Path, "vars") || v.Via.Path != "compose.yaml" {
			t.Errorf("%s is at %+v, by way of %+v", v.Name, v.At, v.Via)
		}
	}
	if len(c.Env) != len(want) {
		t.Errorf("got %v", c.Env)
	}
}

func TestTheLabelsCommandAndRemoteEnvAreMerged(t *testing.T) {
	inDir(t, `
-- plain.json --
{"image": "a", "containerEnv": {"A": "container"}}
-- says.json --
{"image": "a", "overrideCommand": true, "remoteEnv": {"A": "file"}}
-- composed.json --
{"dockerComposeFile": "compose.yaml", "service": "a"}
-- compose.yaml --
services: {a: {image: a, command: [serve]}}
`)
	for _, test := range []struct {
		file, overrides, variable string
		idle                      bool
	}{
		{"plain.json", "false", "label", false},
		{"plain.json", "null", "label", true},
		{"says.json", "false", "file", true},
		{"composed.json", "null", "label", false},
		{"composed.json", "true", "label", true},
	} {
		label := `[{"overrideCommand": ` + test.overrides + `, "remoteEnv": {"A": "label"}}]`
		c := must.Get(devcontainer.WithLabel(must.Get(devcontainer.Read(t.Context(), test.file, nil)), label, nil))
		if idle := c.Entrypoint.Value != nil; idle != test.idle || c.Env[len(c.Env)-1].Value != test.variable {
			t.Errorf("%+v: got %v and %#v", test, c.Entrypoint, c.Env)
		}
	}
}

// The lab's podman runs as root, and so has no such mode.
func TestTheModeOfAStoppedRootlessContainerIsNoNetwork(t *testing.T) {
	record := func(string) ([]byte, error) {
		return []byte(`{"HostConfig": {"NetworkMode": "pasta"}, "NetworkSettings": {"Networks": {"pasta": {}}}}`), nil
	}
	c := must.Get(live.Read(live.Engine{Container: record, PodmanContainer: record}, "a"))
	if n, out := c.RouteOut(); !out || n.Name != "pasta" || len(c.Networks) != 1 {
		t.Errorf("got %+v", c.Networks)
	}
}
