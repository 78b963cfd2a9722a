package launch_test

import (
	"os"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

// written returns the bytes that make a setting, as UTF-8.
func written(t *testing.T, at launch.Position) (text string) {
	t.Helper()
	content, err := os.ReadFile(at.Path)
	if err != nil {
		t.Fatal(err)
	}
	mark := ""
	if strings.HasPrefix(string(content), "\xff\xfe") {
		mark = "\xff\xfe"
	}
	for _, n := range []*document.Node{at.Node, at.Argument} {
		if n != nil {
			text += string(userfile.Text(append([]byte(mark), content[n.Span().Start:n.Span().End]...)))
		}
	}
	return text
}

func wantWritten(t *testing.T, got []launch.Position, want ...string) {
	t.Helper()
	for i, at := range got {
		if text := written(t, at); text != want[i] {
			t.Errorf("setting %d is written as %q, want %q", i, text, want[i])
		}
	}
}

func TestComposeSettingsKnowTheirBytes(t *testing.T) {
	inDir(t, "")
	const file = `x-é: &common {pid: "host"}
services:
  a:
    <<: *common
    image: a
    privileged: true # note
    cap_add: [KILL, '${CAP:-BPF}']
    volumes:
      - {type: bind, source: /a, target: /b}
`
	for name, text := range savedForms(file) {
		t.Run(name, func(t *testing.T) {
			write(t, "compose.yaml", text)
			c := readCommand(t, "docker compose up")
			wantWritten(t,
				[]launch.Position{c.Namespace("pid").At, c.Privileged.At, c.CapAdd[1].At, c.Mounts[0].At, c.Networks[0].At},
				`"host"`, "true", "'${CAP:-BPF}'", "{type: bind, source: /a, target: /b}", "")
		})
	}
}

func TestDevContainerSettingsKnowTheirBytes(t *testing.T) {
	inDir(t, "")
	const file = `{"image": "a", /* é */ "runArgs": ["--pid=host", "--cap-add", "BPF"],
"features": {"docker-in-docker": {"moby": true}}}
`
	for name, text := range savedForms(file) {
		t.Run(name, func(t *testing.T) {
			write(t, "d.json", text)
			c := readDevContainer(t, "d.json")
			wantWritten(t,
				[]launch.Position{c.Namespace("pid").At, c.CapAdd[0].At, c.Privileged.At, c.Mounts[0].At, c.Networks[0].At},
				`"--pid=host"`, `"--cap-add""BPF"`, `{"moby": true}`, "", "")
		})
	}
}
