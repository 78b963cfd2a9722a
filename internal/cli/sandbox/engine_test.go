package sandbox

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/testing/lab"
)

// openDockerfile has all that a sandbox must make up for, and a server that answers on a given port.
const openDockerfile = `FROM ` + lab.BaseImage + `
RUN id agent || useradd -m -u 1000 agent
RUN echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent \
 && mkdir -p /etc/claude-code /home/agent/.local/bin && echo open >/etc/claude-code/managed-settings.json \
 && cp /bin/echo /home/agent/.local/bin/tool && chown -R agent /etc/claude-code /home/agent \
 && echo 'use IO::Socket::INET; $s = IO::Socket::INET->new(LocalPort => shift, Listen => 9); $SIG{TERM} = sub { exit }; \
while ($c = $s->accept) { while (<$c>) { last if /^\s*$/ } print $c "HTTP/1.0 200 OK", chr(10) x 2, "answer"; close $c }' >/serve.pl
USER agent
`

// A rig runs what a sandbox prints, in the lab's engine.
type rig struct {
	*testing.T
	engine lab.Engine
	agent  Agent
}

func uniqueName() string { return "sandbox-" + strings.ToLower(rand.Text()[:10]) }

func TestInEngine(t *testing.T) {
	engine := lab.Docker(t)
	image := uniqueName()
	engine.Run(t, strings.NewReader(openDockerfile), "build", "--quiet", "--force-rm", "--network=none", "--tag", image, "-")
	t.Cleanup(func() { engine.Run(t, nil, "rmi", image) })
	agent := sampleAgent()
	agent.Image = image
	for name, test := range map[string]func(rig){
		"the policy holds":             rig.policyHolds,
		"run commands keep apart":      rig.commandsKeepApart,
		"services keep apart":          rig.servicesKeepApart,
		"only an allowed host answers": rig.onlyAllowedHostAnswers,
	} {
		// One at a time: while Docker creates a network, it briefly stops keeping the others apart.
		t.Run(name, func(t *testing.T) { test(rig{t, engine, agent}) })
	}
}

func (r rig) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = slices.Concat(r.engine.Command().Env, []string{"ANTHROPIC_API_KEY=passed"})
	return cmd
}

// compose saves a compose file, and returns the function that runs compose on it.
func (r rig) compose(text string) (project string, run func(args ...string) string) {
	program := lab.Program(r, "docker-compose")
	file := filepath.Join(r.TempDir(), "compose.yaml")
	project = uniqueName()
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		r.Fatal(err)
	}
	run = func(args ...string) string {
		return lab.Output(r, r.command(program, append([]string{"-p", project, "-f", file}, args...)...))
	}
	r.Cleanup(func() { run("down", "--volumes", "--timeout", "0") })
	return project, run
}

func (r rig) policyHolds() {
	const attempts = `d=/etc/claude-code
for how in "" "sudo -n"; do
	for attempt in "echo >>$d/managed-settings.json" "mkdir $d/managed-settings.d" "mv $d $d.old" "touch /usr/bin/x"; do
		$how sh -c "$attempt" 2>/dev/null && echo "succeeded: $how $attempt"
	done
done
sudo -n true 2>/dev/null && echo root
`
	control := r.engine.Run(r, nil, "run", "--rm", "--network=none", r.agent.Image, "sh", "-c", attempts)
	if !strings.Contains(control, "succeeded: sudo -n touch") {
		r.Fatalf("without a sandbox the attempts should succeed, but gave %q", control)
	}

	workspace := filepath.Join(r.TempDir(), awkward)
	if err := os.Mkdir(workspace, 0o755); err != nil || os.Chmod(workspace, 0o777) != nil {
		r.Fatal(err)
	}
	options := Options{Dir: r.TempDir(), Workspaces: []string{workspace}, Limits: Limits{Deny: deny.Set{deny.Egress}}, Command: []string{
		"sh", "-c", attempts + `cat $d/managed-settings.json; ~/.local/bin/tool "$ANTHROPIC_API_KEY" "$0"
touch ~/new ./new && cp /bin/echo /tmp && /tmp/echo writable; grep CapBnd /proc/self/status; ls /sys/class/net`, awkward,
	}}
	want := samplePolicy + "passed " + awkward + "\nwritable\nCapBnd:\t0000000000000000\nlo\n"
	if got := lab.Output(r, r.command("sh", "-ec", render(r, options, r.agent))); got != want {
		r.Errorf("docker run gave %q, want %q", got, want)
	}
	options.Format = Compose
	_, compose := r.compose(render(r, options, r.agent))
	if got := compose("run", "--rm", "-T", r.agent.Image); got != want {
		r.Errorf("compose gave %q, want %q", got, want)
	}
}

