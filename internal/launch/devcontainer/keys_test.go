package devcontainer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// The tool's package has no schema, but it does hold the lists of the properties that go into the label.
func TestEveryPropertyOfTheToolIsListed(t *testing.T) {
	bundle := filepath.Join(lab.DevContainerTool(t), "dist", "spec-node", "devContainersSpecCLI.js")
	lists := regexp.MustCompile(`\[(?:\.\.\.[\w$]+,)?((?:"\w+",)*"(?:securityOpt|remoteUser)"(?:,"\w+")*)\]`)
	var keys []string
	for _, match := range lists.FindAllSubmatch(must.Get(os.ReadFile(bundle)), -1) {
		var list []string
		must.Do(json.Unmarshal([]byte("["+string(match[1])+"]"), &list))
		keys = append(keys, list...)
	}
	if len(keys) < 30 {
		t.Fatalf("found only %q", keys)
	}
	for _, key := range keys {
		if !isKnownKey(key) {
			t.Errorf("%s is neither modelled nor listed as harmless", key)
		}
	}
}
