package verify

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

const (
	policy = "/etc/claude-code/managed-settings.json"
	grant  = "agent ALL=(ALL) NOPASSWD:ALL"
	files  = `
-- /etc/passwd --
root:x:0:0::/root:/bin/sh
agent:x:1000:1000::/home/agent:/bin/sh
-- /etc/shadow 0640 0:42 --
root:*:20000:0:99999:7:::
agent:!:20000:0:99999:7:::
-- dir /home/agent 0755 1000:1000 --
-- ` + policy + ` --
{"permissions": {"deny": ["WebFetch", "WebSearch", "Monitor"]}, "forceRemoteSettingsRefresh": true}
-- /start 0755 --
#!/usr/bin/perl
use POSIX;
if (shift eq "grant") { open my $f, ">", "/etc/sudoers.d/late"; print $f "` + grant + `\n"; close $f }
$) = "1000 1000"; POSIX::setgid(1000); POSIX::setuid(1000);
exec @ARGV;
`
)

// bulk is what the tests do without, since each engine has to load the image and save it again.
var bulk = regexp.MustCompile(`^\.?/?(usr/share/|var/(cache|lib/apt)/.|usr/lib/.*/(gconv|perl|systemd|apt)/|usr/bin/(apt|dpkg|perl5))`)

func baseLayer(t *testing.T) v1.Layer {
	var out bytes.Buffer
	r := tar.NewReader(bytes.NewReader(must.Get(os.ReadFile(lab.BaseTar(t)))))
	w := tar.NewWriter(&out)
	for h, err := r.Next(); err == nil; h, err = r.Next() {
		if !bulk.MatchString(h.Name) && (h.Typeflag != tar.TypeLink || !bulk.MatchString(h.Linkname)) {
			must.Do(w.WriteHeader(h))
			must.Get(io.Copy(w, r))
		}
	}
	must.Do(w.Close())
	return imagetest.Layer(out.Bytes(), "plain")
}

func imageOn(base v1.Layer, text, config string) v1.Image {
	b := must.Get(imagetest.Parse("-- scratch --" + files + text + "-- config --\n" + config))
	b.Layers = slices.Insert(b.Layers, 0, base)
	b.History = nil
	return b.Image()
}

// A bench is one engine, with a closed image in it.
type bench struct {
	Verifier
	docker lab.Engine
	image  string
}

func newBench(t *testing.T, docker lab.Engine, cache *lint.Cache, image v1.Image) bench {
	lab.Isolate(t)
	t.Setenv("DOCKER_HOST", string(docker))
	b := bench{docker: docker, image: "localhost/" + strings.ToLower(rand.Text()) + ":1"}
	b.Verifier = Verifier{Engine: must.Get(engine.Connect(t.Context())), Rules: rules.All(), Timeout: DefaultTimeout}
	b.Lint.Cache = cache
	b.Images.Memory = layer.StoreOf(cache)
	must.Do(b.load(t.Context(), lint.Target{Image: image}, b.image))
	t.Cleanup(func() { docker.Run(t, nil, "rmi", b.image) })
	return b
}

// run starts a container, and has root run a script in it.
func (b bench) run(t *testing.T, flags, command, script string) (name string) {
	id := strings.TrimSpace(b.docker.Run(t, nil, strings.Fields("run -d --pull=never --network none "+flags+" "+b.image+" "+command)...))
	t.Cleanup(func() { must.Do(b.Engine.Remove(t.Context(), id)) })
	b.docker.Run(t, nil, "exec", "-u", "0", id, "sh", "-ec", script)
	return id
}

func (b bench) checked(t *testing.T, id string) (result lint.Result) {
	targets.Checker{Rules: b.Rules, Lint: b.Lint, Images: b.Images, Done: func(o targets.Outcome) {
		if o.Err != nil {
			t.Fatal(o.Err)
		}
		result = o.Results[0]
	}}.Check(t.Context(), "container:"+id)
	return result
}

