package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"go.yaml.in/yaml/v3"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/kube"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint"
)

// objectsOf returns the manifests of one kind.
func objectsOf[T any](t *testing.T, text, kind string) (objects []T) {
	t.Helper()
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var fields map[string]any
		if err := decoder.Decode(&fields); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		if fields["kind"] != kind {
			continue
		}
		data, err := json.Marshal(fields)
		if err != nil {
			t.Fatal(err)
		}
		var object T
		if err := json.Unmarshal(data, &object); err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
}

func TestPodIsClosed(t *testing.T) {
	o := Options{Format: Kubernetes, RuntimeClass: "gvisor", Platform: "linux/arm64/v8", Limits: Limits{KeepHome: true}}
	a := sampleAgent()
	a.Image = "sha256:0"
	text := render(t, o, a)
	spec := objectsOf[core.Pod](t, text, "Pod")[0].Spec
	closed := &core.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &core.Capabilities{Drop: []core.Capability{"ALL"}},
	}
	for _, c := range []core.Container{spec.InitContainers[0], spec.Containers[0]} {
		if diff := cmp.Diff(closed, c.SecurityContext); diff != "" {
			t.Errorf("%s: %s", c.Name, diff)
		}
	}
	main := spec.Containers[0]
	security := spec.SecurityContext
	home := main.VolumeMounts[1]
	policy := main.VolumeMounts[2]
	claim := objectsOf[core.PersistentVolumeClaim](t, text, "PersistentVolumeClaim")[0]
	for what, holds := range map[string]bool{
		"ID not pulled": main.ImagePullPolicy == core.PullNever,
		"no token":      !*spec.AutomountServiceAccountToken,
		"account":       *security.RunAsUser == 1000 && *security.RunAsGroup == 1000 && *security.RunAsNonRoot,
		"runtime class": *spec.RuntimeClassName == "gvisor",
		"platform":      spec.NodeSelector[core.LabelArchStable] == "arm64",
		"memory limit":  !main.Resources.Limits.Memory().IsZero(),
		"key by name":   main.Env[1].ValueFrom.SecretKeyRef.Key == "ANTHROPIC_API_KEY",
		"filled home":   home.Name == spec.InitContainers[0].VolumeMounts[0].Name && home.SubPath == contentDir,
		"kept home":     spec.Volumes[1].PersistentVolumeClaim.ClaimName == claim.Name && *security.FSGroup == 1000,
		"plain policy":  policy.MountPath == "/etc/claude-code" && policy.ReadOnly && policy.SubPath == contentDir,
	} {
		if !holds {
			t.Errorf("%s does not hold in:\n%s", what, text)
		}
	}
}

func TestPodTextStaysText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", " ", "\n", "\r\n", "\t", "$(HOME)", "no", "1", ": ", "#", "---", "\ufeff", "é"})
	word := rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(list []string) string { return strings.Join(list, "") })
	seeded.Check(t, func(r *rapid.T) {
		a := sampleAgent()
		command := rapid.SliceOfN(word, 1, 3).Draw(r, "command")
		name := "d/f" + word.Draw(r, "name")
		content := word.Draw(r, "content")
		a.Policies[0].Files = agent.Dir{name: {Content: []byte(content)}}
		text := render(t, Options{Format: Kubernetes, Command: command}, a)
		spec := objectsOf[core.Pod](t, text, "Pod")[0].Spec
		c := objectsOf[core.ConfigMap](t, text, "ConfigMap")[0]
		item := spec.Volumes[2].ConfigMap.Items[0]
		asKubelet := strings.NewReplacer("$$", "$", "$(HOME)", a.Home)
		same := func(arg, want string) bool { return asKubelet.Replace(arg) == want }
		if !slices.EqualFunc(spec.Containers[0].Args, command, same) || item.Path != path.Join(contentDir, name) ||
			c.Data[item.Key]+string(c.BinaryData[item.Key]) != content {
			r.Fatalf("changed in:\n%s", text)
		}
	})
}

func TestPodsReachOnlyTheirProxy(t *testing.T) {
	o := Options{Format: Kubernetes, ProxyImage: "proxy", Entries: []Entry{
		{Name: "a", Limits: Limits{AllowHosts: []string{"@claude"}}}, {Name: "b", Limits: Limits{Deny: deny.Set{deny.Egress}}},
	}}
	text := render(t, o, sampleAgent(), sampleAgent())
	var got []string
	for _, p := range objectsOf[networking.NetworkPolicy](t, text, "NetworkPolicy") {
		words := []string{p.Spec.PodSelector.MatchLabels[nameLabel]}
		for _, rule := range p.Spec.Ingress {
			words = append(words, "from", rule.From[0].PodSelector.MatchLabels[nameLabel])
		}
		for _, rule := range p.Spec.Egress {
			if len(rule.To) == 0 {
				words = append(words, "to anywhere")
			}
			for _, to := range rule.To {
				words = append(words, "to", to.PodSelector.MatchLabels[nameLabel])
			}
		}
		if len(p.Spec.PolicyTypes) == 2 {
			got = append(got, strings.Join(words, " "))
		}
	}
	if diff := cmp.Diff([]string{"a-proxy from a to anywhere", "a to a-proxy", "b"}, got); diff != "" {
		t.Error(diff)
	}
	spec := objectsOf[core.Pod](t, text, "Pod")[0].Spec
	proxy := core.EnvVar{Name: "HTTPS_PROXY", Value: "http://$(IMGHARDEN_A_PROXY_SERVICE_HOST):8888"}
	if !slices.Contains(spec.Containers[0].Env, proxy) || !*spec.EnableServiceLinks || spec.DNSPolicy != core.DNSNone {
		t.Errorf("the agent does not find its proxy without DNS:\n%s", text)
	}
}

