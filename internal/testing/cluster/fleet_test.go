package cluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"golang.org/x/crypto/bcrypt"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// registry runs this machine's docker-registry in a pod, where it asks for a login.
const registry = `apiVersion: v1
kind: ConfigMap
metadata: {name: registry}
data:
  logins: %q
  config.yaml: |
    version: 0.1
    storage: {inmemory: {}}
    auth: {htpasswd: {realm: lab, path: /config/logins}}
    http: {addr: ":5000"}
---
apiVersion: v1
kind: Pod
metadata: {name: registry}
spec:
  volumes: [{name: program, hostPath: {path: %q}}, {name: config, configMap: {name: registry}}]
  containers:
    - name: registry
      image: ` + lab.ClusterBase + `
      imagePullPolicy: Never
      command: [/registry, serve, /config/config.yaml]
      volumeMounts: [{name: program, mountPath: /registry, readOnly: true}, {name: config, mountPath: /config}]
      readinessProbe: {tcpSocket: {port: 5000}, periodSeconds: 1}
`

// jobChecksRegistry runs the example with another list and image, and with --insecure for the lab's registry.
func (r rig) jobChecksRegistry(t *testing.T) {
	const user, image = "tester", "lab.invalid/imgharden"
	outside, namespace, password := r.Namespace(t, "privileged"), r.Namespace(t, "restricted"), rand.Text()
	login := user + ":" + string(must.Get(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)))
	outside.Apply(t, fmt.Sprintf(registry, login, lab.Program(t, "docker-registry")))
	r.provide(t, r.engine.BuildRelease(t, r.program), image)
	outside.Await(t)
	host := outside.Field(t, "pod/registry", ".status.podIP") + ":5000"
	namespace.Run(t, "create", "secret", "docker-registry", "imgharden-fleet",
		"--docker-server="+host, "--docker-username="+user, "--docker-password="+password)

	var list strings.Builder
	for name, text := range map[string]string{"a": "", "b": "-- /etc/sudoers.d/a 0440 --\nagent ALL=(ALL) NOPASSWD: ALL\n", "c": ""} {
		dir, target := filepath.Join(t.TempDir(), name), "docker://"+host+"/"+name
		must.Do(must.Get(layout.Write(dir, empty.Index)).AppendImage(imagetest.Image(t, text)))
		r.Run(t, lab.Program(t, "skopeo"), "copy", "--dest-tls-verify=false", "--dest-creds="+user+":"+password, "oci:"+dir, target)
		list.WriteString("    " + target + "\n")
	}
	job := string(must.Get(os.ReadFile("../../../docs/examples/fleet-job.yaml")))
	job = regexp.MustCompile(`( +docker://.*\n)+`).ReplaceAllString(job, list.String())
	job = regexp.MustCompile(`( +)image: .*`).ReplaceAllString(job, "${1}image: "+image+"\n${1}imagePullPolicy: Never")
	job = regexp.MustCompile(`( +- )check\n`).ReplaceAllString(job, "$0${1}--insecure\n")
	namespace.Apply(t, job)

	namespace.Run(t, "wait", "job/imgharden-fleet", "--for=condition=Failed", "--timeout=3m")
	got := namespace.Field(t, "job/imgharden-fleet", ".status['completedIndexes','failedIndexes','failed']")
	logs := namespace.Run(t, "logs", "--selector=job-name=imgharden-fleet", "--tail=-1")
	if got != "0,2,3 1 1" {
		t.Errorf("the shards that passed, those that failed and the number of failed pods are %s:\n%s", got, logs)
	}
	for _, want := range []string{host + "/a  ", "sudo-nopasswd", host + "/c  ", "shard 3/4 is empty"} {
		if !strings.Contains(logs, want) {
			t.Errorf("no shard says %q:\n%s", want, logs)
		}
	}
}