func passed(r lint.Result) bool {
	return (&lint.Report{FailOn: lint.Medium, Targets: []lint.Result{r}}).Passed()
}

func saw(r lint.Result, probe, seen string) bool {
	return slices.ContainsFunc(r.Observed, func(o lint.Observation) bool {
		return o.Probe == probe && strings.Contains(o.Seen, seen)
	})
}

func wantLate(t *testing.T, r lint.Result, rule, path string) {
	t.Helper()
	if !slices.ContainsFunc(r.Findings, func(f lint.Finding) bool { return f.Rule == rule && f.Path == path && f.AfterStart }) {
		t.Errorf("no late %s at %s: %+v", rule, path, r)
	}
}

func TestOnEachEngine(t *testing.T) {
	base := baseLayer(t)
	cache := lint.NewCache(t.TempDir())
	closed := imageOn(base, "", `{"User": "agent", "Cmd": ["sleep", "600"]}`)
	lab.OnEachEngine(t, func(t *testing.T, docker lab.Engine) {
		b := newBench(t, docker, cache, closed)
		t.Run("closed", b.testClosed)
		t.Run("late changes", b.testLateChanges)
		t.Run("entrypoint in Perl", b.testEntrypoint)
		t.Run("throwaway", b.testThrowaway)
		t.Run("launch", b.testLaunch)
	})
}

// Docker sets the owner of its own files anew for each archive, which moves their time of change.
var enginesOwn = regexp.MustCompile(`^/etc/(hosts|hostname|resolv.conf) `)

func (b bench) testClosed(t *testing.T) {
	id := b.run(t, "", "", "echo GH_TOKEN="+imagetest.Secret("github")+" | tee /etc/token >/home/agent/.env")
	state := func() string {
		const list = `find / -xdev -type d -printf "%p %m %U\n" -o -printf "%p %s %m %U %C@\n"`
		return b.docker.Run(t, nil, "exec", "-u", "0", id, "sh", "-c", list)
	}
	before := state()
	b.Unreachable = []Address{{"127.0.0.1", "9"}}
	got, err := b.Verify(t.Context(), "container:"+id, nil)
	if err != nil || !passed(got) || !got.Verdict.Closed() || !saw(got, "sudo", no) || !saw(got, "su", no) || !saw(got, "connects", no) {
		t.Errorf("got %+v, %v", got, err)
	}
	after := state()
	for line := range strings.Lines(after) {
		if !strings.Contains(before, line) && !enginesOwn.MatchString(line) {
			t.Errorf("verify changed %s", line)
		}
	}
}

func (b bench) testLateChanges(t *testing.T) {
	// The policy keeps its size and its time, and the directories change only their owner or mode.
	id := b.run(t, "", "", `cp -p `+policy+` /tmp/old; sed s/Web/Wob/g /tmp/old >`+policy+`; touch -r /tmp/old `+policy+`
		chown agent /etc/claude-code /usr/lib; chmod u+s /usr/bin/env; cp /usr/bin/dash /tmp/dash; chmod u+s /tmp/dash`)
	b.Lint.Deny = []string{"web"}
	got := b.checked(t, id)
	wantLate(t, got, "policy-writable", "/etc/claude-code")
	wantLate(t, got, "setuid", "/usr/bin/env")
	wantLate(t, got, "setuid", "/tmp/dash")
	wantLate(t, got, "writable-system-file", "/usr/lib")
	if !slices.ContainsFunc(got.Findings, func(f lint.Finding) bool { return f.Rule == "policy-allows" && f.AfterStart }) {
		t.Errorf("the replaced policy is not seen: %+v", got.CodingAgents)
	}

	id = b.run(t, "-v /etc/sudoers.d", "", "chown 0:0 /etc/sudoers.d; echo '"+grant+"' >/etc/sudoers.d/late")
	seen, err := b.Verify(t.Context(), "container:"+id, nil)
	if err != nil || seen.Verdict.CanBecomeRoot != lint.Yes || !saw(seen, "sudo", yes) || b.checked(t, id).Verdict.CanBecomeRoot == lint.No {
		t.Errorf("a grant in a volume: %+v, %v", seen, err)
	}
}

