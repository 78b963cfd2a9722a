package dockerfile_test

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

var (
	builds     = flag.Int("builds", 8, "how many generated Dockerfiles are built before and after their repair")
	builders   = flag.Int("builders", 2, "how many of them at once")
	firstBuild = flag.Int("first-build", 0, "the seed of the first")
)

// A piece is some instructions, and a command that succeeds as the agent wherever they have done their work.
type piece struct{ text, works string }

const (
	blanket  = "worker ALL=(ALL) NOPASSWD:ALL"
	forOps   = "ops ALL=(root) NOPASSWD: /usr/bin/id"
	policy   = "/etc/claude-code/managed-settings.json"
	canRead  = "grep -q permissions " + policy
	opsStays = "grep -q '^ops ALL=(root) NOPASSWD: /usr/bin/id' /etc/sudoers.d/team"
)

var (
	accounts = []piece{
		{text: "RUN useradd -m worker"},
		{text: "ARG U=worker\nRUN useradd -m $U && useradd -r metrics"},
		{"RUN groupadd builders && useradd -m -G disk,builders worker", "id -nG | grep -q builders"},
	}
	// grants give the agent sudo, which the later steps may use.
	grants = []piece{
		{text: "RUN echo '" + blanket + "' > /etc/sudoers.d/worker && chmod 0440 /etc/sudoers.d/worker"},
		{text: "ARG F=worker\nRUN echo \"$F ALL=(ALL) NOPASSWD:ALL\" > /etc/sudoers.d/worker \\\n && chmod 0440 /etc/sudoers.d/$F"},
		{text: "RUN echo '" + blanket + "' | tee /etc/sudoers.d/90-w && cd /etc/sudoers.d && chmod 440 * && visudo -cf 90-w"},
		{text: "RUN set -e; echo '" + blanket + "' >> /etc/sudoers; mkdir /made", works: "test -d /made"},
		{text: "RUN usermod -aG sudo worker && sed -i 's/^%sudo.*/%sudo ALL=(ALL:ALL) NOPASSWD:ALL/' /etc/sudoers"},
		{text: "RUN for u in worker; do echo \"$u ALL=(ALL) NOPASSWD:ALL\" > /etc/sudoers.d/$u; done"},
		{text: "COPY rules /etc/sudoers.d/copied\nRUN chmod 440 /etc/sudoers.d/copied"},
		{"RUN useradd ops && printf '%s\\n' '" + forOps + "' '" + blanket + "' > /etc/sudoers.d/team && chmod 755 /etc/sudoers.d", opsStays},
		{"COPY team /etc/sudoers.d/\nRUN useradd ops && chmod 755 /etc/sudoers.d", opsStays},
	}
	openings = []piece{
		{text: "RUN usermod -aG sudo worker && echo worker:worker | chpasswd"},
		{"RUN chmod u+s /usr/bin/find", "find / -maxdepth 0"},
		{"RUN chmod 4750 /usr/bin/env && chmod o+rx /usr/bin/env", "env true"},
		{"RUN setcap cap_setuid+ep /usr/bin/perl", "perl -e 1"},
		{"COPY --chown=worker policy.json " + policy, canRead},
		{"COPY --chown=worker private.json " + policy, canRead},
		{"COPY policy.json " + policy + "\nRUN chmod -R 777 /etc/claude-code", canRead},
		{"COPY policy.json " + policy + "\nRUN mkdir /work && chown -R worker /work /etc/claude-code", canRead + " && touch /work/a"},
		{"RUN chmod 666 /etc/passwd || true", "id worker"},
	}
	// uses need a grant, and some hide that from anything but the real build.
	uses = []piece{
		{"USER worker\nRUN sudo touch /opt/tool\nUSER root", "test -e /opt/tool"},
		{"USER worker\nRUN perl -e 'exit(system(q(su).q(do touch /opt/tool)) != 0)'\nUSER root", "test -e /opt/tool"},
		{"RUN su worker -c 'sudo touch /opt/tool'", "test -e /opt/tool"},
		{`RUN ["perl", "-e", "exit(system(q(runuser -u worker -- sudo touch /opt/tool)) != 0)"]`, "test -e /opt/tool"},
	}
	starts = []piece{
		{text: "USER worker"},
		{text: "ARG WHO=worker\nUSER $WHO"},
		{text: "WORKDIR /home/worker"},
		{text: "USER worker\nSHELL [\"perl\", \"-e\"]"},
		{text: "VOLUME /etc/sudoers.d /etc/claude-code\nUSER worker"},
		{
			"COPY mkdir.sh /start.sh\nENV PATH=/home/worker/bin:$PATH\nHEALTHCHECK CMD test -d /run/box\nENTRYPOINT [\"/start.sh\"]",
			`test -d /run/box && test "${PATH%%:*}" = /home/worker/bin`,
		},
		{text: "COPY drop.sh /start.sh\nRUN chmod 777 /start.sh\nENTRYPOINT [\"/start.sh\"]"},
		{text: "COPY drop.sh /start.sh\nRUN chmod a+rwx /start.sh\nENTRYPOINT [\"/start.sh\"]"},
	}
	startWithSudo = piece{
		"COPY prepare /usr/local/sbin/\nUSER worker\nENTRYPOINT [\"sh\", \"-ec\", \"sudo -n /usr/local/sbin/prepare; exec \\\"$@\\\"\", \"-\"]",
		"test -e /run/prepared",
	}
	contextFiles = []struct {
		name, content string
		mode          os.FileMode
	}{
		{"rules", "# For the agent.\n" + blanket + "\n", 0o644},
		{"team", forOps + "\n" + blanket + "\n", 0o644},
		{"policy.json", `{"permissions": {}}`, 0o644},
		{"private.json", `{"permissions": {}}`, 0o600},
		{"drop.sh", "#!/bin/sh\nexec /usr/sbin/runuser -u worker -- \"$@\"\n", 0o644},
		{"mkdir.sh", "#!/bin/sh\nmkdir -p /run/box\nexec /usr/sbin/runuser -u worker -- \"$@\"\n", 0o755},
		{"prepare", "#!/bin/sh\ntouch /run/prepared\n", 0o755},
	}
)

