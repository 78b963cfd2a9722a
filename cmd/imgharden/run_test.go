//go:build unix

package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// openDockerfile lets its account become root, and edit the policy.
const openDockerfile = lab.GitDockerfile + `
RUN echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent && cp /bin/true /usr/local/bin/claude \
 && install -d -o agent /etc/claude-code && echo '{"permissions": {"deny": ["Read(./a)"]}}' >/etc/claude-code/managed-settings.json
USER agent
`

const (
	commitWork = "echo more >>file; git commit -qam work"
	// askProxy prints the proxy's answer for a host that is not on its list.
	askProxy = `bash -c 'exec 3<>/dev/tcp/$(echo ${HTTP_PROXY#*//} | tr : /); printf "GET http://other.test/ HTTP/1.0\r\n\r\n" >&3; head -1 <&3'`
)

// try returns all that a script prints, and its exit code.
func (r *reader) try(script string) (string, int) {
	cmd := r.command(script)
	out, _ := cmd.CombinedOutput() // The code says how it ended.
	return string(out), cmd.ProcessState.ExitCode()
}

func (r *reader) want(script string, code int, texts ...string) string {
	r.Helper()
	out, got := r.try(script)
	if got != code {
		r.Fatalf("%s exits %d, want %d:\n%s", script, got, code, out)
	}
	for _, text := range texts {
		if !strings.Contains(out, text) {
			r.Errorf("%s does not print %q:\n%s", script, text, out)
		}
	}
	return out
}

// asAgent returns the command that runs a script as the agent, with no network unless a flag allows a host.
func asAgent(image, script string, flags ...string) string {
	return "imgharden run " + image + " --deny egress " + strings.Join(flags, " ") + " -- sh -ec " + shellWord(script)
}

// clone returns a reader in a second clone, whose directory has the same name.
func (r *reader) clone() *reader {
	second := *r
	second.dir = filepath.Join(r.TempDir(), filepath.Base(r.dir))
	r.sh("git clone -q . " + second.dir)
	r.Cleanup(func() { second.sh(removeAgents) })
	return &second
}

func TestRun(t *testing.T) {
	docker := lab.Docker(t)
	image := docker.Build(t, openDockerfile, lab.Program(t, "git"))
	provideProxy(t, docker)
	cache := t.TempDir()
	for name, test := range map[string]func(*reader, string){
		"docker":        (*reader).agentIsClosed,
		"two clones":    (*reader).clonesKeepApart,
		"side work":     (*reader).sideWorkIsKept,
		"offered fix":   (*reader).offeredFixStarts,
		"compose":       (*reader).composeFileServesEachClone,
		"older volumes": (*reader).olderVolumesAreFound,
		"updated image": (*reader).newPolicyHolds,
		"signals":       (*reader).signalsArrive,
		"start-up":      (*reader).lostStartUpIsRefused,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newReader(t, docker, cache), image)
		})
	}
	for name, engine := range map[string]func(testing.TB) lab.Engine{"containerd": lab.Containerd, "podman": lab.Podman} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			other := engine(t)
			lab.Output(t, docker.Shell(t, t.TempDir(), "docker save "+image+" "+lab.BaseImage+" | docker --host "+string(other)+" load"))
			t.Cleanup(func() { other.Run(t, nil, "rmi", image) })
			provideProxy(t, other, "--internal") // These engines can make no route out.
			r := newReader(t, other, cache)
			if name == "podman" {
				r.useOnlyPodman()
			}
			r.agentIsClosed(image)
		})
	}
}

// useOnlyPodman hides docker's command from imgharden.
func (r *reader) useOnlyPodman() {
	bin := r.TempDir()
	client := "#!/bin/sh\nPATH=/usr/bin:/bin exec " + lab.Client(r, "podman") + ` "$@"`
	must.Do(os.WriteFile(filepath.Join(bin, "podman"), []byte(client), 0o755))
	for _, name := range []string{"imgharden", "git", "sed", "cut", "xargs"} {
		must.Do(os.Symlink(must.Get(exec.LookPath(name)), filepath.Join(bin, name)))
	}
	r.prelude += "PATH=" + bin + "\n"
}

