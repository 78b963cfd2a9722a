package sandbox

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/lint"
)

// sandboxFor builds an image whose entrypoint has the lines, and lays out a sandbox for it.
func sandboxFor(t *testing.T, user string, lines ...string) *Sandbox {
	engine := lab.Docker(t)
	image := uniqueName()
	dockerfile := "FROM " + lab.BaseImage + "\nRUN id agent || useradd -m agent\n" +
		"RUN " + shellLine(append([]string{"printf", `%s\n`, "#!/bin/sh -e"}, lines...)...) + " >/start && chmod +x /start\n" +
		"USER " + user + "\nENTRYPOINT [\"/start\"]\n"
	engine.Run(t, strings.NewReader(dockerfile), "build", "--quiet", "--force-rm", "--network=none", "--tag", image, "-")
	t.Cleanup(func() { engine.Run(t, nil, "rmi", image) })
	t.Setenv("DOCKER_HOST", string(engine))
	o := Options{Dir: t.TempDir(), Command: []string{"sh", "-c", "id -un; grep CapPrm /proc/self/status; ls -d /var/log/app; echo ~"}}
	agent, err := Describe(t.Context(), "docker-daemon:"+image, transport.Options{}, lint.Options{Cache: lint.NewCache("")}, o)
	if err != nil {
		t.Fatal(err)
	}
	s, err := New([]Agent{agent}, o)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.WriteFiles(); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAnEntrypointCanDropInASandbox(t *testing.T) {
	s := sandboxFor(t, "root", "mkdir -p /var/log/app", "chown -R agent /home/agent", `exec runuser -u agent -- "$@"`)
	text, err := s.Text()
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Fields(lab.Output(t, exec.Command("sh", "-c", text)))
	if want := []string{"agent", "CapPrm:", "0000000000000000", "/var/log/app", "/home/agent"}; !slices.Equal(got, want) {
		t.Errorf("%s prints %q, want %q", text, got, want)
	}
}

func TestALostFirewallIsNamed(t *testing.T) {
	warnings := sandboxFor(t, "agent", "sudo iptables -P OUTPUT DROP", `exec "$@"`).Warnings()
	if len(warnings) != 3 || !strings.HasPrefix(warnings[1], "/start:2 runs sudo iptables") || !strings.Contains(warnings[1], "--allow-host") {
		t.Errorf("the warnings are %q", warnings)
	}
}
