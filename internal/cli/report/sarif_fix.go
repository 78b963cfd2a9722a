package report

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// sarifFixes returns the edit of a user's file that ends a finding, unless it would show a secret.
func sarifFixes(f lint.Finding) []object {
	if !f.Local || f.Fix == nil {
		return nil
	}
	content, err := userfile.ReadRegular(f.Path, nil)
	if err != nil || !utf8.Valid(content) {
		return nil
	}
	var replacements []object
	for _, e := range f.Fix.Edits {
		splice, ok := e.(edit.Splice)
		if !ok || splice.Path != f.Path || splice.End > len(content) || secret.Mask(splice.Text) != splice.Text {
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
	if len(replacements) == 0 {
		return nil
	}
	return []object{{
		"description":     sarifMessage(join("; ", "imgharden fix "+f.Fix.Summary, f.Fix.Warning)),
		"artifactChanges": []object{{"artifactLocation": object{"uri": sarifURI(f, "")}, "replacements": replacements}},
	}}
}

// lineAndColumn returns the place after some text, in the run's columnKind.
func lineAndColumn(text []byte) (line, column int) {
	text = userfile.Text(text)
	last := text[bytes.LastIndexByte(text, '\n')+1:]
	return bytes.Count(text, []byte("\n")) + 1, len(utf16.Encode(bytes.Runes(last))) + 1
}
