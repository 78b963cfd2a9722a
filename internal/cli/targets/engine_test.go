package targets

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/launch/run"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

// check returns the one result for a target, or for a command of several words.
func check(t *testing.T, c Checker, words ...string) (result lint.Result) {
	t.Helper()
	c.Rules = rules.All()
	c.Done = func(o Outcome) {
		if o.Err != nil {
			t.Fatalf("%s: %v", words, o.Err)
		}
		result = o.Results[0]
	}
	if len(words) == 1 {
		c.Check(t.Context(), words[0])
	} else {
		c.CheckCommand(t.Context(), words)
	}
	return result
}

func reports(result lint.Result, rule string) bool {
	return slices.ContainsFunc(result.Findings, func(f lint.Finding) bool { return f.Rule == rule })
}

func useContext(t *testing.T, home, name, host string) {
	meta := filepath.Join(home, ".docker", "contexts", "meta", oci.Digest([]byte(name)).Hex, "meta.json")
	lab.WriteFile(t, meta, fmt.Sprintf(`{"Endpoints": {"docker": {"Host": %q}}}`, host))
}

func TestAnImageAndItsContainersOnEachEngine(t *testing.T) {
	lab.OnEachEngine(t, func(t *testing.T, docker lab.Engine) {
		lab.Isolate(t)
		t.Setenv("DOCKER_HOST", string(docker))
		podman := strings.HasSuffix(t.Name(), "podman")
		unique := strings.ToLower(rand.Text())
		name := "localhost/" + unique + ":1"
		image := imagetest.Image(t, "-- /"+unique+" --\n")
		destination := must.Get(transport.ParseDestination("docker-daemon:"+name, &transport.Source{}, transport.Options{}))
		must.Get(destination.Write(t.Context(), image))
		t.Cleanup(func() { docker.Run(t, nil, "rmi", name) })
		if got := check(t, Checker{}, "docker-daemon:"+name); got.Verdict.CanBecomeRoot != lint.No {
			t.Errorf("the image: %+v", got.Verdict)
		}

		docker.Run(t, nil, "volume", "create", "-o", "type=none", "-o", "o=bind", "-o", "device=/var/run", unique)
		t.Cleanup(func() { docker.Run(t, nil, "volume", "rm", unique) })
		for flags, root := range map[string]bool{
			"-v /anonymous":                   false,
			"--cap-add SETUID":                podman,
			"--cap-drop ALL --cap-add SETUID": podman,
			"-v " + unique + ":/v":            true,
		} {
			// The containers are only created, so nothing ever runs with these settings.
			words := strings.Fields("create --pull=never --network none " + flags + " " + name + " true")
			id := strings.TrimSpace(docker.Run(t, nil, words...))
			t.Cleanup(func() { docker.Run(t, nil, "rm", "-v", id) })
			want := map[bool]lint.Answer{true: lint.Yes, false: lint.No}[root]
			if got := check(t, Checker{}, "container:"+id); got.Verdict.CanBecomeRoot != want {
				t.Errorf("%s: %+v", flags, got.Verdict)
			}
		}
	})
}

func TestPodmanIsKnownHoweverItIsReached(t *testing.T) {
	podman, docker := string(lab.Podman(t)), string(lab.Containerd(t))
	home := lab.Isolate(t)
	t.Chdir(home)
	useContext(t, home, "other", podman)
	lab.WriteFile(t, "compose.yaml", "services: {a: {image: a, cap_add: [SETUID]}}")
	lab.WriteFile(t, "devcontainer.json", `{"image": "a", "capAdd": ["SETUID"]}`)
	const rest = " run --cap-add SETUID a"
	for _, test := range []struct {
		host, context, target string
		want                  bool
	}{
		{docker, "", "docker" + rest, false},
		{docker, "", "compose.yaml", false},
		{podman, "", "docker" + rest, true},
		{podman, "", "compose.yaml", true},
		{podman, "", "devcontainer.json", true},
		{"", "other", "docker compose up", true},
		{docker, "", "docker --context other" + rest, true},
		{docker, "", "docker -H " + podman + rest, true},
		{docker, "", "DOCKER_HOST=" + podman + " docker-compose up", true},
	} {
		t.Setenv("DOCKER_HOST", test.host)
		t.Setenv("DOCKER_CONTEXT", test.context)
		got := check(t, Checker{SkipImages: true}, strings.Fields(test.target)...)
		if reports(got, "dangerous-capability") != test.want {
			t.Errorf("%+v: got %+v", test, got.Findings)
		}
	}
}

// With SkipImages no remote engine is called, so the port needs no listener.
func TestAContextIsAsRemoteAsItsHost(t *testing.T) {
	home := lab.Isolate(t)
	t.Chdir(home)
	useContext(t, home, "near", "unix://"+filepath.Join(home, "no-engine"))
	useContext(t, home, "far", "tcp://127.0.0.1:1")
	lab.WriteFile(t, "compose.yaml", "services: {a: {image: a, volumes: [./x:/x]}}")
	t.Setenv("DOCKER_HOST", "")
	for context, want := range map[string]bool{"near": false, "far": true, "missing": true} {
		for line, current := range map[string]string{"docker compose up": context, "docker -c " + context + " compose up": "near"} {
			t.Setenv("DOCKER_CONTEXT", current)
			services := must.Get(run.Read(t.Context(), strings.Fields(line), nil))
			Checker{SkipImages: true}.findEngine(t.Context(), services)
			if c := services[0]; c.Engine.Remote != want || (c.Mounts[0].Resolved == "") != want {
				t.Errorf("%s in the context %s: got %+v and %+v", line, current, c.Engine, c.Mounts[0])
			}
		}
	}
}