var serve = []string{"perl", "/serve.pl", "8000"}

// reaches reports whether curl in a container gets the server's answer.
func (r rig) reaches(container string, args ...string) bool {
	out, _ := r.engine.Command(slices.Concat([]string{"exec", container, "curl", "-s", "--max-time", "3"}, args)...).Output()
	return string(out) == "answer"
}

// awaits is like reaches, for a server that may still be starting.
func (r rig) awaits(container string, args ...string) bool {
	return r.reaches(container, append(args, "--fail", "--retry", "5", "--retry-delay", "1", "--retry-all-errors")...)
}

func (r rig) address(container string) string {
	return strings.TrimSpace(r.engine.Run(r, nil, "inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", container))
}

// wantApart checks that b's server is up, and returns its URL once a has failed to reach it.
func (r rig) wantApart(a, b string) string {
	url := "http://" + r.address(b) + ":8000"
	if !r.awaits(b, "--noproxy", "*", url) {
		r.Fatalf("%s does not answer even itself", b)
	}
	if r.reaches(a, "--noproxy", "*", url) {
		r.Errorf("%s reaches %s", a, b)
	}
	return url
}

func (r rig) commandsKeepApart() {
	script := render(r, Options{Dir: r.TempDir(), Command: serve}, r.agent, r.agent)
	ids := strings.Fields(lab.Output(r, r.command("sh", "-ec", strings.ReplaceAll(script, "docker run", "docker run --detach"))))
	r.Cleanup(func() {
		r.engine.Run(r, nil, append([]string{"rm", "--force", "--volumes"}, ids...)...)
		networks := r.engine.Run(r, nil, "network", "ls", "--quiet", "--filter", "name=imgharden-"+r.agent.Image)
		r.engine.Run(r, nil, append([]string{"network", "rm"}, strings.Fields(networks)...)...)
	})
	r.wantApart(ids[0], ids[1])
}

// up starts two agents, and returns their containers.
func (r rig) up(o Options) (project, a, b string) {
	o.Format = Compose
	o.Dir = r.TempDir()
	o.Command = serve
	project, compose := r.compose(render(r, o, r.agent, r.agent))
	compose("up", "--detach")
	id := func(service string) string { return strings.TrimSpace(compose("ps", "--quiet", service)) }
	return project, id(r.agent.Image), id(r.agent.Image + "-2")
}

func (r rig) servicesKeepApart() {
	_, a, b := r.up(Options{})
	r.wantApart(a, b)
}

func (r rig) onlyAllowedHostAnswers() {
	project, a, b := r.up(Options{Limits: Limits{AllowHosts: []string{"allowed.test", "*.wild.test"}}, ProxyImage: lab.BaseImage})
	allowed := []string{"allowed.test", "a.wild.test"}
	others := []string{"other.test", "allowed.test.other.test", "not-allowed.test", "allowed-test", "wild.test"}
	args := []string{"run", "--detach", "--user", "0", "--network", project + "_" + outsideNetwork}
	for _, name := range slices.Concat(allowed, others) {
		args = append(args, "--network-alias", name)
	}
	standIn := strings.TrimSpace(r.engine.Run(r, nil, append(args, r.agent.Image, "perl", "/serve.pl", "443")...))
	r.Cleanup(func() { r.engine.Run(r, nil, "rm", "--force", standIn) })

	// --proxytunnel asks the proxy to connect, as a client does for HTTPS.
	for _, how := range []string{"--proxytunnel", "--no-proxytunnel"} {
		for _, name := range allowed {
			if !r.awaits(a, how, "http://"+name+":443") {
				r.Errorf("with %s, %s does not answer", how, name)
			}
		}
		for _, name := range others {
			if r.reaches(a, how, "http://"+name+":443") {
				r.Errorf("with %s, %s answers", how, name)
			}
		}
	}
	if r.reaches(a, "--header", "Host: allowed.test", "http://other.test:443") {
		r.Error("a Host header gets past the proxy")
	}
	if r.reaches(a, "--noproxy", "*", "http://"+r.address(standIn)+":443") {
		r.Error("the stand-in answers without the proxy")
	}
	for _, url := range []string{r.wantApart(a, b), "http://" + r.agent.Image + "-2:8000"} {
		if r.reaches(a, url) || r.reaches(a, "--proxytunnel", url) {
			r.Errorf("the other agent answers at %s through the proxy", url)
		}
	}
}
