package kube

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

// pod returns a manifest whose spec and container have further fields, each ending in a comma.
func pod(name, spec, container string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s}}, "+
		"spec: {%s containers: [{%s name: c, image: i}]}}\n", name, spec, container)
}

func manifest(version, kind, name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", version, kind, name, rest)
}

func networkPolicy(name, spec string) string {
	return manifest("networking.k8s.io/v1", "NetworkPolicy", name, "spec: {"+spec+"}")
}

var denyAll = networkPolicy("deny", "podSelector: {}, policyTypes: [Ingress, Egress]")

func read(t rapid.TB, text string) []*launch.Container {
	t.Helper()
	containers, err := Read(File{Name: "a.yaml", Content: []byte(text)})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return containers
}

func TestEachKindIsRead(t *testing.T) {
	const template = "{spec: {hostPID: true, containers: [{name: c, image: i}]}}"
	for _, text := range []string{
		pod("a", "hostPID: yes,", ""),
		"\ufeff" + strings.ReplaceAll(pod("a", "hostPID: true,", ""), "\n", "\r\n"),
		manifest("apps/v1", "StatefulSet", "a", "spec: {template: "+template+"}"),
		manifest("apps/v1", "DaemonSet", "a", "spec: {template: "+template+"}"),
		manifest("batch/v1", "CronJob", "a", "spec: {jobTemplate: {spec: {template: "+template+"}}}"),
		manifest("agents.x-k8s.io/v1beta1", "Sandbox", "a", "spec: {podTemplate: "+template+"}"),
		manifest("v1", "Service", "s", "") + manifest("batch/v1", "JobList", "l",
			"items: [{metadata: {name: a}, spec: {template: "+template+"}}]"),
	} {
		got := read(t, text)
		if !IsManifest([]byte(text)) || len(got) != 1 || got[0].Name != "a/c" || got[0].Namespace("pid").At.Node == nil {
			t.Errorf("got %v from:\n%s", launch.Names(got), text)
		}
	}
}

func TestWhatIsNotFollowedIsUnknown(t *testing.T) {
	const mount = "volumeMounts: [{name: v, mountPath: /v}],"
	volume := func(source string) string { return "volumes: [{name: v, " + source + "}]," }
	sidecar := "initContainers: [{name: s, image: i, restartPolicy: Always, " + mount + "}],"
	for want, text := range map[string]string{
		"the field hostPid":              pod("a", "hostPid: true,", ""),
		"runtimeClassName":               pod("a", "runtimeClassName: other,", ""),
		"the ConfigMap m is not given":   pod("a", volume("configMap: {name: m}"), mount),
		"the ConfigMap n is not given":   pod("a", "", "envFrom: [{configMapRef: {name: 'n'}}],"),
		"the Secret s is not given":      pod("a", "", "envFrom: [{secretRef: {name: s}}],"),
		"the ServiceAccount s is not":    pod("a", "serviceAccount: s,", ""),
		"the PersistentVolumeClaim p is": pod("a", volume("persistentVolumeClaim: {claimName: p}"), mount),
		"leaves it to a driver":          pod("a", volume("csi: {driver: d}"), mount),
		"the image is left blank":        strings.Replace(pod("a", "", ""), "image: i", "image: ", 1),
		"has no volume v":                pod("a", "", mount),
		"the container s has more":       pod("a", volume("emptyDir: {}")+sidecar, mount),
		"args uses a variable":           pod("a", "", "args: [$(A)], env: [{name: A, valueFrom: {secretKeyRef: {name: s}}}],"),
		"the Role r is bound": pod("a", "", "") + manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "b",
			"roleRef: {kind: Role, name: r}, subjects: [{kind: Group, name: 'system:serviceaccounts'}]"),
	} {
		if got := read(t, text)[0].Unknown; len(got) != 1 || !strings.Contains(got[0].Value, want) {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}

func TestEgress(t *testing.T) {
	allow := func(rule string) string {
		return denyAll + networkPolicy("allow", "podSelector: {}, egress: ["+rule+"]")
	}
	for policies, want := range map[string]launch.Reach{
		"":      launch.Outside,
		denyAll: launch.Internal,

		networkPolicy("p", "podSelector: {}, egress: []"):                                  launch.Outside,
		networkPolicy("p", "podSelector: {matchLabels: {app: b}}, policyTypes: [Egress]"):  launch.Outside,
		networkPolicy("p", "podSelector: {}, policyTypes: [Egress], egres: [{}]"):          launch.Outside,
		networkPolicy("p, namespace: other", "podSelector: {}, policyTypes: [Egress]"):     launch.Outside,
		denyAll + networkPolicy("p, namespace: other", "podSelector: {}, egress: [{}]"):    launch.Outside,
		denyAll + networkPolicy("deny", "podSelector: {}"):                                 launch.Outside,
		denyAll + manifest("cilium.io/v2", "CiliumNetworkPolicy", "c", ""):                 launch.Undeclared,
		allow("{ports: [{port: 53}]}"):                                                     launch.Outside,
		allow("{to: [{ipBlock: {cidr: 192.0.2.0/24}}]}"):                                   launch.Outside,
		allow("{to: [{ipBlock: {cidr: 10.1.0.0/16}}]}"):                                    launch.Undeclared,
		allow("{to: [{namespaceSelector: {}}]}"):                                           launch.Undeclared,
		allow("{to: [{podSelector: {matchLabels: {app: proxy}}}]}"):                        launch.Undeclared,
		allow("{to: [{podSelector: {matchLabels: {app: proxy}}}]}") + pod("proxy", "", ""): launch.Internal,
	} {
		if got := read(t, pod("a", "", "")+policies)[0].Networks[0].Reach; got != want {
			t.Errorf("got reach %d, want %d, with:\n%s", got, want, policies)
		}
	}
}

func TestIngressFromPodsThatAreNotGiven(t *testing.T) {
	const labelled = "{podSelector: {matchLabels: {app: b}}"
	from := func(peer string) string {
		return denyAll + networkPolicy("allow", "podSelector: {}, ingress: [{from: ["+peer+"]}]")
	}
	for rest, want := range map[string]bool{
		denyAll:                                                 false,
		from("{ipBlock: {cidr: 192.0.2.0/24}}"):                 false,
		from("{ipBlock: {cidr: 10.1.0.0/16}}"):                  true,
		from(labelled + "}"):                                    true,
		from(labelled+"}") + pod("b", "", ""):                   false,
		from(labelled+"}") + pod("c", "", ""):                   true,
		from(labelled+"}") + pod("b, namespace: other", "", ""): true,
	} {
		if got := read(t, pod("a", "", "")+rest)[0].Networks[0].Crowded; got != want {
			t.Errorf("open to other pods: %t, want %t, with:\n%s", got, want, rest)
		}
	}
}

// Two pods can talk just if one's egress and the other's ingress both allow it, in any order of the documents.
func TestPodsTalkIfBothEndsAllow(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		documents := []string{pod("a", "", ""), pod("b", "", "")}
		open := func(self, other, direction, rules string) bool {
			const spec = "podSelector: {matchLabels: {app: %s}}, policyTypes: [%s], " +
				"%s: [{%s: [{podSelector: {matchLabels: {app: %s}}}]}]"
			peer := rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, self+direction)
			if lower := strings.ToLower(direction); peer != "" {
				documents = append(documents, networkPolicy(self+lower, fmt.Sprintf(spec, self, direction, lower, rules, peer)))
			}
			return peer == "" || peer == other
		}
		aOut, aIn := open("a", "b", "Egress", "to"), open("a", "b", "Ingress", "from")
		bOut, bIn := open("b", "a", "Egress", "to"), open("b", "a", "Ingress", "from")
		both := read(t, strings.Join(rapid.Permutation(documents).Draw(t, "order"), ""))
		if got, want := len(both[0].Channels(both[1])) > 0, aOut && bIn || bOut && aIn; got != want {
			t.Fatalf("they can talk: %t, want %t", got, want)
		}
	})
}

