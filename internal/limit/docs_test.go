package limit

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestDocsListEveryLimit(t *testing.T) {
	var table string
	for _, name := range Names() {
		table += fmt.Sprintf("| `%s` | %s | %s |\n", name, name.Format(Set{}.Of(name)), name.Doc())
	}
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil || !strings.Contains(string(page), table) {
		t.Errorf("docs/limits.md must hold this table (%v):\n%s", err, table)
	}
}
