package targets

import (
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab"
)

func TestKindOfAFileThatWasFound(t *testing.T) {
	const (
		recipe   = "FROM a\nRUN b\n"
		services = "services:\n  a: {image: a}\n"
		pod      = "apiVersion: v1\nkind: Pod\nspec:\n  containers: [{name: a, image: a}]\n"
	)
	t.Chdir(t.TempDir())
	for _, test := range []struct {
		name, content string
		want          kind
	}{
		{"Dockerfile.go", recipe, dockerfile},
		{"Dockerfile.py", recipe, dockerfile},
		{"Dockerfile.mac", strings.ReplaceAll(recipe, "\n", "\r"), dockerfile},
		{"licensed", strings.Repeat("# text\n", 5000) + recipe, dockerfile},
		{"agent.docker.j2", "{% set a = 1 %}\n" + recipe, dockerfile},
		{"agent.compose", "# note\n" + services, composeFile},
		{"stack.yaml", services + "volume: {}\n", composeFile},
		{"compose.typo.yaml", "service:\n  a: {image: a}\n", composeFile},
		{"compose.disk.yaml", "volumes:\n  a: {driver_opts: {device: /}}\n", composeFile},
		{"kit.yaml", "schemaVersion: '3'\nkind: mixn\ncapabilities: [{type: com.docker.sandbox/privileged@1}]\n", kitFile},
		{"pod", "---\n" + pod, manifests},
		{".devcontainer/a/strict.jsonc", `{"image": "a", "privileged": true}`, devContainerFile},

		{"dockerfile_test.go", "package a\n\nconst b = `\n" + pod + "`\n", otherFile},
		{"dockerfile.py", "from a import b\nrun(b)\n", otherFile},
		{"deploy", "#!/bin/sh\nkubectl apply -f - <<E\n" + pod + "E\n", otherFile},
		{"ci.yaml", services + "steps: {}\n", otherFile},
		{".devcontainer/a/settings.json", `{"editor": "a"}`, otherFile},
	} {
		lab.WriteFile(t, test.name, test.content)
		if got, err := identify(test.name, nil); got != test.want || err != nil {
			t.Errorf("%s is of kind %d, want %d: %v", test.name, got, test.want, err)
		}
	}
}

func TestKindOfFile(t *testing.T) {
	for _, test := range []struct {
		name, content string
		want          kind
	}{
		{"dockerfile.yaml", "FROM a", composeFile},
		{"agent.containerfile", "", dockerfile},
		{"build", "# note\nARG A=1\nFROM a\n", dockerfile},
		{"dockerfile.dockerignore", "FROM a", otherFile},
		{".devcontainer.json", "", devContainerFile},
		{"stack", "name: a\nservices: {a: {image: a}}\n", composeFile},
		{"stack.json", `{"name": "a", "services": {"a": {"image": "a"}}}`, composeFile},
		{"box.json", "// note\n{\"image\": \"a\"}", devContainerFile},
		{"package.json", `{"name": "a"}`, otherFile},
	} {
		if got := kindOfNamed(test.name, []byte(test.content)); got != test.want {
			t.Errorf("%s is of kind %d, want %d", test.name, got, test.want)
		}
	}
}
