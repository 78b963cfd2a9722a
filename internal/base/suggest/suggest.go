// Package suggest finds the word that a user probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the choice that word most likely misspells.
func Closest[S ~string](word string, choices []S) (best S, ok bool) {
	least := max(2, len(word)/3) + 1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(string(choice))); d < least {
			best = choice
			least = d
			ok = true
		}
	}
	return best, ok
}

// Hint names the closest choice, or all of them if none is close.
func Hint[S ~string](word string, choices []S) string {
	if best, ok := Closest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", best)
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return "use one of: " + strings.Join(names, ", ")
}
