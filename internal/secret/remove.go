package secret

import (
	"bytes"
	"slices"
)

// plan replaces the overwrites of findings with better edits where the file's syntax is known: a
// blanked assignment cannot shadow the real secret that is passed at launch.
func plan(text []byte, p place, found []finding) {
	if p.binary || bytes.IndexByte(text, 0) >= 0 {
		return
	}
	var serious []*finding
	for i := range found {
		if f := &found[i]; f.low == "" {
			serious = append(serious, f)
			if user, ok := userinfoAround(text, f.span); ok {
				f.edits = []edit{{span: user}}
			}
		}
	}
	if len(serious) == 0 {
		return
	}
	switch p.syntax {
	case shellSyntax:
		if !p.whole || !blankInScript(text, span{0, len(text)}, serious) {
			blankInLines(text, serious, "")
		}
	case envSyntax, lineSyntax:
		blankSettings(text, p.syntax, serious)
	case netrcSyntax:
		blankNetrc(text, serious)
	case jsonSyntax:
		if p.whole {
			blankMembers(text, serious)
		}
	case unknownSyntax:
		if p.reading == anyText {
			blankInLines(text, serious, "export ")
		}
	default:
	}
}

// maxLine bounds the lines that are taken for one assignment.
const maxLine = 16 << 10

// nearLines is [linesAround] in a time that does not grow with the text. It fails for a long line.
func nearLines(text []byte, at span) (span, bool) {
	near := span{max(0, at.start-margin), min(len(text), at.end+maxLine)}
	lines := linesAround(near.of(text), span{at.start - near.start, at.end - near.start})
	lines = span{near.start + lines.start, near.start + lines.end}
	return lines, (lines.start > near.start || near.start == 0) && (lines.end < near.end || near.end == len(text))
}

var (
	envSetting  = lazyPattern(`^[ \t]*(?:export[ \t]+)?[\w.-]+[ \t]*(?:=|:[ \t]|[ \t](?:DEFAULT|OVERRIDE)=)[ \t]*(["']?)`)
	lineSetting = lazyPattern(`^[ \t]*[^\s#;\[]`)
)

// blankSettings empties the lines of each setting.
func blankSettings(text []byte, of syntax, found []*finding) {
	for _, f := range found {
		lines, ok := nearLines(text, f.span)
		if !ok {
			continue
		}
		if of == lineSyntax {
			if _, inURL := userinfoAround(text, f.span); !inURL && lineSetting().Match(lines.of(text)) {
				f.edits = []edit{{span: lines}}
			}
			continue
		}
		match := envSetting().FindSubmatchIndex(lines.of(text))
		if match == nil || lines.start+match[1] > f.start {
			continue
		}
		if value := lines.start + match[1]; match[3] > match[2] {
			// A quoted value can go on past the line of the secret.
			closing := bytes.IndexByte(text[value:min(len(text), f.end+maxLine)], text[value-1])
			if closing >= 0 && value+closing > lines.end {
				lines.end = linesAround(text, span{value + closing, value + closing}).end
			}
		}
		f.edits = []edit{{span: lines}}
	}
}

// blankNetrc removes whole entries, since a client would log in with one that only lost its password.
func blankNetrc(text []byte, found []*finding) {
	for _, entry := range netrcEntries(text) {
		for _, f := range within(found, entry.span) {
			f.edits = []edit{{span: entry.span}}
		}
	}
}

// within returns the findings that lie in a span. They are in order and do not overlap.
func within(found []*finding, at span) []*finding {
	first, _ := slices.BinarySearchFunc(found, at.start, func(f *finding, start int) int { return f.start - start })
	last, _ := slices.BinarySearchFunc(found, at.end+1, func(f *finding, end int) int { return f.end - end })
	return found[first:max(first, last)]
}

// onlyCredentials says whether nothing of value is lost with a file.
func onlyCredentials(text []byte, p place, found []finding) bool {
	if p.loginOnly {
		return true
	}
	if !p.whole || p.syntax == shellSyntax {
		return false
	}
	if p.syntax == jsonSyntax && isCredentialJSON(text) {
		return true
	}
	done := 0
	if hasAt(text, 0, utf8BOM) {
		done = len(utf8BOM)
	}
	for _, f := range found {
		if done < f.start && !whitespace.all(text[done:f.start]) {
			return false
		}
		done = f.end
	}
	return whitespace.all(text[done:])
}