func TestReplicasShareOnlyClaims(t *testing.T) {
	for source, want := range map[string]int{"emptyDir: {}": 0, "persistentVolumeClaim: {claimName: p}": 1} {
		c := read(t, pod("a", "volumes: [{name: v, "+source+"}],", "volumeMounts: [{name: v, mountPath: /v}],")+denyAll)[0]
		if got := c.Channels(new(*c)); len(got) != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, incomplete := range map[string]bool{
		pod("a", "hostPID: {{ .Values.pid }},", ""):            true,
		pod("a", "hostname: {a}b,", ""):                        true,
		strings.Replace(pod("a", "", ""), ", image: i", "", 1): true,
		manifest("apps/v1", "Deployment", "a", ""):             true,
		pod("a", "hostPID: 'hunter2',", ""):                    false,
		pod("a", "", "") + "---\npassword: hunter2\n":          false,
		pod("a", "", "") + "---\npassword: [hunter2\n":         false,
	} {
		_, err := Read(File{Name: "a.yaml", Content: []byte(text)})
		if err == nil || errors.Is(err, ErrIncomplete) != incomplete || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v from:\n%s", err, text)
		}
	}
}

// A field that a newer k8s.io/api adds would decode without a word, and so read as harmless.
func TestEachFieldWasConsidered(t *testing.T) {
	for value, considered := range map[any]int{
		new(core.PodSpec): 43, new(core.Container): 25, new(core.SecurityContext): 12, new(core.PodSecurityContext): 13,
		new(core.VolumeMount): 8, new(core.EnvVarSource): 5, new(core.Lifecycle): 3,
	} {
		if typ := reflect.TypeOf(value).Elem(); typ.NumField() != considered {
			t.Errorf("%s has %d fields: read each new one or make it unknown, and then count it here", typ, typ.NumField())
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(pod("a", "volumes: [{name: v, configMap: {name: m}}],", "volumeMounts: [{name: v, mountPath: /v, subPath: k}],") +
		manifest("v1", "ConfigMap", "m", "data: {k: v}") + denyAll)
	f.Add(pod("a", "", "args: [$(A)], env: [{name: A, value: b}],") + manifest("rbac.authorization.k8s.io/v1",
		"RoleBinding", "b", "roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: default}]"))
	f.Fuzz(func(t *testing.T, text string) {
		containers, _ := Read(File{Name: "a.yaml", Content: []byte(text)})
		for _, c := range containers {
			if c.Image.Value == "" && len(c.Unknown) == 0 || c.At.Path != "a.yaml" || !slices.Contains(c.Pod.Containers, c) {
				t.Errorf("%s is not whole", c.Name)
			}
			c.EngineRoutes()
		}
	})
}
