package launch_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/live"
	"github.com/imgharden/imgharden/internal/testing/lab"
)

func labEngine(t *testing.T, docker lab.Engine) live.Engine {
	inspect := func(kind string) func(string) ([]byte, error) {
		return func(name string) ([]byte, error) {
			return []byte(docker.Run(t, nil, kind, "inspect", "--format", "{{json .}}", name)), nil
		}
	}
	return live.Engine{Container: inspect("container"), Network: inspect("network"), Volume: inspect("volume"), Local: true}
}

// The containers are only created, so nothing ever runs with these settings.
func TestCommandReadsAsTheEngineRecordsIt(t *testing.T) {
	docker := lab.Docker(t)
	inDir(t, "")
	for _, flags := range []string{
		"-itu1:2 --group-add 3 --read-only --cap-drop all --cap-add cap_Net_Admin --security-opt no-new-privileges:true -p 1:1",
		"--net=host --uts host --security-opt seccomp=unconfined --security-opt systempaths=unconfined --device /dev/null:/dev/x",
		"--network none -v " + launch.Resolve(".") + ":/a:ro --mount type=bind,src=" + launch.Resolve(".") + ",dst=/b,ro=0 --tmpfs /c:exec",
	} {
		words := strings.Fields("create --entrypoint a " + flags + " " + lab.BaseImage + " b --privileged")
		id := strings.TrimSpace(docker.Run(t, nil, words...))
		t.Cleanup(func() { docker.Run(t, nil, "rm", id) })
		recorded, err := live.Read(labEngine(t, docker), id)
		if err != nil {
			t.Fatal(err)
		}
		// The record also holds the image's variables and the engine's defaults.
		recorded.Env, recorded.Present = nil, nil
		recorded.SetNamespace("ipc", "", recorded.At)
		recorded.SetNamespace("cgroupns", "", recorded.At)
		typed := readCommand(t, "docker "+strings.Join(words, " "))
		if diff := cmp.Diff(describe(typed), describe(recorded), cmpopts.SortSlices(strings.Compare)); diff != "" {
			t.Errorf("%s (-command +engine):\n%s", flags, diff)
		}
	}
}

func TestLiveNeighbours(t *testing.T) {
	docker, name := lab.Docker(t), "launch-"+strings.ToLower(rand.Text()[:10])
	docker.Run(t, nil, "network", "create", "--internal", name)
	t.Cleanup(func() { docker.Run(t, nil, "network", "rm", name) })
	for _, role := range []string{launch.RoleAgent, launch.RoleProxy} {
		docker.Run(t, nil, "run", "-d", "--name", name+role, "--network", name, "-l", launch.RoleLabel+"="+role, lab.BaseImage, "sleep", "600")
		t.Cleanup(func() { docker.Run(t, nil, "rm", "-f", name+role) })
	}
	c, err := live.Read(labEngine(t, docker), name+launch.RoleAgent)
	if err != nil {
		t.Fatal(err)
	}
	proxy := c.Neighbour(name + launch.RoleProxy)
	if proxy == nil || proxy.Agent || len(c.Neighbours) != 1 {
		t.Fatalf("neighbours: %v", launch.Names(c.Neighbours))
	}
	_, shared := c.SharedNetwork(proxy)
	if _, out := c.RouteOut(); out || !shared || !strings.HasPrefix(c.ImageID, "sha256:") {
		t.Errorf("got networks %+v and image %s", c.Networks, c.ImageID)
	}
}