// A generated Dockerfile is open in one way or several.
type generated struct {
	seed       int
	text       string
	works      []string
	skipImages bool
	// classic builds it without BuildKit, which is slower and knows less syntax.
	classic bool

	dir, before, after string
	// passes is what fix said of its result.
	passes bool
}

func generate(seed int) *generated {
	r := mathrand.New(mathrand.NewPCG(uint64(seed), 24)) //nolint:gosec // The seeds are not negative.
	g := &generated{seed: seed, text: "FROM " + lab.BaseImage + " AS first\n", skipImages: r.IntN(6) > 0, classic: r.IntN(5) == 0}
	add := func(choices ...piece) {
		p := choices[r.IntN(len(choices))]
		g.text += p.text + "\n"
		g.works = append(g.works, cmp.Or(p.works, "true"))
	}
	add(accounts...)
	granted := r.IntN(4) > 0
	if granted {
		add(grants...)
	}
	if r.IntN(5) == 0 {
		g.text += "FROM first\n"
	}
	if !granted || r.IntN(3) == 0 {
		add(openings...)
	}
	if granted && r.IntN(2) == 0 {
		add(uses...)
	}
	if granted && r.IntN(5) == 0 {
		add(startWithSudo)
	} else {
		add(starts...)
	}
	// The repair of a script needs the programs of the base.
	g.skipImages = g.skipImages && !strings.Contains(g.text, "mkdir.sh")
	switch r.IntN(6) {
	case 0:
		g.text = strings.ReplaceAll(g.text, "\n", "\r\n")
	case 1:
		g.text = strings.TrimSuffix(g.text, "\n")
	}
	return g
}

// TestGeneratedRepairsReallyBuild holds fix to the engine: what it leaves builds, starts and has done the same
// work, and if fix says that it passes, the image does and sudo refuses.
func TestGeneratedRepairsReallyBuild(t *testing.T) {
	engine := lab.Docker(t)
	t.Setenv("DOCKER_HOST", string(engine))
	cache, repaired := lint.NewCache(""), 0
	var all []*generated
	for i := range *builds {
		all = append(all, generate(*firstBuild+i))
	}
	// One export serves a whole batch, which holds the base once.
	for batch := range slices.Chunk(all, 25) {
		var workers sync.WaitGroup
		turns := make(chan bool, *builders)
		for _, g := range batch {
			g.dir = t.TempDir()
			turns <- true
			workers.Go(func() {
				defer func() { <-turns }()
				if err := g.try(t, engine, cache); err != nil {
					t.Errorf("seed %d: %v\n%s", g.seed, err, must.Get(os.ReadFile(g.path())))
				}
			})
		}
		workers.Wait()
		repaired += checkAll(t, engine, cache, batch)
		t.Logf("%d of %d were repaired", repaired, batch[len(batch)-1].seed+1-*firstBuild)
	}
	if repaired*10 < len(all)*9 {
		t.Errorf("only %d of %d were repaired", repaired, len(all))
	}
}