func (b bench) testEntrypoint(t *testing.T) {
	const dropped = `until grep -q sleep /proc/1/comm; do sleep 0.1; done`
	got := must.Get(b.Verify(t.Context(), "container:"+b.run(t, "-u 0 --entrypoint /start", "grant sleep 600", dropped), nil))
	wantLate(t, got, "sudo-nopasswd", "/etc/sudoers.d/late")

	id := b.run(t, "-u 0 --entrypoint /start", "plain sleep 600", dropped)
	if got := must.Get(b.Verify(t.Context(), "container:"+id, nil)); got.Verdict.CanBecomeRoot != lint.Unknown || passed(got) || got.Agent.Name != "agent" {
		t.Errorf("one clean start clears a doubt: %+v", got)
	}

	// No file shows that something listens, so here the observation belies the check.
	// It must read before it hangs up, as curl may take an early end for a refusal.
	b.docker.Run(t, nil, "exec", "-d", "-u", "1000", id, "perl", "-MIO::Socket::UNIX", "-e", `sleep 1 until -w "/run";
		my $s = IO::Socket::UNIX->new(Local => "/run/docker.sock", Listen => 1); while (my $c = $s->accept) { <$c> }`)
	b.docker.Run(t, nil, "exec", "-u", "0", id, "sh", "-c",
		"chmod 1777 /run; until [ -S /run/docker.sock ]; do sleep 0.1; done; chmod 755 /run")
	got = must.Get(b.Verify(t.Context(), "container:"+id, nil))
	if passed(got) || !saw(got, "engine-socket", yes) || got.Verdict.CanBecomeRoot != lint.Yes {
		t.Errorf("with a socket: %+v", got)
	}
}

