package rewrite

import (
	"slices"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// sparingIgnored returns the findings with no repair that would drop the file of an ignored secret.
// The file's other secrets are then removed from it one by one, where that can be done.
func sparingIgnored(findings []lint.Finding) []lint.Finding {
	spared := map[edit.Edit]bool{}
	for _, f := range findings {
		if f.Ignored != nil && f.Fix != nil {
			for _, purge := range only[edit.Purge](f.Fix.Edits) {
				spared[purge] = true
			}
		}
	}
	findings = slices.Clone(findings)
	for i, f := range findings {
		if f.Fix == nil {
			continue
		}
		rest := slices.DeleteFunc(slices.Clone(f.Fix.Edits), func(e edit.Edit) bool { return spared[e] })
		if len(rest) < len(f.Fix.Edits) {
			summary := "removes it from the file, which stays for an ignored secret"
			findings[i].Fix = &lint.Fix{Summary: summary, Warning: f.Fix.Warning, Edits: rest}
		}
	}
	return findings
}
