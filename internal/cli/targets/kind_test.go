package targets

import "testing"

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
