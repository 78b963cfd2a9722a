package api

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

var (
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// hasAnchor follows GitHub in naming a heading.
func hasAnchor(page []byte, anchor string) bool {
	for _, match := range heading.FindAllSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(string(match[1])), "")
		if strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Chdir("../../..")
	pages := append(must.Get(filepath.Glob("docs/*.md")), "README.md", "CHANGELOG.md")
	linked := map[string]bool{"README.md": true}
	for _, page := range pages {
		for _, link := range localLink.FindAllStringSubmatch(string(must.Get(os.ReadFile(page))), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			linked[target] = linked[target] || page == "README.md"
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !hasAnchor(must.Get(os.ReadFile(target)), link[2]) {
				t.Errorf("%s: %s has no heading for #%s", page, target, link[2])
			}
		}
	}
	for _, page := range pages {
		if !linked[page] {
			t.Errorf("the README does not lead to %s", page)
		}
	}
}
