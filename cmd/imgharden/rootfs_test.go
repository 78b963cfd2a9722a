package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/launch/kit"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestWritingToAMachineTakesAFlag(t *testing.T) {
	if mayWrite(true, false, false) == nil {
		t.Error("a machine may be written without a word")
	}
	if err := errors.Join(mayWrite(true, true, false), mayWrite(true, false, true), mayWrite(false, false, false)); err != nil {
		t.Error(err)
	}
}

const openSandbox = "FROM " + lab.BaseImage + "\nRUN useradd -m agent && echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent\n"

// All of these change only the containers that they start.
func TestInPlace(t *testing.T) {
	engine := lab.Docker(t)
	program := lab.BuildCommand(t)
	image := engine.Build(t, openSandbox+"COPY imgharden /usr/local/sbin/\n", program)
	run := func(t *testing.T, flags, script string, want ...string) {
		t.Helper()
		args := append(strings.Fields("run --rm --pull=never --network=none "+flags), image, "sh", "-c", script+"; echo exit $?")
		output := engine.Run(t, nil, args...)
		for _, pattern := range want {
			if !regexp.MustCompile(pattern).MatchString(output) {
				t.Errorf("%s does not print %s:\n%s", script, pattern, output)
			}
		}
	}
	const fix, sudo = "imgharden fix --write rootfs:/ >/dev/null && ", "su agent -c 'sudo -n true' 2>&1"

	t.Run("as root", func(t *testing.T) {
		run(t, "", "imgharden check --user agent rootfs:/", `root +YES`, `sudo-nopasswd +/etc/sudoers.d/agent`, `no layers, history`, `exit 1`)
		run(t, "", "imgharden check --user agent rootfs:/", `To repair it: +imgharden fix rootfs:/ --user agent`)
		run(t, "", "imgharden fix rootfs:/ && "+sudo, `PLANNED`, `add --write`, `exit 0`)
		run(t, "", fix+"imgharden check --user agent rootfs:/ && ! "+sudo+" && ! test -e /root/.cache", `root +no`, `exit 0`)
	})
	t.Run("as the agent", func(t *testing.T) {
		run(t, "--user agent", "/usr/local/sbin/imgharden check rootfs:/", `root +unknown`, `could not read /etc/`, `exit 1`)
		run(t, "--user agent", "/usr/local/sbin/imgharden fix --write rootfs:/ 2>&1", `USER root`, `exit 2`)
	})
	t.Run("what no image shows", func(t *testing.T) {
		const check = "imgharden check --user agent rootfs:/"
		const listen = `perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => "/run/docker.sock")'; chmod 666 /run/docker.sock; `
		const loop = `echo 'sleep 60; :' >/home/agent/loop; chown agent /home/agent/loop; (sh /home/agent/loop &) >/dev/null; sleep 0.2; `
		run(t, "--cap-add SYS_TIME", fix+check, `dangerous-capability`)
		run(t, "", fix+listen+check, `engine-socket +/run/docker.sock`)
		run(t, "", fix+loop+check, `root-runs-writable +/home/agent`)
		run(t, "", fix+loop+check+" | grep -c 'To repair'", `(?m)^0$`)
		run(t, "--tmpfs /t:suid,exec", fix+"install -m 4755 /usr/bin/dash /t/sh; "+check, `root +YES`)
		run(t, "--tmpfs /t:exec", fix+"install -m 4755 /usr/bin/dash /t/sh; "+check, `root +no`)
	})
	t.Run("the kit's hook", func(t *testing.T) {
		c := must.Get(kit.Read("../../integrations/sandbox-kit/imgharden.yaml", nil, nil))
		run(t, "", strings.Join(c.Hooks[0].Argv, " ")+" && ! "+sudo, `exit 0`)
	})
	t.Run("the feature", func(t *testing.T) { testFeature(t, engine, image, program) })
	release := engine.BuildRelease(t, program)
	base := engine.Build(t, openSandbox)
	t.Run("a build with BuildKit", func(t *testing.T) {
		t.Setenv("DOCKER_HOST", string(engine))
		t.Setenv("DOCKER_BUILDKIT", "1")
		testBuildStep(t, engine, lab.Program(t, "docker"), base, release)
	})
	t.Run("a build with podman", func(t *testing.T) {
		podman := lab.Podman(t)
		for _, name := range []string{release, base} {
			podman.Run(t, strings.NewReader(engine.Run(t, nil, "save", name)), "load")
			t.Cleanup(func() { podman.Run(t, nil, "rmi", "--force", name) })
		}
		testBuildStep(t, podman, lab.Client(t, "podman"), base, release)
	})
}

