package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/rules"
)

func TestTheRulePageLinksToEachRule(t *testing.T) {
	var page strings.Builder
	must.Do(WriteRules(&page, Markdown, rules.All(), false))
	for _, r := range rules.All() {
		if !strings.Contains(page.String(), "](#"+r.ID+")") || !strings.Contains(page.String(), "\n## "+r.ID+"\n") {
			t.Errorf("%s lacks its link or its section", r.ID)
		}
	}
}

func TestEveryRuleExplainsItself(t *testing.T) {
	for _, r := range rules.All() {
		if slices.Contains([]string{r.Summary, r.Doc, r.Bad, r.Good, judged[r.Needs]}, "") {
			t.Errorf("%s lacks a summary, a text or an example", r.ID)
		}
	}
}

func TestOnlyCodeSpansAreMarkupInARule(t *testing.T) {
	got := ruleText("`/etc/*` and <name> in *.d or [a]")
	want := "`/etc/*` and \\<name> in \\*.d or \\[a]"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
