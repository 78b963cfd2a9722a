package worktree

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/imgharden/imgharden/internal/base/userfile"
)

// A pattern is one line of a .gitignore. Where it is not understood it matches nothing, and more is listed.
type pattern struct {
	// dir is where its file lies, with a final slash unless that is the top.
	dir, glob                   string
	negated, onlyDirs, anchored bool
}

// maxDoubleStars bounds the places at which matching backtracks, each of which multiplies its time.
const maxDoubleStars = 6

func readPatterns(file, dir string) (patterns []pattern) {
	content, _ := userfile.ReadRegular(file, nil) // Without it, more is listed.
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		if p, ok := parsePattern(line); ok {
			p.dir = strings.TrimPrefix(dir+"/", "/")
			patterns = append(patterns, p)
		}
	}
	return patterns
}

var (
	// significant leaves out the spaces at the end, unless they are escaped.
	significant = regexp.MustCompile(`^(\\.| *[^\\ ]| +\\.)*`)
	// escapeBraces is needed since git has no alternatives.
	escapeBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)
)

func parsePattern(line string) (p pattern, ok bool) {
	line = significant.FindString(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	if strings.HasPrefix(line, "#") || strings.Count(line, "**") > maxDoubleStars {
		return p, false
	}
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.onlyDirs = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.glob = escapeBraces.Replace(strings.TrimPrefix(line, "/"))
	if strings.HasSuffix(p.glob, "/**") { // That is what lies inside, and not the directory itself.
		p.glob += "/*"
	}
	return p, p.glob != "" && doublestar.ValidatePattern(p.glob)
}

// ignores asks the last pattern that matches.
func ignores(patterns []pattern, name string, isDir bool) bool {
	for _, p := range slices.Backward(patterns) {
		relative := strings.TrimPrefix(name, p.dir)
		if !p.anchored {
			relative = path.Base(relative)
		}
		if (isDir || !p.onlyDirs) && doublestar.MatchUnvalidated(p.glob, relative) {
			return !p.negated
		}
	}
	return false
}
