package argv

import (
	"regexp"
	"slices"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@+,./-][\w@%+:,./=-]*$`)

// Quote spells each word of a command so that a POSIX shell reads it back unchanged.
func Quote(words ...string) []string {
	quoted := slices.Clone(words)
	for i, word := range words {
		assigns := i == 0 && strings.Contains(word, "=") && word[0] != '-'
		if assigns || !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return quoted
}
