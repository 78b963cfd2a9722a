package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
)

const (
	yes, no = lint.Yes, lint.No

	noEscalation = "allowPrivilegeEscalation: false,"
	policyVolume = "{name: v, mountPath: /etc/claude-code}"
)

// The image's user is agent (1000), who has sudo. So has the group admins (2000), which lists member (1002).
// The groups editors (3000) and root can each write a part of the policy. The account plain (1001) has nothing.
var contexts = []struct {
	name           string
	pod, container string
	volume, mount  string
	root, policy   lint.Answer
}{
	{name: "defaults", root: yes, policy: yes},
	{name: "no-escalation", container: noEscalation, root: no, policy: no},
	{name: "root", pod: "runAsUser: 0", container: noEscalation, root: yes, policy: yes},
	{
		name: "container-wins", pod: "runAsUser: 0, runAsGroup: 3000", container: "runAsUser: 1001, runAsGroup: 1001",
		root: no, policy: no,
	},
	{name: "no-account", pod: "runAsUser: 4242", root: no, policy: yes},
	{name: "own-group", pod: "runAsUser: 1001", container: "runAsGroup: 3000", root: no, policy: yes},
	{name: "fs-group", pod: "runAsUser: 1001, fsGroup: 3000", root: no, policy: yes},
	{name: "further-group", pod: "runAsUser: 1001, supplementalGroups: [2000]", root: yes, policy: yes},
	{name: "listed-group", pod: "runAsUser: 1002, runAsGroup: 1001", root: yes, policy: yes},
	{name: "added-capability", container: "runAsUser: 1001, capabilities: {add: [SETUID, DAC_OVERRIDE]}", root: no, policy: no},
	{name: "no-capabilities", container: "capabilities: {drop: [ALL]}", root: no, policy: no},
	{name: "prefixed-capabilities", container: "capabilities: {drop: [CAP_SETUID, CAP_SETGID]}", root: yes, policy: yes},
	{name: "read-only", container: "readOnlyRootFilesystem: true", root: yes, policy: no},
	{name: "privileged", container: "readOnlyRootFilesystem: true, privileged: true", root: yes, policy: yes},
	{
		name: "config-map", pod: "fsGroup: 1000", container: noEscalation,
		volume: "configMap: {name: policy, defaultMode: 0666}", mount: policyVolume, root: no, policy: no,
	},
	{
		name: "one-file", pod: "runAsUser: 4242", volume: "configMap: {name: policy}", root: no, policy: yes,
		mount: "{name: v, mountPath: /etc/claude-code/managed-settings.json, subPath: managed-settings.json}",
	},
	{name: "empty-dir", container: noEscalation, volume: "emptyDir: {}", mount: policyVolume, root: no, policy: yes},
}

func (r rig) verdictsHold(t *testing.T) {
	const configMap = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: policy}, data: {managed-settings.json: %q}}
`
	const pod = `---
{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {
  automountServiceAccountToken: false, securityContext: {%s}, volumes: [{name: v, %s}],
  containers: [{name: agent, image: %s, imagePullPolicy: Never, securityContext: {%s}, volumeMounts: [%s]}]}}
`
	var manifests strings.Builder
	fmt.Fprintf(&manifests, configMap, policy)
	for _, c := range contexts {
		fmt.Fprintf(&manifests, pod, c.name, c.pod, c.volume, openImage, c.container, c.mount)
	}
	namespace := r.Namespace(t, "privileged")
	namespace.Apply(t, manifests.String())
	var report lint.Report
	must.Do(json.Unmarshal([]byte(r.imgharden(t, manifests.String(), "check", "--format=json", "-")), &report))
	namespace.Await(t)
	for _, c := range contexts {
		i := slices.IndexFunc(report.Targets, func(r lint.Result) bool { return r.Target == "-#"+c.name+"/agent" })
		if said := report.Targets[i].Verdict; said.CanBecomeRoot != c.root || said.CanChangePolicy != c.policy {
			t.Errorf("%s: check says %+v, want root %s and policy %s", c.name, said, c.root, c.policy)
		}
		seen := namespace.Shell(t, c.name, attempts)
		if strings.Contains(seen, "root\n") != (c.root == yes) || strings.Contains(seen, "policy:") != (c.policy == yes) {
			t.Errorf("%s: the pod shows %q, want root %s and policy %s", c.name, seen, c.root, c.policy)
		}
	}
}