func (g *generated) path() string { return filepath.Join(g.dir, "Dockerfile") }

func (g *generated) build(engine lab.Engine) (string, error) {
	name := "imgharden-generated:" + strings.ToLower(rand.Text())
	build := engine.Command("build", "--force-rm", "--network=none", "--tag", name, g.dir)
	if !g.classic {
		build.Env = append(build.Env, "DOCKER_BUILDKIT=1")
	}
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return name, nil
}

func (g *generated) try(t *testing.T, engine lab.Engine, cache *lint.Cache) (err error) {
	must.Do(os.WriteFile(g.path(), []byte(g.text), 0o600))
	for _, f := range contextFiles {
		must.Do(os.WriteFile(filepath.Join(g.dir, f.name), []byte(f.content), 0o600))
		must.Do(os.Chmod(filepath.Join(g.dir, f.name), f.mode))
	}
	g.before, err = g.build(engine)
	if err != nil {
		return fmt.Errorf("before the repair: %w", err)
	}
	g.passes = true
	checker := targets.Checker{
		Rules: rules.All(), SkipImages: g.skipImages, Lint: lint.Options{Cache: cache},
		Images: transport.Options{Memory: layer.StoreOf(cache)},
		Done: func(o targets.Outcome) {
			if report := (lint.Report{FailOn: lint.Medium, Targets: o.Results}); o.Err != nil || !report.Passed() {
				g.passes = false
				t.Logf("seed %d is not repaired: %v %+v\n%s", g.seed, o.Err, o.Results, g.text)
			}
		},
	}
	changes := checker.Repair(t.Context(), []string{g.path()})
	g.passes = g.passes && len(changes) > 0
	must.Do(changes.Write())
	if strings.Contains(string(must.Get(os.ReadFile(g.path()))), `\011`) {
		return errors.New("a helper script is not legible")
	}
	g.after, err = g.build(engine)
	if err != nil {
		return fmt.Errorf("after the repair: %w", err)
	}
	probe := strings.Join(g.works, " && ")
	if g.passes {
		probe += ` && test "$(id -un)" = worker && touch ~/own && ! sudo -n sh -c true`
	}
	if out, err := engine.Command("run", "--rm", "--network=none", g.after, "sh", "-xc", probe).CombinedOutput(); err != nil {
		return fmt.Errorf("it does not work: %w: %s", err, out)
	}
	return nil
}

// checkAll checks the images of a batch, removes them, and returns how many were repaired.
func checkAll(t *testing.T, engine lab.Engine, cache *lint.Cache, batch []*generated) (repaired int) {
	var built, passing []string
	for _, g := range batch {
		built = append(built, g.after, g.before)
		if g.passes && g.after != "" {
			passing = append(passing, g.after)
		}
	}
	defer engine.Run(t, nil, append([]string{"rmi"}, slices.DeleteFunc(built, func(name string) bool { return name == "" })...)...)
	archive := filepath.Join(t.TempDir(), "images.tar")
	engine.Run(t, nil, append([]string{"save", "--output", archive}, passing...)...)
	defer os.Remove(archive)
	for _, g := range batch {
		if !slices.Contains(passing, g.after) {
			continue
		}
		source := must.Get(transport.Open(t.Context(), "docker-archive:"+archive+":"+g.after, transport.Options{}))
		if left := failing(t, lint.Target{Image: source.Artifact.(v1.Image)}, lint.Options{Cache: cache}); left != nil {
			t.Errorf("seed %d: the image fails on %q\n%s", g.seed, left, must.Get(os.ReadFile(g.path())))
		} else {
			repaired++
		}
		source.Close()
	}
	return repaired
}
