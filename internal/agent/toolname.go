package agent

import (
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// correct returns the tools that a name was plainly meant as. It returns none for a tool's own name,
// and none for a name that resembles no tool, which may be one of a newer version or an MCP server.
func (t Toolset) correct(name string) []string {
	known := namesOf(t.All())
	if slices.Contains(known, name) || strings.HasPrefix(name, "mcp_") || strings.Contains(name, "__") {
		return nil
	}
	word := strings.TrimSuffix(normalise(name), ":*")
	word = strings.TrimSuffix(word, "tool")
	switch {
	case word == "*":
		return nil
	case word == "web":
		return namesOf(t.Web)
	case strings.Contains(word, "*"):
		glob := strings.ReplaceAll(word, ".*", "*")
		return slices.DeleteFunc(known, func(tool string) bool {
			matches, _ := path.Match(glob, normalise(tool)) // A malformed pattern matches nothing.
			return !matches
		})
	}
	for _, tool := range known {
		if resembles(word, tool) || slices.ContainsFunc(t.otherNames[tool],
			func(other string) bool { return resembles(word, other) }) {
			return []string{tool}
		}
	}
	return nil
}

// named returns the tools that a text names, rightly or not. It may hold several names.
func (t Toolset) named(text string) []string {
	one := func(name string) []string {
		if slices.Contains(namesOf(t.All()), name) {
			return []string{name}
		}
		return t.correct(name)
	}
	if tools := one(text); len(tools) > 0 || strings.Contains(text, "(") {
		return tools
	}
	var tools []string
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" ,;|", r) }) {
		tools = append(tools, one(name)...)
	}
	return tools
}

// misspells is stricter than suggest.Closest, because known is not every word that is valid.
func misspells(word string, known []string) (meant string, ok bool) {
	if slices.Contains(known, word) {
		return "", false
	}
	for _, candidate := range known {
		if resembles(word, candidate) {
			return candidate, true
		}
	}
	return "", false
}

func resembles(word, candidate string) bool {
	tolerance := min(1+len(candidate)/8, 2) // Two letters that changed places count as two.
	return len(word) <= 2*len(candidate) && levenshtein.ComputeDistance(normalise(word), normalise(candidate)) <= tolerance
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func normalise(word string) string { return strings.ToLower(separators.Replace(word)) }
