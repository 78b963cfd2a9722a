package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

const guideDockerfile = lab.GitDockerfile + `
COPY claude /usr/local/bin/
COPY cert.pem /opt/
RUN echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent
ENV NODE_EXTRA_CA_CERTS=/opt/cert.pem
USER agent
`

// standIn answers for Claude Code's hosts as they do for an account whose organisation has no policy.
const standIn = `const read = (name) => require("fs").readFileSync("/keys/" + name);
require("https").createServer({key: read("key.pem"), cert: read("cert.pem")}, (request, response) => {
  response.writeHead(request.url.endsWith("/hello") ? 200 : 404, {"content-type": "application/json"}).end("{}");
}).listen(443);`

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// A reader follows the guide in the lab's engine, which has no way out.
type reader struct {
	*testing.T
	engine lab.Engine
	dir    string
	// prelude holds what the reader's shell remembers.
	prelude string
}

// TestTheGuide runs each command of docs/guide.md, with the real Claude Code. Only the image's name
// differs, and the proxy comes from the lab, since Alpine is out of reach.
func TestTheGuide(t *testing.T) {
	engine, agents, keys := lab.Docker(t), lab.Part(t, "IMGHARDEN_LAB_AGENTS"), t.TempDir()
	hosts := must.Get(agent.Named("claude")).Hosts
	lab.Output(t, engine.Shell(t, keys, lab.Program(t, "openssl")+" req -x509 -newkey rsa:2048 -nodes "+
		"-keyout key.pem -out cert.pem -subj /CN=stand-in -addext subjectAltName=DNS:"+strings.Join(hosts, ",DNS:")))
	image := engine.Build(t, guideDockerfile, lab.Program(t, "git"), agents+"/bin/claude", keys+"/cert.pem")
	r := &reader{t, engine, filepath.Join(t.TempDir(), image), `
export DOCKER_CONFIG=` + keys + ` XDG_CACHE_HOME=` + keys + ` ANTHROPIC_API_KEY=made-up
imgharden() { if [ $1 = sandbox ]; then set -- "$@" --proxy-image ` + lab.BaseImage + `; fi; command imgharden "$@"; }
`}
	must.Do(os.Mkdir(r.dir, 0o755))
	r.sh("mkdir $DOCKER_CONFIG/cli-plugins; ln -s " + lab.Program(t, "docker-compose") + " $DOCKER_CONFIG/cli-plugins")
	r.sh("git init -q; echo text >file; git add file; git commit -qm first")
	t.Cleanup(func() {
		r.sh("docker compose down --volumes --timeout 0 || true; docker rmi " + image + ":latest-hardened")
	})

	var said strings.Builder
	stopStandIn := func() {}
	defer func() { stopStandIn() }()
	for _, block := range shellBlock.FindAllStringSubmatch(string(must.Get(os.ReadFile("../../docs/guide.md"))), -1) {
		script := strings.ReplaceAll(block[1], "agent:latest", image+":latest")
		if strings.HasSuffix(script, " claude\n") {
			r.commitInClaude(script)
			continue
		}
		if strings.Contains(script, "compose down") {
			stopStandIn()
		}
		said.WriteString(r.sh(script))
		if export := regexp.MustCompile(`(?m)^export .*\n`).FindString(script); export != "" {
			r.prelude += export
			stopStandIn = r.startStandIn(agents, keys, hosts)
		}
	}
	for _, want := range []string{
		"it is open", "Author: writer <", `refused on filtered domain "other.test"`, "Can reach host     no",
	} {
		if !strings.Contains(said.String(), want) {
			t.Errorf("the guide's commands never print %q:\n%s", want, &said)
		}
	}
}

func (r *reader) command(script string) *exec.Cmd { return r.engine.Shell(r, r.dir, r.prelude+script) }
func (r *reader) sh(script string) string         { return lab.Output(r, r.command(script)) }

func (r *reader) startStandIn(agents, keys string, hosts []string) (stop func()) {
	r.sh("docker compose up --detach writer-proxy")
	args := []string{
		"run", "--detach", "--pull=never", "--network=" + filepath.Base(r.dir) + "_proxy_outside",
		"--volume=" + agents + ":/agents:ro", "--volume=" + keys + ":/keys:ro",
	}
	for _, name := range hosts {
		args = append(args, "--network-alias="+name)
	}
	id := strings.TrimSpace(r.engine.Run(r, nil, append(args, lab.BaseImage, "/agents/bin/node", "-e", standIn)...))
	return sync.OnceFunc(func() { r.engine.Run(r, nil, "rm", "--force", id) })
}

// commitInClaude goes through Claude Code's first start in a terminal, and commits from its prompt.
func (r *reader) commitInClaude(script string) {
	const up, down, enter = "\x1b[A", "\x1b[B", "\r"
	script = "exec " + lab.Program(r, "script") + " -qefc 'stty cols 120 rows 50; " + script + "' /dev/null"
	term := startTerminal(r.T, r.command(script))
	term.answer("text style", enter)
	term.answer("use this API key", up, enter)
	term.answer("Press Enter to continue", enter)
	term.answer("trust this folder", down, enter)
	term.answer("for shortcuts|shift.tab", "!",
		"echo x >>file; git commit -am work; "+
			`(exec 3<>/dev/tcp/$(echo ${HTTP_PROXY#*//} | tr : /); `+
			`printf 'GET http://other.test/ HTTP/1.0\r\n\r\n' >&3; cat <&3 >/dev/null)`, enter)
	term.answer("1 file changed", "\x1b", "/exit", enter)
	term.wait()
}

// A terminal shows what a program prints, without its escape sequences and blanks.
type terminal struct {
	*testing.T
	keys   io.Writer
	chunks chan []byte
	screen []byte
}

var notText = regexp.MustCompile(`\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\s`)

func startTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	cmd.Env = append(cmd.Env, "TERM=xterm")
	term := &terminal{T: t, keys: must.Get(cmd.StdinPipe()), chunks: make(chan []byte, 1<<12)}
	out := must.Get(cmd.StdoutPipe())
	must.Do(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It has ended already, unless the test failed.
		_ = cmd.Wait()
	})
	go func() {
		defer close(term.chunks)
		for {
			chunk := make([]byte, 1<<12)
			n, err := out.Read(chunk)
			if err != nil {
				return
			}
			term.chunks <- chunk[:n]
		}
	}()
	return term
}

// read adds to the screen, and reports false once the program has ended.
func (t *terminal) read(deadline <-chan time.Time, awaited string) bool {
	select {
	case chunk, open := <-t.chunks:
		t.screen = append(t.screen, chunk...)
		return open
	case <-deadline:
		t.Fatalf("no %q after:\n%s", awaited, notText.ReplaceAll(t.screen, nil))
		return false
	}
}

// answer waits for a pattern, and then types.
func (t *terminal) answer(pattern string, keys ...string) {
	awaited, deadline := regexp.MustCompile(strings.ReplaceAll(pattern, " ", "")), time.After(time.Minute)
	for !awaited.Match(notText.ReplaceAll(t.screen, nil)) {
		if !t.read(deadline, pattern) {
			t.Fatalf("it ended before %q:\n%s", pattern, notText.ReplaceAll(t.screen, nil))
		}
	}
	t.screen = nil
	for _, key := range keys {
		time.Sleep(time.Second) // Keys that come at once count as pasted text.
		must.Get(io.WriteString(t.keys, key))
	}
}

func (t *terminal) wait() {
	for deadline := time.After(time.Minute); t.read(deadline, "end"); {
		t.screen = nil
	}
}