// testBuildStep builds with the line that the manual gives.
func testBuildStep(t *testing.T, builder lab.Engine, client, base, release string) {
	line := regexp.MustCompile(`(?m)^RUN --mount=.*`).Find(must.Get(os.ReadFile("../../docs/in-place.md")))
	line = regexp.MustCompile(`from=[^,]+`).ReplaceAll(line, []byte("from="+release))
	built := base + "-built"
	build := exec.Command(client, "build", "--network=none", "--pull=false", "--tag", built, "-")
	build.Stdin = strings.NewReader("FROM " + base + "\n" + string(line) + "\nUSER agent\n")
	lab.Output(t, build)
	t.Cleanup(func() { builder.Run(t, nil, "rmi", "--force", built) })

	const script = "sudo -n true 2>&1 || echo refused; test -s /imgharden || echo gone"
	got := builder.Run(t, nil, "run", "--rm", "--pull=never", "--network=none", built, "sh", "-c", script)
	if !strings.HasSuffix(got, "refused\ngone\n") {
		t.Errorf("the built image prints %s", got)
	}
}

func testFeature(t *testing.T, engine lab.Engine, image, program string) {
	tool := filepath.Join(lab.DevContainerTool(t), "devcontainer.js")
	workspace := t.TempDir()
	feature := filepath.Join(workspace, ".devcontainer", "imgharden")
	must.Do(os.CopyFS(feature, os.DirFS("../../integrations/devcontainer-feature")))
	must.Do(os.Link(program, filepath.Join(feature, "imgharden")))
	// The tool would fetch each feature that this one follows.
	metadata := filepath.Join(feature, "devcontainer-feature.json")
	lab.WriteFile(t, metadata, regexp.MustCompile(`"ghcr.io/.*`).ReplaceAllString(string(must.Get(os.ReadFile(metadata))), ""))
	lab.WriteFile(t, filepath.Join(workspace, ".devcontainer", "devcontainer.json"), `{"image": "`+image+`", "remoteUser": "agent",
		"updateRemoteUserUID": false, "runArgs": ["--network=none"], "features": {"./imgharden": {"deny": "sudo"}}}`)
	noWayOut := httptest.NewServer(http.NotFoundHandler())
	defer noWayOut.Close()
	devcontainer := func(verb string, args ...string) string {
		flags := []string{tool, verb, "--workspace-folder", workspace, "--user-data-folder", t.TempDir()}
		cmd := exec.Command(lab.Program(t, "node"), append(flags, args...)...)
		cmd.Env = append(os.Environ(), "DOCKER_HOST="+string(engine), "HTTPS_PROXY="+noWayOut.URL, "https_proxy="+noWayOut.URL, "NO_PROXY=,", "no_proxy=,")
		return lab.Output(t, cmd)
	}
	id := regexp.MustCompile(`"containerId":"(\w+)"`).FindStringSubmatch(devcontainer("up"))[1]
	built := strings.TrimSpace(engine.Run(t, nil, "inspect", "--format", "{{.Config.Image}}", id))
	t.Cleanup(func() {
		engine.Run(t, nil, "rm", "--force", id)
		engine.Run(t, nil, "rmi", built)
	})
	if got := devcontainer("exec", "sh", "-c", "id -un; sudo -n true 2>/dev/null || echo refused"); got != "agent\nrefused\n" {
		t.Errorf("the dev container prints %q", got)
	}
}
