package main

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

const exampleImage = "../../testdata/example/agent.tar"

func TestJSONOfEveryCommandFitsTheSchema(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile("../../docs/report.schema.json")
	dir := lab.Isolate(t)
	dockerfile := filepath.Join(dir, "Dockerfile")
	lab.WriteFile(t, dockerfile, "FROM scratch\nUSER root\n")
	for _, args := range [][]string{
		{"check", exampleImage, "oci:missing"},
		{"check", "--skip-images", dockerfile, "--", "docker", "run", "--privileged", "agent"},
		{"fix", exampleImage, "--deny", "web", "--remove", "/usr/bin/curl", "--output", "oci:" + filepath.Join(dir, "out")},
		{"fix", exampleImage, "--dry-run"},
		{"fix", "oci:missing", "--dry-run"},
	} {
		cmd := exec.Command("imgharden", append([]string{args[0], "--format=json", "--no-cache"}, args[1:]...)...)
		out, _ := cmd.Output()
		report := must.Get(jsonschema.UnmarshalJSON(bytes.NewReader(out)))
		if err := schema.Validate(report); err != nil {
			t.Errorf("%q: %v", args, err)
		}
		if passed := report.(map[string]any)["passed"]; passed != cmd.ProcessState.Success() {
			t.Errorf("%q says passed=%v, and ends with %v", args, passed, cmd.ProcessState)
		}
	}
}