func (b bench) testThrowaway(t *testing.T) {
	got, err := b.Verify(t.Context(), "docker-daemon:"+b.image, nil)
	if err != nil || !passed(got) || !saw(got, startProbe, yes) || got.Verdict.CanReachHost != lint.Unknown {
		t.Errorf("got %+v, %v", got, err)
	}
	target := lint.Target{}
	defer must.Get(targets.Open(t.Context(), "docker-daemon:"+b.image, b.Images, &target)).Close()
	s := &starter{Verifier: b.Verifier, model: must.Get(b.check(t.Context(), target, nil)), target: target, image: b.image}
	for want, command := range map[string][]string{"exits with 3 after \"oh\"": {"sh", "-c", "echo oh; exit 3"}, "/gone": {"/gone"}} {
		if got, err := s.startOnce(t.Context(), variant{command: command}); err != nil || passed(got.Result) || !saw(got.Result, startProbe, want) {
			t.Errorf("%q: got %+v, %v", command, got.Observed, err)
		}
	}
	interrupted, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := s.startOnce(interrupted, variant{}); err == nil {
		t.Error("an interrupted run gives no error")
	}
	if left := b.docker.Run(t, nil, "ps", "-aq", "--filter", "ancestor="+b.image); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

// The dev container's commands fail unless each of its settings arrives, and nothing else does.
func (b bench) testLaunch(t *testing.T) {
	t.Chdir(t.TempDir())
	must.Do(os.Chmod(".", 0o755)) //nolint:gosec // The agent must enter it.
	t.Setenv("PASSED_ON", "b")
	// Only the oldest engine sees this machine's files.
	workspace := `"workspaceMount": "", "workspaceFolder": "/",`
	inWorkspace := "true"
	if b.docker == lab.Docker(t) {
		workspace = ""
		inWorkspace = "test -e .devcontainer.json && grep $PWD /proc/mounts | grep -q ' ro,'"
	}
	verified := func(last string) lint.Result {
		lab.WriteFile(t, ".devcontainer.json", `{
			"image": "`+b.image+`", "containerUser": "root", "remoteUser": "agent", `+workspace+`
			"containerEnv": {"SET": "a"}, "remoteEnv": {"REMOTE": "c"},
			"runArgs": ["--env=PASSED_ON", "--cap-drop=ALL", "--cap-add=KILL", "--tmpfs=/scratch"],
			"mounts": ["type=volume,source=of-the-user,target=/home/agent"],
			"onCreateCommand": "test $SET$PASSED_ON$REMOTE$(id -un) = abcagent && grep -q '^CapBnd:.0*20$' /proc/self/status",
			"postCreateCommand": "! grep -q eth0 /proc/net/dev && grep -q /scratch /proc/mounts",
			"postStartCommand": "`+inWorkspace+` && `+last+`"}`)
		starts := must.Get(targets.Checker{}.NamedStarts(t.Context(), "", []string{".devcontainer.json"}, nil))
		return must.Get(b.Verify(t.Context(), "docker-daemon:"+b.image, starts.Launches[0]))
	}
	if got := verified("true"); !saw(got, startProbe, yes) || !saw(got, "uid", "1000") || !passed(got) {
		t.Errorf("got %+v", got)
	}
	if got := verified("echo oh && exit 3"); passed(got) || !saw(got, startProbe, `postStartCommand exits with 3 after "oh"`) {
		t.Errorf("with a command that fails: %+v", got.Observed)
	}
	if volumes := b.docker.Run(t, nil, "volume", "ls", "-q"); strings.Contains(volumes, "of-the-user") {
		t.Error("the user's volume was used")
	}
}

func TestAnAgentThatEndsForWantOfANetworkHasStarted(t *testing.T) {
	const programs = `-- /usr/local/bin/claude 0755 --
#!/bin/sh
printf '\033[31m%s\033[0m\n\033[?25h' "${SAYS:-Unable to connect to Anthropic services}"; exit 1
-- /entry 0755 --
#!/bin/sh
[ -z "$EARLY" ] || { echo could not resolve host; exit 1; }
exec claude "$@"
`
	base := baseLayer(t)
	b := newBench(t, lab.Docker(t), lint.NewCache(""), imageOn(base, "", "{}"))
	for settings, want := range map[string]bool{
		`"Cmd": ["claude"]`:                              true,
		`"Entrypoint": ["/entry"]`:                       true,
		`"Entrypoint": ["/entry"], "Env": ["EARLY=1"]`:   false,
		`"Cmd": ["claude"], "Env": ["SAYS=EACCES open"]`: false,
	} {
		image := imageOn(base, programs, `{"User": "agent", `+settings+`}`)
		if got, err := b.start(t.Context(), lint.Target{Image: image}, "", false); err != nil || passed(got.Result) != want {
			t.Errorf("%s: got %+v, %v", settings, got, err)
		}
	}
}

func TestWhatTheUserGivesAStart(t *testing.T) {
	const programs = `-- /usr/local/bin/claude 0755 --
#!/bin/sh
echo Unable to connect; exit 1
-- /slow 0755 --
#!/bin/sh
sleep 600
exec setpriv --reuid=1000 --regid=1000 --clear-groups "$@"
`
	const online = "grep -q eth0 /proc/net/dev"
	base := baseLayer(t)
	image := imageOn(base, programs, `{"User": "agent", "Cmd": ["/gone"]}`)
	b := newBench(t, lab.Docker(t), lint.NewCache(t.TempDir()), image)
	for _, test := range []struct {
		command       []string
		network, seen string
	}{
		{[]string{"claude", "--continue"}, "", yes},
		{[]string{"sh", "-c", online}, "", "no: it exits with 1"},
		{[]string{"sh", "-c", online}, "bridge", yes},
	} {
		b.Command = test.command
		b.Network = test.network
		got, err := b.start(t.Context(), lint.Target{Image: image}, b.image, false)
		if err != nil || got.Observed[0].Seen != test.seen {
			t.Errorf("%+v: got %+v, %v", test, got.Observed, err)
		}
	}

	b.Command = nil
	b.Network = ""
	b.Timeout = time.Second
	slow := imageOn(base, programs, `{"User": "0", "Entrypoint": ["/slow"], "Cmd": ["sh"]}`)
	if got, err := b.start(t.Context(), lint.Target{Image: slow}, "", false); err != nil || !saw(got.Result, startProbe, unknown) {
		t.Errorf("before root has finished: %+v, %v", got.Observed, err)
	}
}

func TestASetuidProgramInALargeHomeIsFound(t *testing.T) {
	image := imageOn(baseLayer(t), "", `{"User": "agent", "Cmd": ["sleep", "600"]}`)
	b := newBench(t, lab.Docker(t), lint.NewCache(""), image)
	id := b.run(t, "", "", "mkdir /home/agent/work; cd /home/agent/work; seq 6000 | xargs touch; chown -R agent .")
	if got := must.Get(b.Verify(t.Context(), "container:"+id, nil)); !passed(got) || !saw(got, "setuid", no) {
		t.Errorf("with none: %+v", got)
	}
	b.docker.Run(t, nil, "exec", "-u", "0", id, "install", "-m", "4755", "/usr/bin/dash", "/home/agent/work/last")
	got := must.Get(b.Verify(t.Context(), "container:"+id, nil))
	if passed(got) || !saw(got, "setuid", yes) || got.Verdict.CanBecomeRoot == lint.No {
		t.Errorf("with one: %+v", got)
	}
}

func TestASetuidShellInATmpfsIsFound(t *testing.T) {
	image := imageOn(baseLayer(t), "", `{"User": "agent", "Cmd": ["sleep", "600"]}`)
	b := newBench(t, lab.Docker(t), lint.NewCache(""), image)
	id := b.run(t, "--tmpfs /scratch:suid,exec", "", "install -m 4755 /usr/bin/dash /scratch/shell")
	if got := b.checked(t, id); passed(got) || got.Verdict.CanBecomeRoot != lint.Unknown {
		t.Errorf("check: %+v", got)
	}
	if got := must.Get(b.Verify(t.Context(), "container:"+id, nil)); got.Verdict.CanBecomeRoot != lint.Yes {
		t.Errorf("verify: %+v", got)
	}
}

func TestAContainerWithNoShellCannotBeObserved(t *testing.T) {
	image := imageOn(baseLayer(t), "-- remove /usr/bin/sh --\n", `{"User": "agent", "Cmd": ["sleep", "600"]}`)
	b := newBench(t, lab.Docker(t), lint.NewCache(""), image)
	if got, err := b.start(t.Context(), lint.Target{Image: image}, b.image, false); !errors.Is(err, ErrCannotObserve) || got.Agent == nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARepairIsBlamedOnlyForWhatItBroke(t *testing.T) {
	base := baseLayer(t)
	b := newBench(t, lab.Docker(t), lint.NewCache(""), imageOn(base, "", "{}"))
	for script, want := range map[string]bool{
		`system("su" . "do true") == 0 or die "no root"; sleep 600`: false,
		`die "no network"`: true,
	} {
		text := "-- /etc/sudoers.d/agent 0440 --\n" + grant + "\n-- /app 0755 --\n#!/usr/bin/perl\n" + script + "\n"
		target := lint.Target{Image: imageOn(base, text, `{"User": "agent", "Cmd": ["/app"]}`)}
		result := must.Get(rewrite.Harden(t.Context(), target, b.Rules, rewrite.Options{Options: b.Lint}))
		defer result.Close()
		if err := b.Repair(t.Context(), result, nil); err != nil || result.After.Passed() != want {
			t.Errorf("%s: got %+v, %v", script, result.After.Targets[0].Observed, err)
		}
	}
}