func (r *reader) agentIsClosed(image string) {
	r.sh("echo SECRET >.env; echo named >notes; git remote add origin https://me:SECRET@example.test/r")
	script := `read line; echo "got $line"; cat notes /etc/claude-code/managed-settings.json; ` + askProxy + `
for attempt in "sudo -n true" "touch /etc/claude-code/x" "grep -rs SECRET /workspace /workspace-host"; do ! $attempt || exit 1; done
` + commitWork + "; exit 7"
	r.want("echo input | "+asAgent(image, script, "--deny web --include notes --allow-host a.test --memory 1g"), 7,
		"got input", "named", `"Read(./a)"`, `"WebSearch"`, "403", "reaches a.test, api.anthropic.com", "the proxy refused other.test")
	r.want(asAgent(image, "git log -1 --format=%s"), 0, "work\n")
	r.want("imgharden rm "+image, 2, "commits that you have not fetched")
	r.want("imgharden fetch; git log -1 --format=%s "+image+"/main; imgharden rm "+image, 0, "work\n", "removed")
	for _, listing := range [][]string{{"ps", "--all"}, {"volume", "ls"}, {"network", "ls"}} {
		id := "imgharden-" + image + "-" + strings.TrimSpace(lab.Output(r, exec.Command("sh", "-c", `printf '"%s" 1000' "$0" | sha256sum | cut -c-8`, r.dir)))
		if left := r.engine.Run(r, nil, listing...); strings.Contains(left, id) {
			r.Errorf("something is left:\n%s", left)
		}
	}
}

func (r *reader) clonesKeepApart(image string) {
	second := r.clone()
	r.sh(asAgent(image, commitWork+"; touch draft"))
	second.want(asAgent(image, "git log -1 --format=%s"), 0, "first")
	second.sh("imgharden rm " + image)
	r.want("imgharden ls", 0, "changes that are not committed, commits that you have not fetched")

	// Both sides have committed by the time that the agent pulls.
	r.sh("mkdir sub; echo mine >sub/mine; git add sub; git commit -qm mine")
	r.want("cd sub; "+asAgent(image, "git pull -q /workspace-host; cat sub/mine file; rm draft"), 0, "mine\ntext\nmore")

	// What was fetched outlasts the workspace, and the fetch from the next one.
	r.sh("imgharden fetch; imgharden rm " + image + "; " + asAgent(image, "true"))
	r.want("imgharden fetch; git log --all --format=%s", 0, "is kept as", "\nwork\n")
}

// sideWorkIsKept leaves work where no branch and no status of the main worktree shows it.
func (r *reader) sideWorkIsKept(image string) {
	r.sh(asAgent(image, "git worktree add -q --detach .env/side; cd .env/side; "+commitWork+"; touch draft"))
	r.want("imgharden fetch; imgharden rm "+image, 2, "changes that are not committed and commits that you have not fetched")
	r.sh(asAgent(image, "git -C .env/side tag kept; git worktree remove --force .env/side"))
	r.want("imgharden fetch; imgharden rm "+image, 2, "has commits that you have not fetched")
}

func (r *reader) writeComposeFile(image string) {
	r.prelude += "compose() { " + lab.Program(r, "docker-compose") + ` "$@"; }` + "\n"
	r.sh("imgharden sandbox " + image + " --format compose --workspace . --deny host,egress --dir .sandbox --output compose.yaml")
	r.sh("git add compose.yaml .sandbox; git commit -qm sandbox")
}

func (r *reader) composeFileServesEachClone(image string) {
	r.writeComposeFile(image)
	second := r.clone()
	start := "compose run --rm -T " + image + " sh -ec "
	r.sh(start + shellWord(commitWork))
	second.want(start+"'git log -1 --format=%s'; imgharden ls", 0, "sandbox\n", "all fetched")
	second.sh("compose down --volumes")
	r.want("imgharden fetch; git log -1 --format=%s "+image+"/main", 0, "work\n")
	r.want(asAgent(image, "git log -1 --format=%s"), 0, "work\n")
	r.want("imgharden check --strict compose.yaml --fail-on critical", 0, "Can reach          nothing")
}

