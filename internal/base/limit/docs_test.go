package limit

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestDocsListEveryLimit(t *testing.T) {
	var table strings.Builder
	for _, name := range Names() {
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", name, name.Format(Set{}.Of(name)), name.Doc())
	}
	page, err := os.ReadFile("../../../docs/limits.md")
	if err != nil || !strings.Contains(string(page), table.String()) {
		t.Errorf("docs/limits.md must hold this table (%v):\n%s", err, table.String())
	}
}
