package rewrite

import (
	"bytes"
	"context"
	"slices"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// noteScripts keeps the text of each script that a batch is the first to edit.
func (r *repair) noteScripts(ctx context.Context, batch []lint.Finding) error {
	known := len(r.plan.Scripts)
	for _, f := range batch {
		isStep := f.Rule == string(inspect.RootRunsWritable) || f.Rule == string(inspect.Unproven)
		for _, splice := range only[edit.Splice](f.Fix.Edits) {
			head, _ := r.draft.facts.Tree.Head(splice.Path)
			isListed := slices.ContainsFunc(r.plan.Scripts, func(s Script) bool { return s.Path == splice.Path })
			if !isListed && (isStep || bytes.HasPrefix(head, []byte("#!"))) {
				r.plan.Scripts = append(r.plan.Scripts, Script{Path: splice.Path})
			}
		}
	}
	return r.readScripts(ctx, r.plan.Scripts[known:], func(s *Script, text []byte) { s.Before = text })
}

// readScripts hands keep the text that each script has in the draft.
func (r *repair) readScripts(ctx context.Context, scripts []Script, keep func(*Script, []byte)) error {
	if len(scripts) == 0 {
		return nil
	}
	return r.draft.facts.RunUntilLoaded(ctx, func() error {
		for i := range scripts {
			text, _ := r.draft.facts.Tree.ReadFile(scripts[i].Path) // a later repair may have removed it
			keep(&scripts[i], text)
		}
		return nil
	})
}
