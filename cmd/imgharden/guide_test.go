package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/cli/sandbox"
	"github.com/imgharden/imgharden/internal/linux/argv"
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

// TestTheGuide runs each command of docs/guide.md as it stands, with the real Claude Code. The engine
// has its proxy already, since Alpine is out of reach.
func TestTheGuide(t *testing.T) {
	engine := lab.Docker(t)
	agents := lab.Part(t, "IMGHARDEN_LAB_AGENTS")
	keys := t.TempDir()
	hosts := must.Get(agent.Named("claude")).Hosts
	lab.Output(t, engine.Shell(t, keys, lab.Program(t, "openssl")+" req -x509 -newkey rsa:2048 -nodes "+
		"-keyout key.pem -out cert.pem -subj /CN=stand-in -addext subjectAltName=DNS:"+strings.Join(hosts, ",DNS:")))
	image := engine.Build(t, guideDockerfile, lab.Program(t, "git"), agents+"/bin/claude", keys+"/cert.pem")
	engine.Run(t, nil, "tag", image, "agent:latest")
	t.Cleanup(func() { engine.Run(t, nil, "rmi", "agent:latest") })
	provideProxy(t, engine)
	r := newReader(t, engine, keys)
	r.prelude += "export ANTHROPIC_API_KEY=made-up\n"
	r.startStandIn(agents, keys, hosts)

	guide := string(must.Get(os.ReadFile("../../docs/guide.md")))
	file := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(guide)[1]
	must.Do(os.WriteFile(filepath.Join(r.dir, "agents.yaml"), []byte(file), 0o644))
	var said strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(guide, -1) {
		if strings.HasSuffix(block[1], " claude\n") {
			said.WriteString(r.commitInClaude(block[1]))
		} else {
			said.WriteString(r.sh(block[1]))
		}
	}
	for _, want := range []string{
		"theproxyrefused", "other.test", "Author: writer <", "Author: reviewer <", "all fetched", "reviewer: removed",
	} {
		if !strings.Contains(said.String(), want) {
			t.Errorf("the guide's commands never print %q:\n%s", want, &said)
		}
	}
}

// newReader starts in a repository with one commit, and removes its agents at the end.
func newReader(t *testing.T, engine lab.Engine, cache string) *reader {
	r := &reader{t, engine, filepath.Join(t.TempDir(), "project"), "export XDG_STATE_HOME=" + t.TempDir() + " XDG_CACHE_HOME=" + cache + "\n"}
	must.Do(os.Mkdir(r.dir, 0o755))
	r.sh("git init -q; echo text >file; echo .env >.gitignore; git add .; git commit -qm first")
	t.Cleanup(func() { r.sh(removeAgents) })
	return r
}

const removeAgents = "imgharden ls --image none | sed 1d | cut -d ' ' -f 1 | xargs -r imgharden rm --force"

// provideProxy gives an engine what run would build and create. Other tests may be using both, so they stay.
func provideProxy(t *testing.T, engine lab.Engine, networkFlags ...string) {
	engine.Run(t, nil, "tag", lab.BaseImage, sandbox.RunProxyImage)
	lab.Output(t, engine.Shell(t, t.TempDir(), "docker network inspect "+outside+" || docker network create "+strings.Join(networkFlags, " ")+" "+outside))
}

const outside = "imgharden-outside"

func (r *reader) command(script string) *exec.Cmd { return r.engine.Shell(r, r.dir, r.prelude+script) }
func (r *reader) sh(script string) string         { return lab.Output(r, r.command(script)) }

func (r *reader) startStandIn(agents, keys string, hosts []string) {
	args := []string{"run", "--detach", "--pull=never", "--network=" + outside, "--volume=" + agents + ":/agents:ro", "--volume=" + keys + ":/keys:ro"}
	for _, name := range hosts {
		args = append(args, "--network-alias="+name)
	}
	id := strings.TrimSpace(r.engine.Run(r, nil, append(args, lab.BaseImage, "/agents/bin/node", "-e", standIn)...))
	r.Cleanup(func() { r.engine.Run(r, nil, "rm", "--force", id) })
}

// inTerminal starts a command on a terminal of its own.
func (r *reader) inTerminal(script string) *terminal {
	script = shellWord("stty cols 120 rows 50; exec " + script)
	return startTerminal(r.T, r.command("exec "+lab.Program(r, "script")+" -qefc "+script+" /dev/null"))
}

func shellWord(text string) string { return argv.Quote(text)[0] }

// commitInClaude goes through Claude Code's first start in a terminal, and commits from its prompt.
// It returns what was printed after that.
func (r *reader) commitInClaude(script string) string {
	const up, down, enter = "\x1b[A", "\x1b[B", "\r"
	term := r.inTerminal(script)
	term.answer("text style", enter)
	term.answer("use this API key", up, enter)
	term.answer("Press Enter to continue", enter)
	term.answer("trust this folder", down, enter)
	term.answer("for shortcuts|shift.tab", "!",
		"echo x >>file; git commit -am work; "+
			`(exec 3<>/dev/tcp/$(echo ${HTTP_PROXY#*//} | tr : /); `+
			`printf 'GET http://other.test/ HTTP/1.0\r\n\r\n' >&3; cat <&3 >/dev/null)`, enter)
	term.answer("1 file changed", "\x1b", "/exit", enter)
	return term.wait()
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
	awaited := regexp.MustCompile(strings.ReplaceAll(pattern, " ", ""))
	deadline := time.After(patience)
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

// wait returns the text that is printed until the program ends.
func (t *terminal) wait() string {
	deadline := time.After(patience)
	for t.read(deadline, "end") {
		continue
	}
	return string(notText.ReplaceAll(t.screen, nil))
}

// patience is generous, since a first run also reads the image.
const patience = 3 * time.Minute
