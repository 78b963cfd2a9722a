package dockerfile_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/repair"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

func open(t *testing.T, name string) lint.Target {
	source, err := transport.Open(t.Context(), "docker-daemon:"+name, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { source.Close() })
	return lint.Target{Image: source.Artifact.(v1.Image)}
}

func build(t *testing.T, engine lab.Engine, path string) string {
	name := "imgharden-dockerfile-test:" + strings.ToLower(rand.Text())
	engine.Run(t, nil, "build", "--quiet", "--no-cache", "--force-rm", "--network=none", "--tag", name, "--file", path, filepath.Dir(path))
	t.Cleanup(func() { engine.Run(t, nil, "rmi", name) })
	return name
}

func failing(t *testing.T, target lint.Target, options lint.Options) (findings []string) {
	report, err := lint.Check(t.Context(), target, rules.All(), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range report.Targets[0].Findings {
		if f.Fails(report.FailOn) {
			t.Log(f.Rule, f.Fingerprint, f.Location, f.Message)
			findings = append(findings, fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Fingerprint))
		}
	}
	slices.Sort(findings)
	return findings
}

// TestAgainstRealBuilds holds both ends to an engine: a Dockerfile has the findings of the image
// that it gives, and with the printed instructions it gives an image that has none.
func TestAgainstRealBuilds(t *testing.T) {
	engine := lab.Docker(t)
	t.Setenv("DOCKER_HOST", string(engine))
	base, cache := open(t, lab.BaseImage), lint.NewCache("")
	eachFixture(t, "built", func(t *testing.T, path, text string) {
		options := lint.Options{Cache: cache}
		if strings.Contains(text, "claude") {
			options.Deny = []string{"web", "mcp"}
		}
		built := open(t, build(t, engine, path))
		want := failing(t, built, options)
		if diff := cmp.Diff(want, failing(t, onBase(t, base, path), options)); diff != "" || len(want) == 0 {
			t.Errorf("%d findings (-image +Dockerfile):\n%s", len(want), diff)
		}

		fixing := rewrite.Options{Options: options}
		if !strings.Contains(text, "\nUSER ") {
			fixing.User = "worker"
		}
		result, err := rewrite.Harden(t.Context(), built, rules.All(), fixing)
		if err != nil {
			t.Fatal(err)
		}
		defer result.Close()
		instructions, err := repair.Instructions(t.Context(), result, fixing, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Log("\n" + instructions)
		repaired := build(t, engine, write(t, path, text+instructions))
		if left := failing(t, open(t, repaired), options); left != nil {
			t.Errorf("the image that the instructions give has %q", left)
		}
		if left := failing(t, onBase(t, base, path), options); left != nil {
			t.Errorf("the Dockerfile with the instructions has %q", left)
		}
		engine.Run(t, nil, "run", "--rm", "--network=none", repaired, "sh", "-c", `touch ~/works && test ! -e /pwned && ! sudo -n true`)
	})
}

func onBase(t *testing.T, base lint.Target, path string) lint.Target {
	var err error
	base.Dockerfile, err = lint.ReadDockerfile(path, lint.Build{}, lint.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return base
}

func TestARepairedDockerfileBuildsAndPasses(t *testing.T) {
	engine := lab.Docker(t)
	t.Setenv("DOCKER_HOST", string(engine))
	path := filepath.Join(t.TempDir(), "Dockerfile")
	policy := filepath.Join(filepath.Dir(path), "policy.json")
	lab.WriteFile(t, policy, "{}")
	if err := os.Chmod(policy, 0o644); err != nil { //nolint:gosec // The agent must read it.
		t.Fatal(err)
	}
	lab.WriteFile(t, path, "FROM "+lab.BaseImage+`
ARG NAME=worker
RUN groupadd builders \
 && useradd -m -G sudo,builders $NAME \
 && echo "$NAME ALL=(ALL) NOPASSWD:ALL" > /etc/sudoers.d/$NAME \
 && chmod 0440 /etc/sudoers.d/$NAME
COPY --chown=$NAME policy.json /etc/claude-code/managed-settings.json
`)
	if len(failing(t, open(t, build(t, engine, path)), lint.Options{User: "worker"})) < 3 {
		t.Fatal("the image is not open to begin with")
	}
	repairAndBuild(t, engine, path, targets.Checker{SkipImages: true})
}

// repairAndBuild returns the name of the repaired image, which must pass.
func repairAndBuild(t *testing.T, engine lab.Engine, path string, checker targets.Checker) string {
	checker.Rules, checker.Done = rules.All(), func(o targets.Outcome) {
		if o.Err != nil {
			t.Error(o.Err)
		}
	}
	for name, content := range checker.Repair(t.Context(), []string{path}).Drafts() {
		t.Log("\n" + string(content))
		lab.WriteFile(t, name, string(content))
	}
	image := build(t, engine, path)
	if left := failing(t, open(t, image), checker.Lint); len(left) > 0 {
		t.Errorf("the repaired image fails: %v", left)
	}
	return image
}

// The base brings a rule among others, a group, a setuid program, a password and an open policy.
// The Dockerfile grants all, of which its entrypoint needs one command.
func TestTheBaseIsUndoneAndStartUpSurvives(t *testing.T) {
	engine := lab.Docker(t)
	t.Setenv("DOCKER_HOST", string(engine))
	path := filepath.Join(t.TempDir(), "Dockerfile")
	lab.WriteFile(t, path, "FROM "+lab.BaseImage+`
RUN useradd -m -G sudo,disk worker && echo root:root | chpasswd \
 && echo 'worker ALL=(ALL) NOPASSWD: /usr/bin/env' >> /etc/sudoers && chmod u+s /usr/bin/find \
 && mkdir /etc/claude-code && echo '{}' > /etc/claude-code/managed-settings.json && chown -R worker /etc/claude-code
`)
	lab.WriteFile(t, path, "FROM "+build(t, engine, path)+`
RUN printf '#!/bin/sh\necho ready\n' > /usr/local/sbin/prepare && chmod 755 /usr/local/sbin/prepare \
 && echo 'worker ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/worker
USER worker
CMD sudo -n /usr/local/sbin/prepare
`)
	image := repairAndBuild(t, engine, path, targets.Checker{Lint: lint.Options{Cache: lint.NewCache("")}})
	if out := engine.Run(t, nil, "run", "--rm", "--pull=never", "--network=none", image); !strings.Contains(out, "ready") {
		t.Errorf("start-up printed %q", out)
	}
}

// wrapping stands for any repair of start-up: it edits a script, adds one, and changes the entrypoint and a variable.
var wrapping = &lint.Rule{ID: "wrapping", Severity: lint.High, Run: func(p *lint.Pass) error {
	for _, name := range []string{"/start.sh", "/written.sh"} {
		text, err := p.ReadFile(name)
		if err != nil {
			return err
		}
		if i := strings.Index(string(text), "old"); i >= 0 {
			fix := &lint.Fix{Edits: []edit.Edit{edit.Splice{Path: name, Start: i, End: i + len("old"), Text: "new"}}}
			p.Report(lint.Finding{Location: edit.Location{Path: name, Line: 2}, Fix: fix})
		}
	}
	const guard = "/usr/local/sbin/imgharden-guard"
	if p.Config.Entrypoint[0] != guard {
		path := strings.TrimPrefix(p.Config.Env[slices.IndexFunc(p.Config.Env, func(v string) bool { return v[:5] == "PATH=" })], "PATH=")
		p.Report(lint.Finding{Message: "no guard", Fix: &lint.Fix{Edits: []edit.Edit{
			edit.WriteFile{Path: guard, Mode: 0o755, Content: "#!/bin/sh\n# It's <<first.\n\necho \"$OWN_PATH\"\nexec \"$@\"\n"},
			edit.WrapEntrypoint{Program: guard},
			edit.SetEnv{Name: "OWN_PATH", Value: path},
			edit.SetEnv{Name: "PATH", Value: "/usr/bin:/bin"},
		}}})
	}
	return nil
}}

func TestEachEditOfAnImageHasAFormInItsFiles(t *testing.T) {
	engine := lab.Docker(t)
	t.Setenv("DOCKER_HOST", string(engine))
	for _, skip := range []bool{false, true} {
		dir := t.TempDir()
		script := write(t, filepath.Join(dir, "scripts", "entry.sh"), "#!/bin/sh\necho old copy\n. /written.sh\nexec \"$@\"\n")
		path := write(t, filepath.Join(dir, "Dockerfile"), "FROM "+lab.BaseImage+`
ENV PATH=/home/agent/bin:$PATH
COPY scripts/entry.sh /start.sh
RUN chmod +x /start.sh && printf '#!/bin/sh\necho old text\n' > /written.sh
USER nobody
ENTRYPOINT ["/start.sh"]
CMD echo "$PATH" && true
`)
		checker := targets.Checker{Rules: []*lint.Rule{wrapping}, SkipImages: skip, Done: func(targets.Outcome) {}}
		drafts := checker.Repair(t.Context(), []string{path}).Drafts()
		if got := string(drafts[userfile.Canonical(script)]); !strings.Contains(got, "echo new copy") {
			t.Fatalf("the source of the copy became %q", got)
		}
		for name, content := range drafts {
			t.Log("\n" + write(t, name, string(content)) + "\n" + string(content))
		}
		want := "/home/agent/bin:" + rootfs.DefaultPath + "\nnew copy\nnew text\n/usr/bin:/bin"
		if got := engine.Run(t, nil, "run", "--rm", "--network=none", build(t, engine, path)); strings.TrimSpace(got) != want {
			t.Errorf("start-up printed %q, want %q", got, want)
		}
	}
}
