package launch_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
)

func readCompose(t *testing.T, archive string) map[string]*launch.Container {
	t.Helper()
	inDir(t, archive)
	containers, err := compose.Read(t.Context(), "compose.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*launch.Container{}
	for _, c := range containers {
		byName[c.Name] = c
	}
	return byName
}

func TestComposeFindsTheLineThatSetsEachValue(t *testing.T) {
	services := readCompose(t, `
-- compose.yaml --
include: [sub/more.yaml]
x-common: &common
  pid: host
  user: nobody
services:
  agent:
    <<: *common
    extends: {file: lib/base.yaml, service: base}
    user: ${WHO}
    profiles: [rare]
    cap_add:
      - NET_ADMIN
      - ${CAP:-SYS_ADMIN}
    volumes:
      - /data:/workspace
      - type: bind
        source: /workspace
        target: /data
        read_only: true
    environment:
      A: one
      KEY: ${NOT_SET:?}
    network_mode: none
    devices: [/dev/sda]
-- compose.override.yaml --
services:
  agent:
    privileged: true
    devices: !reset []
    cap_add: [BPF]
-- .env --
WHO=agent
-- lib/base.yaml --
services:
  root:
    image: a
    privileged: false
  base:
    extends: root
    volumes: ["./policy:/etc/codex:ro"]
-- sub/more.yaml --
services:
  other:
    image: b
    ipc: host
    volumes_from: ["agent:ro"]
`)
	wantSettings(t, services["agent"], `
		image a @lib/base.yaml:3
		user agent @compose.yaml:9
		namespace pid host @compose.yaml:3
		privileged @compose.override.yaml:3
		cap-add NET_ADMIN @compose.yaml:12
		cap-add SYS_ADMIN @compose.yaml:13
		cap-add BPF @compose.override.yaml:5
		bind ./lib/policy>/etc/codex ro @lib/base.yaml:7
		bind /data>/workspace rw @compose.yaml:15
		bind /workspace>/data ro @compose.yaml:16
		env A one @compose.yaml:21
		env KEY @compose.yaml:22`)
	wantSettings(t, services["other"], `
		image b @sub/more.yaml:3
		namespace ipc host @sub/more.yaml:4
		bind ./lib/policy>/etc/codex ro @sub/more.yaml:5
		bind /data>/workspace ro @sub/more.yaml:5
		bind /workspace>/data ro @sub/more.yaml:5
		network work_default outside @sub/more.yaml:2`)
}

func TestComposeResolvesWhatServicesReferTo(t *testing.T) {
	services := readCompose(t, `
-- compose.yaml --
services:
  a:
    build: .
    networks:
      inner:
      theirs:
    volumes: ["disguised:/r", "plain:/p"]
    configs: [{source: policy, target: /etc/codex/requirements.toml}]
    secrets: [key]
    env_file: [vars, missing]
    uts: ${NOT_SET}
    ports: ["127.0.0.1:1:1"]
    post_start: [{command: setup now, user: root}]
  b: {image: b, network_mode: "service:a"}
networks: {inner: {internal: true}, theirs: {external: true}}
volumes:
  plain:
  disguised: {driver_opts: {type: none, o: bind, device: /run}}
configs: {policy: {content: text}}
secrets: {key: {file: key.txt}}
-- vars --
B="two"
`)
	a := services["a"]
	if len(a.Doubts) != 2 || !strings.Contains(a.Doubts[1].Reason, "env file") {
		t.Fatalf("gaps: %v", a.Doubts)
	}
	a.Doubts = a.Doubts[:1]
	wantSettings(t, a, `
		image work-a @compose.yaml:2
		network work_inner internal @compose.yaml:5
		network theirs undeclared @compose.yaml:6
		bind /run>/r rw @compose.yaml:7
		volume work_plain>/p rw @compose.yaml:7
		copy >/etc/codex/requirements.toml ro @compose.yaml:8
		bind ./key.txt>/run/secrets/key ro @compose.yaml:9
		env B two @./vars:1
		gap: the variable NOT_SET is not set, and was read as blank @compose.yaml:11
		hook post_start setup|now @compose.yaml:13`)
	if route, _ := services["b"].RouteOut(); route.Name != "theirs" {
		t.Errorf("b's route out is %+v, want that of a", route)
	}
}

func TestComposeCommandMergesTheFilesThatItNames(t *testing.T) {
	inDir(t, `
-- a.yml --
services: {s: {image: a, network_mode: none}}
-- b.yml --
services: {s: {pid: $MODE}}
-- vars --
MODE=host
`)
	wantSettings(t, readCommand(t, "docker compose -f a.yml --file=b.yml --env-file vars up -d"),
		"image a @a.yml:1 ¦ namespace pid host @b.yml:1")
}

// savedForms returns text as different editors save it.
func savedForms(text string) map[string]string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return map[string]string{
		"BOM": "\uFEFF" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": wide, "no last line end": strings.TrimSpace(text),
	}
}

