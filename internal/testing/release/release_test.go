//go:build unix

// Package release_test runs the scripts in the files that ship imgharden to other projects' CI.
package release_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

var root = must.Get(filepath.Abs("../../.."))

func readYAML[T any](path string) (v T) {
	must.Do(yaml.Unmarshal(must.Get(os.ReadFile(filepath.Join(root, path))), &v))
	return v
}

type step struct {
	ID, Run string
	Env     map[string]string
}

func actionSteps() []step {
	return readYAML[struct{ Runs struct{ Steps []step } }]("action.yml").Runs.Steps
}

// A job stands in for a runner. Its directory is the workspace, and holds the runner's files too.
type job struct {
	t   *testing.T
	dir string
	// values are what expressions evaluate to.
	values map[string]string
}

func newJob(t *testing.T) job { return job{t, t.TempDir(), map[string]string{}} }

func (j job) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(j.dir, name))
	return string(data)
}

func (j job) run(id string) (log string, code int) {
	steps := actionSteps()
	s := steps[slices.IndexFunc(steps, func(s step) bool { return s.ID == id })]
	env := []string{"RUNNER_TEMP=" + j.dir, "GITHUB_OUTPUT=outputs", "GITHUB_STEP_SUMMARY=summary", "GITHUB_ACTION_PATH=" + root}
	for name, expression := range s.Env {
		env = append(env, name+"="+j.values[strings.Trim(expression, "${} ")])
	}
	log, code = j.shell(s.Run, env...)
	for line := range strings.Lines(j.read("outputs")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		j.values["steps."+id+".outputs."+name] = value
	}
	return log, code
}

func (j job) shell(script string, env ...string) (log string, code int) {
	// Go's own settings and cache would be hidden with the user's.
	goEnv := strings.Split(lab.Output(j.t, exec.Command("go", "env", "GOENV", "GOCACHE")), "\n")
	env = append(env, "GOENV="+goEnv[0], "GOCACHE="+goEnv[1], "GOPROXY=off", "XDG_CACHE_HOME="+j.dir, "TMPDIR="+j.dir, "PATH="+j.dir+":"+os.Getenv("PATH"))
	cmd := exec.Command(lab.Program(j.t, "bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	cmd.Dir = j.dir
	cmd.Env = slices.Concat(os.Environ(), lab.Isolation(j.dir), env)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must.Do(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// withRecorder puts a program in imgharden's place that notes its arguments.
func (j job) withRecorder() job {
	j.values["steps.build.outputs.executable"] = filepath.Join(j.dir, "recorder")
	lab.WriteFile(j.t, filepath.Join(j.dir, "recorder"), "#!/bin/sh\nshift 2\nprintf '%s\\0' \"$@\" >arguments\nprintf '::error::from the image'\nexit 1\n")
	return j
}

func TestNoScriptOfTheActionHoldsAnExpression(t *testing.T) {
	for _, s := range actionSteps() {
		if strings.Contains(s.Run, "${{") {
			t.Errorf("the step %s has one", s.ID)
		}
	}
}

func TestInputsStayText(t *testing.T) {
	const hostile = "a b'\"; touch ran; $(touch ran) `touch ran` * $HOME \\n --insecure"
	j := newJob(t).withRecorder()
	for name := range readYAML[struct{ Inputs map[string]any }]("action.yml").Inputs {
		j.values["inputs."+name] = hostile
	}
	j.values["inputs.targets"] = " " + hostile + "\r\n\nsecond"
	j.values["inputs.user"] = "me\n--force"
	log, code := j.run("check")
	want := []string{
		"--fail-on=" + hostile, "--user=me\n--force", "--deny=" + hostile, "--platform=" + hostile, "--config=" + hostile,
		"--baseline=" + hostile, "--report=sarif=" + hostile, hostile, "second", hostile, "",
	}
	if diff := cmp.Diff(want, strings.Split(j.read("arguments"), "\x00")); diff != "" {
		t.Error(diff)
	}
	if _, err := os.Stat(filepath.Join(j.dir, "ran")); err == nil {
		t.Error("an input was run")
	}
	fence := regexp.MustCompile(`^::stop-commands::(\w{32})\n::error::from the image\n::(\w+)::\n$`).FindStringSubmatch(log)
	if fence == nil || fence[1] != fence[2] || code != 1 || j.read("outputs") != "exit-code=1\n" {
		t.Errorf("got exit %d, the outputs %q and the log %q", code, j.read("outputs"), log)
	}
}

func TestATargetCannotBeAFlag(t *testing.T) {
	j := newJob(t).withRecorder()
	j.values["inputs.targets"] = "Dockerfile\n --help"
	if log, code := j.run("check"); code != 2 || j.read("arguments") != "" {
		t.Errorf("got exit %d and %q", code, log)
	}
}

func TestTheActionAndTheHookRunTheRealProgram(t *testing.T) {
	j := newJob(t)
	if log, code := j.run("build"); code != 0 {
		t.Fatal(log)
	}
	lab.WriteFile(t, filepath.Join(j.dir, "Dockerfile"), "FROM debian:12\nRUN useradd agent && echo 'agent ALL=(ALL) NOPASSWD:ALL' >>/etc/sudoers\nUSER agent\n")
	j.values["inputs.targets"] = "Dockerfile"
	j.values["inputs.sarif"] = "out.sarif"
	j.values["inputs.fail-on"] = "high"
	j.values["inputs.args"] = "--skip-images"
	log, code := j.run("check")
	for _, report := range []string{log, j.read("summary"), j.read("out.sarif")} {
		if code != 1 || !strings.Contains(report, "sudo-nopasswd") {
			t.Errorf("the action gives exit %d and %q", code, report)
		}
	}
	hook := readYAML[[]struct{ Entry string }](".pre-commit-hooks.yaml")[0]
	if log, code := j.shell(hook.Entry); code != 1 || !strings.Contains(log, "sudo-nopasswd") {
		t.Errorf("the hook gives exit %d and %q", code, log)
	}
}

func TestTheGitLabJobLogsInAndReports(t *testing.T) {
	j := newJob(t)
	registry := lab.StartRegistry(t)
	registry.Login(t, lab.Isolate(t))
	image := imagetest.Image(t, "-- /home/agent/.env --\nTOKEN=<<github>>\n")
	must.Get(must.Get(transport.ParseDestination("docker://"+registry.Host+"/agent:abc", nil, transport.Options{})).Write(t.Context(), image))
	// This git clones the working tree, so that the job builds the code under test.
	lab.WriteFile(t, filepath.Join(j.dir, "git"), "#!/bin/sh\n[ \"$1\" != clone ] || ln -s \"$SOURCE\" \"$4\"\n")
	recipe := readYAML[map[string]struct {
		Before []string `yaml:"before_script"`
		Script []string
	}]("docs/examples/gitlab-ci.yml")["imgharden"]
	log, code := j.shell(strings.Join(slices.Concat(recipe.Before, recipe.Script), "\n"), "SOURCE="+root, "GOFLAGS=-buildvcs=false",
		"CI_REGISTRY="+registry.Host, "CI_REGISTRY_IMAGE="+registry.Host+"/agent", "CI_COMMIT_SHA=abc",
		"CI_REGISTRY_USER="+registry.User, "CI_REGISTRY_PASSWORD="+registry.Password)
	if code != 1 || !strings.Contains(j.read("imgharden.xml"), "/home/agent/.env") {
		t.Errorf("got exit %d and %q", code, log)
	}
}
