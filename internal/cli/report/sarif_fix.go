package report

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// sarifFixes returns the edit of the user's files that ends a finding, unless it would show a secret.
func sarifFixes(f lint.Finding) []object {
	if !f.Local || f.Fix == nil {
		return nil
	}
	byFile := map[string][]edit.Splice{}
	for _, e := range f.Fix.Edits {
		splice, ok := e.(edit.Splice)
		if !ok {
			return nil
		}
		byFile[splice.Path] = append(byFile[splice.Path], splice)
	}
	var changes []object
	for _, name := range slices.Sorted(maps.Keys(byFile)) {
		replacements := sarifReplacements(name, byFile[name])
		if replacements == nil {
			return nil
		}
		inFile := f
		inFile.Path = name
		changes = append(changes, object{"artifactLocation": object{"uri": sarifURI(inFile, "")}, "replacements": replacements})
	}
	if len(changes) == 0 {
		return nil
	}
	description := sarifMessage(join("; ", "imgharden fix "+f.Fix.Summary, f.Fix.Warning))
	return []object{{"description": description, "artifactChanges": changes}}
}

func sarifReplacements(name string, splices []edit.Splice) (replacements []object) {
	content, err := userfile.ReadRegular(name, nil)
	if err != nil || !utf8.Valid(content) {
		return nil
	}
	for _, splice := range splices {
		if splice.End > len(content) {
			return nil
		}
		old := string(content[splice.Start:splice.End])
		splice = narrowed(splice, old)
		// What is left may still repeat a value that stands between two changes.
		repeats := splice.Text != "" && splice.Start < splice.End && holdsValues.MatchString(strings.ReplaceAll(old, "ALL=", ""))
		if repeats || isSuspect(splice.Text) || splice.Text != "" && splice.Start < splice.End && isSuspect(old) {
			return nil
		}
		if splice.Start == 0 { // Lines and columns start after a byte order mark.
			splice.Text = string(userfile.Text([]byte(splice.Text)))
		}
		region := object{}
		region["startLine"], region["startColumn"] = lineAndColumn(content[:splice.Start])
		region["endLine"], region["endColumn"] = lineAndColumn(content[:splice.End])
		replacements = append(replacements, object{"deletedRegion": region, "insertedContent": object{"text": splice.Text}})
	}
	return replacements
}

// narrowed leaves out the words at both ends of a splice that it does not change.
func narrowed(s edit.Splice, old string) edit.Splice {
	words := func(text string) []string { return strings.SplitAfter(text, " ") }
	before := words(old)
	after := words(s.Text)
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		s.Start += len(before[0])
		before = before[1:]
		after = after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		s.End -= len(before[len(before)-1])
		before = before[:len(before)-1]
		after = after[:len(after)-1]
	}
	s.Text = strings.Join(after, "")
	return s
}

// lineAndColumn returns the place after some text, in the run's columnKind.
func lineAndColumn(text []byte) (line, column int) {
	text = userfile.Text(text)
	last := text[bytes.LastIndexByte(text, '\n')+1:]
	return bytes.Count(text, []byte("\n")) + 1, len(utf16.Encode(bytes.Runes(last))) + 1
}
