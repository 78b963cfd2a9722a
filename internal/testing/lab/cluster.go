package lab

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// ClusterBase is the name of [BaseTar] in the [Cluster]. It runs as nobody, and sleeps.
const ClusterBase = "lab.invalid/base:latest"

// A Cluster is one node of Kubernetes with no way out. It has no DNS, and enforces no NetworkPolicy.
// Its value is the program that runs a command on the node, which sees this machine's files.
type Cluster string

// Kubernetes returns the lab's cluster. Tests never touch a cluster of the user.
func Kubernetes(t testing.TB) Cluster {
	t.Helper()
	node := os.Getenv("IMGHARDEN_LAB_NODE")
	if node == "" {
		Missing(t, `IMGHARDEN_LAB_NODE is not set: run eval "$(.ci/cluster start)" on a disposable Debian machine`)
	}
	return Cluster(node)
}

// Run runs a command on the node that must succeed, and returns its standard output.
func (c Cluster) Run(t testing.TB, command ...string) string {
	t.Helper()
	return Output(t, exec.Command(string(c), command...))
}

// Import gives the node the image in an archive from docker save.
func (c Cluster) Import(t testing.TB, archive string) {
	t.Helper()
	c.Run(t, "ctr", "images", "import", archive)
}

// A Namespace is one that lasts as long as a test.
type Namespace struct {
	cluster Cluster
	name    string
}

// Namespace makes one that enforces a Pod Security standard, such as "restricted" or "privileged".
func (c Cluster) Namespace(t testing.TB, standard string) Namespace {
	t.Helper()
	n := Namespace{c, "test-" + strings.ToLower(rand.Text()[:10])}
	n.Apply(t, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: "+n.name+
		", labels: {pod-security.kubernetes.io/enforce: "+standard+"}}}\n"+
		"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}\n")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.Run(t, "get", "pods,events"))
		}
		n.Run(t, "delete", "deployments,jobs,pods", "--all", "--now", "--wait=false")
		n.Run(t, "delete", "namespace", n.name, "--wait=false")
	})
	return n
}

// Command prepares a kubectl command in the namespace.
func (n Namespace) Command(args ...string) *exec.Cmd {
	return exec.Command(string(n.cluster), append([]string{"kubectl", "--namespace", n.name}, args...)...)
}

// Run runs a kubectl command that must succeed, and returns its standard output.
func (n Namespace) Run(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, n.Command(args...))
}

// Apply creates the objects, or merges them into those that a controller has made already.
func (n Namespace) Apply(t testing.TB, manifests string) {
	t.Helper()
	cmd := n.Command("apply", "--server-side", "--filename", "-")
	cmd.Stdin = strings.NewReader(manifests)
	Output(t, cmd)
}

// Await waits until all pods in the namespace are ready.
func (n Namespace) Await(t testing.TB) {
	t.Helper()
	n.Run(t, "wait", "pods", "--all", "--for=condition=Ready", "--timeout=3m")
}

// Field returns the value at a JSONPath, such as .status.podIP, of an object, such as pod/agent.
func (n Namespace) Field(t testing.TB, object, path string) string {
	t.Helper()
	return n.Run(t, "get", object, "--output", "jsonpath={"+path+"}")
}

// Shell runs a script that must succeed in a pod's main container, and returns its standard output.
func (n Namespace) Shell(t testing.TB, pod, script string) string {
	t.Helper()
	return n.Run(t, "exec", pod, "--", "sh", "-c", script)
}

// Unplug takes a running pod's link to the node away, which leaves it only loopback.
func (n Namespace) Unplug(t testing.TB, pod string) {
	t.Helper()
	route := n.cluster.Run(t, "ip", "route", "show", n.Field(t, "pod/"+pod, ".status.podIP"))
	n.cluster.Run(t, "ip", "link", "delete", strings.Fields(route)[2]) // It reads: ADDRESS dev LINK ...
}
