package deny

import (
	"slices"
	"testing"

	"github.com/imgharden/imgharden/internal/base/fault"
)

func TestParse(t *testing.T) {
	tools := []Word{"WebSearch", "Bash"}
	set, err := Parse(tools, "web, MCP,", "web", "all", "WebSearch")
	if err != nil || !slices.Equal(set, Set{Web, MCP, All, "WebSearch"}) {
		t.Fatalf("Parse = %v, %v", set, err)
	}
	if !set.Has(Egress) || set.Named(Egress) {
		t.Error("all must deny egress without naming it")
	}
	if set.Has(Host) {
		t.Error("all must leave host to be named")
	}
	if set.Has("Bash") || !slices.Equal(set.Tools(), []Word{"WebSearch"}) {
		t.Error("all must leave single tools to be named")
	}
	if _, err := Parse(tools, "Websearch"); fault.Hint(err) != `did you mean "WebSearch"?` {
		t.Errorf("a tool in the wrong case gives %v", err)
	}
	if _, err := Parse(tools, "wbe"); fault.Hint(err) != `did you mean "web"?` {
		t.Errorf("a typo gives %v", err)
	}
}
