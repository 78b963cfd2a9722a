package cluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// start applies what sandbox prints for one image, under the restricted standard, and returns that and the pod's name.
func (r rig) start(t *testing.T, namespace lab.Namespace, image string, flags ...string) (manifests, pod string) {
	manifests = r.imgharden(t, "", append([]string{"sandbox", "--format=kubernetes", image}, flags...)...)
	namespace.Apply(t, manifests)
	namespace.Await(t)
	return manifests, strings.TrimSpace(namespace.Run(t, "get", "pods", "--selector=imgharden.role=agent", "--output=name"))[len("pod/"):]
}

// withAgents gives the node the open image with the real agents in it, and returns its archive. The
// engine would take far longer to build it.
func (r rig) withAgents(t *testing.T) string {
	dir := t.TempDir()
	files, archive := filepath.Join(dir, "layer"), filepath.Join(dir, "agents")
	lab.Output(t, exec.Command("tar", "--create", "--file", files, "--transform=s,^,usr/local/,S",
		"--directory", lab.Part(t, "IMGHARDEN_LAB_AGENTS"), "bin", "lib"))
	open := func() (io.ReadCloser, error) { return os.Open(files) }
	content := must.Get(open())
	defer content.Close()
	digest, size, err := v1.SHA256(content)
	must.Do(err)
	layer := oci.NewLayer(v1.Descriptor{MediaType: types.DockerUncompressedLayer, Digest: digest, Size: size}, digest, open)
	base := must.Get(transport.Open(t.Context(), filepath.Join(r.dir, openImage), transport.Options{}))
	defer base.Close()
	image := must.Get(mutate.AppendLayers(base.Artifact.(v1.Image), layer))
	must.Do(tarball.WriteToFile(archive, name.MustParseReference("lab.invalid/agents:latest"), image))
	r.Import(t, archive)
	return archive
}

func (r rig) agentsAreHeld(t *testing.T) {
	denied := []string{"web", "mcp", "bypass"}
	namespace := r.Namespace(t, "restricted")
	empty := filepath.Join(t.TempDir(), "empty.json") // With the image's policy, Claude Code needs its settings server.
	lab.WriteFile(t, empty, "{}")
	_, pod := r.start(t, namespace, r.withAgents(t), "--policy=claude="+empty, "--deny="+strings.Join(denied, ","))
	if seen := namespace.Shell(t, pod, attempts); seen != "" {
		t.Errorf("the pod shows %q", seen)
	}
	const look = `sudo -n true 2>&1; cat ~/note; touch ~/new /tmp/new && echo wrote; test -e /var/run/secrets || echo no token`
	seen := namespace.Shell(t, pod, look)
	for _, want := range []string{`"no new privileges" flag is set`, "from the image", "wrote", "no token"} {
		if !strings.Contains(seen, want) {
			t.Errorf("the pod does not show %q:\n%s", want, seen)
		}
	}

	namespace.Unplug(t, pod) // The probe starts no agent that has a network.
	probe := string(must.Get(os.ReadFile("../conformance/testdata/probe.js")))
	for _, program := range []string{"claude", "codex", "gemini"} {
		cmd := namespace.Command("exec", "--stdin", pod, "--", "node", "-", program)
		cmd.Stdin = strings.NewReader(probe)
		var run struct {
			Started bool
			On      map[string]bool
			Tools   []deny.Word
			Log     string
		}
		must.Do(json.Unmarshal([]byte(lab.Output(t, cmd)), &run))
		web := must.Get(agent.Named(program)).Offers.Members(deny.Web)
		run.On["web"] = slices.ContainsFunc(run.Tools, func(tool deny.Word) bool { return slices.Contains(web, tool) })
		isOn := func(word string) bool {
			on, probed := run.On[word]
			return on || !probed
		}
		if !run.Started || len(run.Tools) == 0 || slices.ContainsFunc(denied, isOn) {
			t.Errorf("%s: started is %t, and it has %v and %v\n%s", program, run.Started, run.On, run.Tools, run.Log)
		}
	}
}

// server is a pod that answers each request. It has two addresses, its own and that of its Service.
const server = `apiVersion: v1
kind: Pod
metadata: {name: server, labels: {app: server}}
spec:
  containers:
    - name: server
      image: ` + lab.ClusterBase + `
      imagePullPolicy: Never
      command: [perl, -MIO::Socket::INET, -e]
      args:
        - |
          $s = IO::Socket::INET->new(LocalPort => 8000, Listen => 9);
          while ($c = $s->accept) { while (<$c>) { last if /^\s*$/ } print $c "HTTP/1.0 200 OK\n\nanswer"; close $c }
---
apiVersion: v1
kind: Service
metadata: {name: server}
spec: {selector: {app: server}, ports: [{port: 8000}]}
`

func (r rig) onlyAllowedHostAnswers(t *testing.T) {
	outside, namespace := r.Namespace(t, "baseline"), r.Namespace(t, "restricted")
	outside.Apply(t, server)
	allowed := outside.Field(t, "service/server", ".spec.clusterIP")
	_, pod := r.start(t, namespace, openImage, "--allow-host="+allowed+":8000", "--proxy-image="+lab.ClusterBase)
	outside.Await(t)
	other := outside.Field(t, "pod/server", ".status.podIP")
	const script = `curl --silent --fail --max-time 5 --retry 30 --retry-delay 1 --retry-all-errors --proxytunnel http://%s:8000
curl --silent --output /dev/null --write-out ' %%{http_code}' http://%s:8000`
	if got := namespace.Shell(t, pod, fmt.Sprintf(script, allowed, other)); got != "answer 403" {
		t.Errorf("the allowed host and another give %q", got)
	}
}

// disk is what a storage class would make: a new directory that only root can write.
const disk = `apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %q}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}
`

func (r rig) homeIsKept(t *testing.T) {
	namespace, volume := r.Namespace(t, "restricted"), "disk-"+strings.ToLower(rand.Text()[:10])
	namespace.Apply(t, fmt.Sprintf(disk, volume, t.TempDir()))
	defer namespace.Run(t, "delete", "persistentvolume", volume, "--wait=false")
	manifests, pod := r.start(t, namespace, openImage, "--keep-home")
	namespace.Shell(t, pod, "echo 'from the agent' >>~/note && chmod 600 ~/note")
	namespace.Run(t, "delete", "pod", pod, "--now")
	namespace.Apply(t, manifests)
	namespace.Await(t)
	if got := namespace.Shell(t, pod, "cat ~/note; stat --format %a ~/note"); got != "from the image\nfrom the agent\n600\n" {
		t.Errorf("the second pod finds %q", got)
	}
}
