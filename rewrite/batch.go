package rewrite

import (
	"slices"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// A stage orders repairs: those of one stage change what those of the next were planned on.
type stage int

const (
	redaction stage = iota // changes the offsets in files
	switching              // changes whose rights are judged
	relinking              // changes what paths lead to, or what the label runs
	ordinary
	everything // also the metadata, last since the history may be all that shows a weak password
)

func stageOf(f lint.Finding) stage {
	if f.AboutUser {
		return switching
	}
	earliest := ordinary
	for _, e := range f.Fix.Edits {
		switch e.(type) {
		case edit.Redact, edit.Purge, edit.RedactHeaders:
			return redaction
		case edit.RedactMetadata:
			return everything
		case edit.ReplaceLink, edit.SetLabel:
			earliest = relinking
		}
	}
	return earliest
}

// nextBatch chooses the repairs that are safe to make together. They are of the earliest stage, and
// no two change the same file's content, as each was planned without knowing of the other, unless they only
// insert text at different places.
func nextBatch(findings []lint.Finding) []lint.Finding {
	earliest := everything
	for _, f := range findings {
		earliest = min(earliest, stageOf(f))
	}
	var batch []lint.Finding
	claimed := map[string][]edit.Edit{}
	for _, f := range findings {
		claims := contentEdits(f.Fix.Edits)
		free := stageOf(f) == earliest
		for path, edits := range claims {
			free = free && (claimed[path] == nil || slices.Equal(claimed[path], edits) || commute(claimed[path], edits))
		}
		if !free {
			continue
		}
		for path, edits := range claims {
			claimed[path] = distinct(append(claimed[path], edits...))
		}
		batch = append(batch, f)
	}
	return batch
}

// commute reports whether the edits of a file are insertions, of which no two that differ are at one place.
func commute(made, next []edit.Edit) bool {
	at := map[int]edit.Splice{}
	for _, e := range slices.Concat(made, next) {
		splice, ok := e.(edit.Splice)
		if other, taken := at[splice.Start]; !ok || splice.End != splice.Start || taken && other != splice {
			return false
		}
		at[splice.Start] = splice
	}
	return true
}

func distinct[E comparable](all []E) (kept []E) {
	for _, e := range all {
		if !slices.Contains(kept, e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func contentEdits(edits []edit.Edit) map[string][]edit.Edit {
	byPath := map[string][]edit.Edit{}
	for _, e := range edits {
		switch e := e.(type) {
		case edit.Splice:
			byPath[e.Path] = append(byPath[e.Path], e)
		case edit.SetAnnotation:
			byPath[e.Name] = append(byPath[e.Name], e)
		case edit.WriteFile:
			byPath[e.Path] = append(byPath[e.Path], e)
		}
	}
	return byPath
}

// only returns the edits of one type.
func only[E edit.Edit](edits []edit.Edit) []E {
	var found []E
	for _, e := range edits {
		if e, ok := e.(E); ok {
			found = append(found, e)
		}
	}
	return found
}
