package report

import (
	"strings"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/rewrite"
)

// A scriptEdit is one change to a start-up script, in lines that may be shown.
type scriptEdit struct {
	// line is the first one of the old script that is replaced, or the one before which lines are added.
	line           int
	removed, added []string
	// masked says that words are hidden, since the lines may hold a password.
	masked bool
}

func editsOf(s rewrite.Script) []scriptEdit {
	old := newShownFile(string(s.Before))
	tidy := func(line string) string { return secret.Mask(strings.ReplaceAll(strings.TrimSpace(line), "\t", " ")) }
	return mapped(hunksOf(string(s.Before), string(s.After)), func(h hunk) scriptEdit {
		removed, added, masked := old.change(h)
		return scriptEdit{line: h.start + 1, removed: mapped(removed, tidy), added: mapped(added, tidy), masked: masked}
	})
}