func TestPodRefusesWhatItCannotCarry(t *testing.T) {
	large := sampleAgent()
	large.Policies[0].Files["large"] = agent.File{Content: []byte(strings.Repeat("a\n", 1<<19))}
	for want, o := range map[string]Options{
		"a workspace":    {Format: Kubernetes, Workspaces: []string{"."}},
		"mount a":        {Format: Kubernetes, Entries: []Entry{{Name: "a", Workspace: "."}}},
		"--dir":          {Format: Kubernetes, Dir: "d"},
		"build the":      {Format: Kubernetes, Limits: Limits{AllowHosts: []string{"@npm"}}},
		"a RuntimeClass": {Format: Kubernetes, RuntimeClass: "g Visor"},
		"of pods":        {Format: Compose, RuntimeClass: "gvisor"},
		"1 MiB":          {Format: Kubernetes},
	} {
		s, err := New([]Agent{large}, o)
		if err == nil {
			_, err = s.Text()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestPodRefusesAPolicyWithASecret(t *testing.T) {
	a := sampleAgent()
	token := imagetest.Secret("github")
	a.Policies[0].Files["token"] = agent.File{Content: []byte(token)}
	text, err := must.Get(New([]Agent{a}, Options{Format: Kubernetes})).Text()
	if err == nil || !strings.Contains(err.Error(), "holds a secret") || strings.Contains(text+err.Error(), token) {
		t.Errorf("got %v and:\n%s", err, text)
	}
}

func TestImageMustFitAPod(t *testing.T) {
	const tools = "-- copy /usr/bin/cp /usr/bin/true --\n-- copy /usr/bin/mv /usr/bin/true --\n"
	const all = tools + "-- copy /usr/bin/rm /usr/bin/true --\n"
	const drops = `-- copy /usr/sbin/runuser /usr/bin/true --
-- /start 0755 --
#!/bin/sh
chown agent /home/agent
exec runuser -u agent -- "$@"
-- config --
{"User": "root", "Entrypoint": ["/start"]}
`
	for text, want := range map[string]string{
		tools:                                   "error: the image lacks rm",
		all + drops:                             "error: the entrypoint must start as root",
		all + "-- /home/agent/closed 0600 --\n": "lacks what the account cannot read, such as /home/agent/closed",
		all:                                     "import it on each node",
	} {
		dir := t.TempDir()
		must.Do(must.Get(layout.Write(dir, empty.Index)).AppendImage(imagetest.Image(t, text)))
		a, err := Describe(t.Context(), dir, transport.Options{}, lint.Options{Cache: lint.NewCache("")},
			Options{Format: Kubernetes})
		if got := fmt.Sprint(a.Warnings, " error: ", err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestPodsReadBackWithoutDoubt(t *testing.T) {
	doubts := func(text string) (count int) {
		containers, err := kube.Read(kube.File{Name: "pods.yaml", Content: []byte(text)})
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range launch.Agents(containers) {
			count += len(c.Unknown)
		}
		return count
	}
	for _, keep := range []bool{false, true} {
		o := Options{Format: Kubernetes, ProxyImage: "proxy", Limits: Limits{KeepHome: keep, AllowHosts: []string{"@npm"}}}
		text := render(t, o, sampleAgent(), sampleAgent())
		if n := doubts(text); n > 0 {
			t.Errorf("%d doubts about:\n%s", n, text)
		}
		// The init container has more rights once it can write what the agent may only read.
		volume := volumeAt("/home/agent")
		const home = "- mountPath: /home/agent\n"
		closedPart := fmt.Sprintf("- {mountPath: /x, name: %s, subPath: x, readOnly: true}\n        ", volume)
		if doubts(strings.Replace(text, home, closedPart+home, 1)) == 0 {
			t.Error("no doubt about a read-only part of the home's volume")
		}
		sharedClaim := strings.ReplaceAll(text, "claimName: imgharden-agent-2-", "claimName: imgharden-agent-")
		if keep && doubts(sharedClaim) == 0 {
			t.Error("no doubt about a claim that two pods mount")
		}
	}
}