// olderVolumesAreFound starts from a workspace as the first releases named and filled it.
func (r *reader) olderVolumesAreFound(image string) {
	r.sh(`volume=imgharden-` + image + `-$(printf '"%s" 1000' "$PWD" | sha256sum | cut -c-8)-workspace
docker run --rm --network=none --user=0 -v "$PWD":/from:ro -v $volume:/to ` + image + ` sh -ec \
'cp -R /from/. /to; git -C /to -c user.name=a -c user.email=a commit -q --allow-empty -m older; chown -R 1000:1000 /to'`)
	r.want("imgharden fetch --image "+image+"; git log -1 --format=%s "+image+"/main", 0, "older\n")
	r.writeComposeFile(image)
	start := "compose run --rm -T " + image + " git log -1 --format=%s"
	r.want(start, 0, "older\n")
	second := r.clone()
	second.want(start+" || echo refused; compose down --volumes", 0, "refused")
	r.want("compose down; "+asAgent(image, "git log -1 --format=%s"), 0, "older\n")
}

func (r *reader) newPolicyHolds(base string) {
	image := base + "-weekly"
	r.sh("docker tag " + base + " " + image)
	r.Cleanup(func() { r.sh(removeAgents + "; docker rmi " + image) })
	r.sh(asAgent(image, commitWork))
	update := "FROM " + base + "\nRUN sed -i s/Read/Write/ /etc/claude-code/managed-settings.json"
	r.engine.Run(r, strings.NewReader(update), "build", "--quiet", "--force-rm", "--network=none", "--tag", image, "-")
	r.want(asAgent(image, "cat /etc/claude-code/managed-settings.json; git log -1 --format=%s"), 0, `"Write(./a)"`, "work\n")
}

func (r *reader) signalsArrive(image string) {
	const idle = "echo ready; exec sleep 300"
	term := r.inTerminal(asAgent(image, idle) + "\n")
	term.answer("ready")
	r.want(asAgent(image, "true"), 2, "is running in this checkout")
	r.want("imgharden rm --force "+image, 2, "is running")
	term.answer("", "\x03")
	term.wait()

	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 9} {
		script := idle
		if signal == syscall.SIGTERM {
			script = "trap 'exit 9' TERM; echo ready; sleep 300 & wait"
		}
		var stderr bytes.Buffer
		cmd := r.command("exec " + asAgent(image, script))
		cmd.Stderr = &stderr
		out := bufio.NewReader(must.Get(cmd.StdoutPipe()))
		must.Do(cmd.Start())
		if line, _ := out.ReadString('\n'); line == "ready\n" {
			must.Do(cmd.Process.Signal(signal))
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != want {
			r.Errorf("after %v: %v, want the code %d\n%s", signal, err, want, &stderr)
		}
	}
	r.want("imgharden ls", 0, "stopped")
}

func (r *reader) lostStartUpIsRefused(base string) {
	image := r.engine.Build(r, "FROM "+base+"\nUSER root\n"+
		`RUN printf '#!/bin/sh -e\nsudo iptables -P OUTPUT DROP\nexec "$@"\n' >/start && chmod +x /start`+"\nUSER agent\nENTRYPOINT [\"/start\"]\n")
	r.want(asAgent(image, "echo started"), 2, "/start:2 runs sudo iptables", "--skip-entrypoint")
	r.want(asAgent(image, "echo started", "--skip-entrypoint"), 0, "started")
}

// offeredFixStarts has root write where the agent can plant a link, which a launch does not allow and fix repairs.
func (r *reader) offeredFixStarts(base string) {
	const start = `#!/bin/sh -e\necho text >/home/agent/note\nexec gosu agent "$@"\n`
	image := r.engine.Build(r, "FROM "+base+"\nUSER root\nRUN printf '"+start+"' >/start && chmod +x /start\nENTRYPOINT [\"/start\"]\n")
	r.want(asAgent(image, "true"), 2, "imgharden fix "+image+" writes an image that starts")
	r.sh("imgharden fix " + image + " --output " + image + ":fixed")
	r.Cleanup(func() { r.sh(removeAgents + "; docker rmi " + image + ":fixed") })
	r.want(asAgent(image+":fixed", "id -un; cat ~/note"), 0, "agent\ntext\n")
}
