package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

var secretRule = &lint.Rule{
	ID:      "secret",
	Summary: "A credential is in a layer, the config, the history or an attestation",
	Doc: "Whoever can pull the image can read every layer, so a credential stays exposed after a later " +
		"instruction deletes it. A plain word under a password's name in Env or a build argument is `medium`. " +
		"It is `low` in a file that a package shipped unchanged, among " +
		"a library's test fixtures, and where a vendor publishes it.",
	Repair:   "Removes it from the layer or the metadata that holds it. It must be rotated all the same.",
	Bad:      "COPY .npmrc /root/.npmrc\nRUN npm ci && rm /root/.npmrc",
	Good:     "RUN --mount=type=secret,id=npmrc,target=/root/.npmrc npm ci",
	Severity: lint.High,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		for i, l := range s.Image.Layers {
			for _, index := range slices.Sorted(maps.Keys(l.Scans)) {
				reportFileSecrets(p, s.SecretFile(edit.Entry{Layer: i, Index: index}))
			}
			for _, hit := range l.HeaderHits {
				p.Report(headerSecret(s, i, hit))
			}
		}
		for _, document := range slices.Concat(s.Image.Documents(), s.Documents) {
			for _, field := range document.Secrets {
				p.Report(metadataSecret(document, field))
			}
		}
		return nil
	},
}

// secretsPerFile caps the findings of one file. The last stands for all that are left.
const secretsPerFile = 10

func secretFinding(hit secret.Hit, place, key string, fix *lint.Fix) lint.Finding {
	f := lint.Finding{
		Severity: lint.High, Message: hit.Title + " " + place, Fix: fix,
		Key: strings.Join([]string{hit.Kind, hit.Tag, hit.Member, key}, " "), Secret: &lint.Secret{Kind: hit.Kind, Visible: true},
	}
	if hit.Weak {
		f.Severity = lint.Medium
	}
	if hit.Low != "" {
		f.Severity = lint.Low
		f.Message = f.Message + "; " + hit.Low
	}
	if fix != nil {
		fix.Warning = secret.Rotate
	}
	return f
}

func reportFileSecrets(p *lint.Pass, file inspect.SecretFile) {
	for i, hit := range file.Hits {
		covered := file.Hits[i : i+1]
		last := i == secretsPerFile-1 || hit.Low != ""
		if last {
			covered = file.Hits[i:]
		}
		var others string
		if len(covered) > 1 {
			hit.Title = fmt.Sprintf("%s and %d more", hit.Title, len(covered)-1)
			others = tagsOf(covered[1:])
		}
		f := secretFinding(hit, placeOf(file, hit), others, removal(file, covered))
		f.Location = edit.Location{Path: file.Path, Line: hit.Line}
		f.Layer = &lint.Layer{Index: file.Layer}
		f.Secret.Visible = file.Visible
		if f.Fix == nil && hit.Low == "" {
			f.Advice = "rebuild the file without it, or drop the file with fix --remove"
		}
		if f.Fix != nil && hit.Low == "" && file.Visible && !hit.Provider && secret.InLibrary(file.Path) {
			f.Advice = "a dependency may need it; if it is no secret of yours, ignore the finding"
			f.Fix.Warning = file.Path + " belongs to a dependency, which may need what was removed from it; " + secret.Rotate
		}
		p.Report(f)
		if last {
			return
		}
	}
}

// tagsOf makes a new token among many a new finding.
func tagsOf(hits []secret.Hit) string {
	tags := make([]string, len(hits))
	for i, hit := range hits {
		tags[i] = hit.Tag
	}
	slices.Sort(tags)
	return strings.Join(tags, " ")
}

func placeOf(file inspect.SecretFile, hit secret.Hit) string {
	what := "file"
	if hit.Remedy == secret.InArchive {
		what = "archive"
	}
	place := "in a visible " + what
	if !file.Visible {
		place = "in a deleted or replaced " + what + " that is still in its layer"
	}
	if hit.Member != "" {
		place += ", at " + hit.Member
	}
	return place
}

// removal returns nil where only the user can say whether the image works without the file.
func removal(file inspect.SecretFile, hits []secret.Hit) *lint.Fix {
	hits = slices.DeleteFunc(slices.Clone(hits), func(h secret.Hit) bool { return h.Low != "" && hits[0].Low == "" })
	needs := func(remedy secret.Remedy) bool {
		return slices.ContainsFunc(hits, func(h secret.Hit) bool { return h.Remedy == remedy })
	}
	fix := &lint.Fix{Summary: "removes it from the file, in its layer"}
	switch {
	case file.Visible && (file.Packaged && hits[0].Low != "" || needs(secret.InArchive)):
		return nil
	case needs(secret.DropFile), needs(secret.InArchive), file.Truncated && !file.Visible:
		// The patches below then count only if an ignored secret keeps the file.
		fix = &lint.Fix{Summary: "removes the file from its layer", Edits: []edit.Edit{edit.Purge{Entry: file.Entry}}}
	}
	for _, hit := range hits {
		for _, patch := range hit.Patches {
			fix.Edits = append(fix.Edits, edit.Redact{Entry: file.Entry, Start: patch.Start, End: patch.End, Text: patch.Text})
		}
	}
	return fix
}

func headerSecret(s *inspect.Subject, index int, hit layer.HeaderHit) lint.Finding {
	place := "in the layer, outside any file"
	name := ""
	if hit.Entry >= 0 {
		place = "in the file's tar header"
		name = s.Tree.PathOf(edit.Entry{Layer: index, Index: hit.Entry})
	}
	f := secretFinding(hit.Hit, place, "header", &lint.Fix{Summary: "masks it in the layer", Edits: []edit.Edit{edit.RedactHeaders{Layer: index}}})
	f.Path = name
	f.Layer = &lint.Layer{Index: index}
	return f
}

func metadataSecret(document inspect.Document, field secret.Field) lint.Finding {
	var fix *lint.Fix
	if field.Hit.Low == "" {
		fix = &lint.Fix{Summary: "removes it from " + document.Name, Edits: []edit.Edit{edit.RedactMetadata{Only: field.ID()}}}
	}
	f := secretFinding(field.Hit, "in "+document.Name+", at "+field.Name, document.Name+" "+field.ID(), fix)
	f.Location = document.At
	f.Local = document.At.Path != ""
	f.Secret.Variable = field.Variable
	return f
}
