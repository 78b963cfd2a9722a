package report

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/imgharden/imgharden/internal/secret"
)

// Diff returns the unified diff of a file, for git apply. It shows less context where that keeps a
// secret out. If one is still in it, it is masked, and the diff no longer applies.
func Diff(name string, before, after []byte) (diff string, applies bool) {
	edits := udiff.Lines(string(before), string(after))
	for context := 3; context > 0; context-- {
		// The edits are udiff's own, and so cannot be refused.
		diff, _ = udiff.ToUnified(diffName("a/", name), diffName("b/", name), string(before), edits, context)
		if !showsSecret(diff, string(before)) {
			return diff, true
		}
	}
	return maskLines(diff, string(before)), false
}

// diffName quotes as git does. A tab ends a name with a space in it.
func diffName(prefix, name string) string {
	name = prefix + name
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == 0x7f }) {
		var quoted strings.Builder
		for _, b := range []byte(name) {
			quoted.Write([]byte{'\\', '0' + b>>6, '0' + b>>3&7, '0' + b&7})
		}
		return `"` + quoted.String() + `"`
	}
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func showsSecret(diff, file string) bool { return maskLines(diff, file) != diff }

// maskLines masks the diff's own secrets, and hides each line that only the whole file shows to be
// part of one, such as the middle of a key.
func maskLines(diff, file string) string {
	public := map[string]bool{}
	for line := range strings.Lines(secret.Mask(file)) {
		public[line] = true
	}
	hidden := map[string]bool{}
	for line := range strings.Lines(file) {
		hidden[strings.TrimSpace(line)] = !public[line] && strings.TrimSpace(line) != ""
	}
	var out strings.Builder
	for line := range strings.Lines(diff) {
		masked := secret.Mask(line[1:])
		if masked == line[1:] && hidden[strings.TrimSpace(line[1:])] {
			masked = "****\n"
		}
		out.WriteString(line[:1] + masked)
	}
	return out.String()
}