func write(t testing.TB, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestComposeAsEditorsSaveIt(t *testing.T) {
	inDir(t, "")
	for name, text := range savedForms("services:\n  a:\n    image: a\n    network_mode: host\n") {
		t.Run(name, func(t *testing.T) {
			write(t, "compose.yaml", text)
			wantSettings(t, readCommand(t, "docker-compose up"), "image a @compose.yaml:3 ¦ namespace network host @compose.yaml:4")
		})
	}
}

func TestComposeErrorsNameTheCauseAndNoValue(t *testing.T) {
	t.Setenv("TOKEN", hidden)
	service := func(fields string) string { return "services:\n  a: {image: a, " + fields + "}\n" }
	for text, want := range map[string]string{
		"services:\n  a:\n   image: [a\n": "not valid YAML",
		"":                                "empty compose file",
		"volumes: {a: }":                  "defines no service",
		"services: &s {a: *s}":            "compose.yaml:1: not valid YAML: an anchor refers to itself",
		"services: {a: &a {<<: *a}}":      "refers to itself",
		"include: [compose.yaml]":         "include cycle",
		"include: [.]":                    "not a regular file",
		"include: [missing.yaml]":         "missing.yaml",
		"include: ['https://" + hidden + "@git.invalid/a.git']":                                     "never fetched",
		"include: [{path: ok.yaml, env_file: bad.env}]\n-- ok.yaml --\n-- bad.env --\nA='" + hidden: "bad.env",
		"include: {a: " + hidden + "}":                                                              "must be a list",
		service("extends: {file: 'oci://r.invalid/a', service: a}"):                                 "never fetched",
		service("extends: a"):                             "Circular reference",
		service("privilege: true"):                        "privilege is not a key",
		service(`privileged: "${TOKEN}"`):                 "${TOKEN}",
		service(`volumes: ["$TOKEN:/a:b:c"]`):             "${TOKEN}",
		service(`volumes: ["$NOT_SET:/a"]`):               "not set: NOT_SET",
		service(`pid: "${NOT_SET:?}"`):                    "compose.yaml:2: the variable NOT_SET is not set",
		service(`environment: {A: "` + hidden + `${"}`):   `write "$$"`,
		service(`environment: {A: *` + hidden + `}`):      "unknown anchor",
		service(`environment: {A: !!int ` + hidden + `}`): "compose.yaml",
		service(`environment: ["A =` + hidden + `"]`):     "trailing space",
		service(`environment: [{A: ` + hidden + `}]`):     "environment",
		service(`environment: A=` + hidden):               "environment",
		service("") + "-- .env --\nA=1\nB='" + hidden:     ".env: line",
	} {
		t.Run(want, func(t *testing.T) {
			inDir(t, "-- compose.yaml --\n"+text)
			_, err := compose.Read(t.Context(), "compose.yaml", nil)
			wantError(t, err, want)
		})
	}
}

func FuzzReadCompose(f *testing.F) {
	f.Add("x-a: &a {pid: host}\nservices:\n  a: {<<: [*a], image: a, volumes: ['./a:/b:ro'], cap_add: [$A]}\n  b: {extends: a, volumes_from: [a]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") || strings.Contains(text, "file") {
			t.Skip("it would read files of this machine")
		}
		file := t.TempDir() + "/compose.yaml"
		write(t, file, text)
		containers, err := compose.Read(t.Context(), file, nil)
		if err == nil && len(containers) == 0 {
			t.Error("no service and no error")
		}
	})
}

func TestComposeNotesAnUnknownNetworkMode(t *testing.T) {
	for mode, want := range map[string]int{"host": 0, "none": 0, "bridge": 0, "Host": 1} {
		c := readCompose(t, "-- compose.yaml --\nservices: {a: {image: a, network_mode: "+mode+"}}\n")["a"]
		if len(c.Doubts) != want {
			t.Errorf("%s gives the notes %v", mode, c.Doubts)
		}
	}
}
