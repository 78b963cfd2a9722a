package deny

import (
	"slices"
	"testing"

	"github.com/imgharden/imgharden/internal/base/fault"
)

func TestParse(t *testing.T) {
	set, err := Parse("web, MCP,", "web", "all")
	if err != nil || !slices.Equal(set, Set{Web, MCP, All}) {
		t.Fatalf("Parse = %v, %v", set, err)
	}
	if !set.Has(Egress) || set.Named(Egress) {
		t.Error("all must deny egress without naming it")
	}
	if set.Has(Host) {
		t.Error("all must leave host to be named")
	}
	if _, err := Parse("wbe"); fault.Hint(err) != `did you mean "web"?` {
		t.Errorf("a typo gives %v", err)
	}
}
