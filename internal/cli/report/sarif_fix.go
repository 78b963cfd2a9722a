package report

import (
	"bytes"
	"maps"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/secret"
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
		if splice.End > len(content) || secret.Mask(splice.Text) != splice.Text {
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

// lineAndColumn returns the place after some text, in the run's columnKind.
func lineAndColumn(text []byte) (line, column int) {
	text = userfile.Text(text)
	last := text[bytes.LastIndexByte(text, '\n')+1:]
	return bytes.Count(text, []byte("\n")) + 1, len(utf16.Encode(bytes.Runes(last))) + 1
}
