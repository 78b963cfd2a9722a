package lint

import (
	"slices"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint/edit"
)

// fitToDirectory words the findings of a file system, which has no layers and no config.
func fitToDirectory(findings []Finding, image *inspect.Image) []Finding {
	// A repair hides a file under a new layer, where in place it is gone.
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Secret != nil && (!f.Secret.Visible || f.Path == "") })
	for i := range findings {
		f := &findings[i]
		f.Layer = nil
		switch {
		case f.Secret != nil && f.Severity > Low && image.Directory().IsLive():
			f.Fix = nil
			f.Advice = "an older layer may hold it, which no later step can repair: leave it out of the build, or run fix on the built image"
		case f.Fix != nil && slices.ContainsFunc(f.Fix.Edits, changesConfig):
			f.Fix = nil
			f.Advice = "only the image's config can repair this: run fix on the built image"
		case f.AboutUser && f.Severity > Low:
			f.Advice = "name the agent's account with --user, and start the agent as that; fix creates it if need be"
		case f.Secret != nil && f.Fix != nil:
			f.Fix.Summary = "removes it"
		}
	}
	return findings
}

func changesConfig(e edit.Edit) bool {
	switch e.(type) {
	case edit.Splice, edit.WriteFile, edit.MakeDir, edit.Remove, edit.Chown, edit.Chmod, edit.RemoveXattr, edit.ReplaceLink,
		edit.Redact, edit.Purge:
		return false
	}
	return true
}
