package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
)

const openImage = `FROM ` + lab.BaseImage + `
RUN groupadd docker && useradd --create-home --groups sudo,docker agent \
 && echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent && cp /usr/bin/true /usr/sbin/dockerd \
 && mkdir /etc/claude-code && echo '{}' >/etc/claude-code/managed-settings.json && chown -R agent /etc/claude-code
RUN echo <<github>> >/tmp/token
RUN rm /tmp/token
USER agent
`

const closedInside = `set -ex
if sudo -n true || id -nG | grep -Ew 'sudo|docker' || test -e /usr/sbin/dockerd; then exit 1; fi
if touch /etc/claude-code/managed-settings.json || touch /etc/claude-code/new; then exit 1; fi
cat /etc/claude-code/managed-settings.json && touch ~/mine /tmp/mine`

// TestRoundTrip takes a real image from the engine, through a registry and a layout, and back.
func TestRoundTrip(t *testing.T) {
	engine := lab.Docker(t)
	registry := lab.StartRegistry(t)
	home := t.TempDir()
	umoci := lab.Program(t, "umoci")
	name := "imgharden-test/round-trip:" + strings.ToLower(rand.Text())
	engine.Run(t, strings.NewReader(imagetest.Expand(openImage)), "build", "--force-rm", "--network=none", "--tag", name, "-")
	t.Cleanup(func() { _ = engine.Command("rmi", "--force", name, name+"-hardened", name+"-back").Run() })

	imgharden := func(exit int, args ...string) string {
		t.Helper()
		cmd := exec.Command("imgharden", args...)
		cmd.Env = append(append(os.Environ(), lab.Isolation(home)...), "DOCKER_HOST="+string(engine), "XDG_CACHE_HOME="+home)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != exit || bytes.Contains(out, []byte(imagetest.Secret("github")[8:])) {
			t.Fatalf("%s exits %d, want %d, or prints the secret:\n%s", cmd, cmd.ProcessState.ExitCode(), exit, out)
		}
		return string(out)
	}
	found := imgharden(1, "check", name)
	for want := range strings.FieldsSeq("sudo-nopasswd admin-group docker-group docker-daemon policy-writable /tmp/token") {
		if !strings.Contains(found, want) {
			t.Errorf("check does not report %s:\n%s", want, found)
		}
	}
	engine.Run(t, nil, "run", "--rm", "--network=none", name, "sudo", "-n", "true")

	imgharden(0, "fix", name)
	engine.Run(t, nil, "run", "--rm", "--network=none", name+"-hardened", "sh", "-c", closedInside)

	remote := fmt.Sprintf("docker://%s/agent:1", registry.Host)
	layout := filepath.Join(home, "layout:x")
	if refusal := imgharden(2, "fix", name, "--output", remote); !strings.Contains(refusal, "login") {
		t.Errorf("a refused push says:\n%s", refusal)
	}
	registry.Login(t, home)
	imgharden(0, "fix", name, "--output", remote)
	imgharden(0, "check", "--no-cache", remote)
	imgharden(0, "fix", remote, "--output", "oci:"+layout)
	imgharden(0, "fix", "oci:"+layout, "--output", name+"-back")
	engine.Run(t, nil, "run", "--rm", "--network=none", name+"-back", "sh", "-c", closedInside)
	if saved := engine.Run(t, nil, "save", name+"-back"); strings.Contains(saved, imagetest.Secret("github")[8:]) {
		t.Error("the engine's copy holds the secret")
	}

	root := filepath.Join(home, "root")
	lab.Output(t, exec.Command(umoci, "raw", "unpack", "--image", layout, root))
	_, daemonErr := os.Lstat(filepath.Join(root, "usr/sbin/dockerd"))
	if group, err := os.ReadFile(filepath.Join(root, "etc/group")); err != nil || daemonErr == nil || bytes.Contains(group, []byte(":agent")) {
		t.Errorf("umoci unpacks a daemon (%v), or these groups (%v):\n%s", daemonErr, err, group)
	}
}
