package targets

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/rules"
)

// settingsOf draws the members of a service. Some are dangerous, and some only matter if they come back.
func settingsOf(r *rapid.T, tags ...string) (text string) {
	for _, key := range []struct {
		name   string
		values []string
	}{
		{"privileged", []string{"true", "false"}},
		{"pid", []string{"host", `"container:other"`}},
		{"cap_add", []string{"[SYS_ADMIN]", "[KILL]", "[CHOWN, SYS_ADMIN]", "*capabilities"}},
		{"volumes", []string{`["/var/run/docker.sock:/s"]`, `["./private:/p"]`, `["./private:/s"]`, `["./a:/a", "/var/run/docker.sock:/s"]`}},
	} {
		if !rapid.Bool().Draw(r, key.name) {
			continue
		}
		value := rapid.SampledFrom(key.values).Draw(r, "value")
		if strings.HasPrefix(value, "[") {
			value = rapid.SampledFrom(append(tags, "")).Draw(r, "tag") + value
		}
		text += "    " + key.name + ": " + value + "\n"
	}
	return text
}

// resolved asks compose's own loader.
func resolved(t *testing.T) (types.Services, error) {
	options := must.Get(cli.NewProjectOptions([]string{"compose.yaml", "compose.override.yaml"}, cli.WithName("p")))
	project, err := options.LoadProject(t.Context())
	if err != nil {
		return nil, err
	}
	return project.Services, nil
}

// closed is what may become of an agent: it loses a dangerous setting that it no longer has, and nothing else.
func closed(before, after types.ServiceConfig) types.ServiceConfig {
	before.Privileged = before.Privileged && after.Privileged
	if after.Pid == "" {
		before.Pid = ""
	}
	if !slices.Contains(after.CapAdd, "SYS_ADMIN") {
		before.CapAdd = slices.DeleteFunc(slices.Clone(before.CapAdd), func(name string) bool { return name == "SYS_ADMIN" })
	}
	isSocket := func(v types.ServiceVolumeConfig) bool { return strings.HasSuffix(v.Source, "docker.sock") }
	if !slices.ContainsFunc(after.Volumes, isSocket) {
		before.Volumes = slices.DeleteFunc(slices.Clone(before.Volumes), isSocket)
	}
	return before
}

func TestAComposeEditChangesNothingElse(t *testing.T) {
	t.Chdir(t.TempDir())
	var cases, edited int
	seeded.Check(t, func(r *rapid.T) {
		const anchors = "x-capabilities: &capabilities [SYS_ADMIN, KILL]\n"
		var main, override strings.Builder
		main.WriteString(anchors + "x-common:\n  &common\n    tty: true\n" + settingsOf(r) + "services:\n")
		override.WriteString(anchors + "services:\n")
		for _, name := range []string{"claude", "codex", "db"} {
			inherits := rapid.SampledFrom([]string{"", "    <<: *common\n", "    extends: {file: base.yaml, service: base}\n"}).Draw(r, "parent")
			fmt.Fprintf(&main, "  %s:\n    image: %[1]s\n%s%s", name, inherits, settingsOf(r))
			fmt.Fprintf(&override, "  %s:\n    init: true\n", name)
			if rapid.Bool().Draw(r, "overridden") {
				override.WriteString(settingsOf(r, "!override "))
			}
		}
		lab.WriteFile(t, "compose.yaml", main.String())
		lab.WriteFile(t, "compose.override.yaml", override.String())
		lab.WriteFile(t, "base.yaml", anchors+"services:\n  base:\n    image: base\n"+settingsOf(r))
		before, err := resolved(t)
		if err != nil {
			r.Skip(err)
		}
		checker := Checker{Rules: rules.All(), SkipImages: true, Done: func(Outcome) {}}
		changes := checker.Repair(t.Context(), []string{"compose.yaml"})
		must.Do(changes.Write())
		after, err := resolved(t)
		if err != nil {
			r.Fatal(err)
		}
		for name, want := range before {
			if name != "db" {
				want = closed(want, after[name])
			}
			sorted := cmpopts.SortSlices(func(a, b string) bool { return a < b })
			byTarget := cmpopts.SortSlices(func(a, b types.ServiceVolumeConfig) bool { return a.Target < b.Target })
			if diff := cmp.Diff(want, after[name], cmpopts.EquateEmpty(), sorted, byTarget); diff != "" {
				r.Fatalf("%s (-want +got):\n%s\n%s\nbecame\n%s", name, diff, main.String(), must.Get(os.ReadFile("compose.yaml")))
			}
		}
		cases++
		edited += min(len(changes), 1)
	})
	if edited*4 < cases*3 {
		t.Errorf("only %d of %d projects were edited", edited, cases)
	}
}

func TestOnlyACodingAgentIsEdited(t *testing.T) {
	t.Chdir(t.TempDir())
	lab.WriteFile(t, "Dockerfile", "FROM node\nRUN npm install -g @anthropic-ai/claude-code\nUSER node\n")
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: %s, image: %s, securityContext: {privileged: true}}]}}"
	for service, want := range map[string]bool{
		"traefik traefik":                           false,
		"kube-proxy registry.k8s.io/kube-proxy":     false,
		"cilium-agent quay.io/cilium/cilium":        false,
		"agent portainer/agent":                     false,
		"monitor gcr.io/datadoghq/agent":            false,
		"jenkins-agent jenkins/inbound-agent":       false,
		"agent node":                                true,
		"dev agent":                                 true,
		"dev ghcr.io/someone/claude-code-container": true,
	} {
		name, image, _ := strings.Cut(service, " ")
		for file, text := range map[string]string{
			"compose.yaml": fmt.Sprintf("services: {%s: {image: %s, privileged: true}}", name, image),
			"pod.yaml":     fmt.Sprintf(pod, name, image),
		} {
			if got := repaired(t, file, text) != ""; got != want {
				t.Errorf("%s in %s: edited is %v", service, file, got)
			}
		}
	}
	if repaired(t, "compose.yaml", "services: {dev: {build: ., privileged: true}}") == "" {
		t.Error("a service whose Dockerfile installs an agent is not edited")
	}
}
