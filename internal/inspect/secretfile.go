package inspect

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// A SecretFile is a file of one layer with the secrets in it.
type SecretFile struct {
	edit.Entry
	Path string
	// Visible says that the content still has a name in the image.
	Visible bool
	// Packaged says that a distribution package shipped the file as it is.
	Packaged bool
	// The hits that are only low come last.
	secret.Result
}

// SecretFile puts the scan of one entry in the context of the whole image.
func (s *Subject) SecretFile(entry edit.Entry) SecretFile {
	l := s.Image.Layers[entry.Layer]
	tree := s.Image.Tree
	f := SecretFile{Entry: entry, Path: tree.PathOf(entry), Result: l.Scans[entry.Index]}
	if len(f.Hits) == 0 {
		return f
	}
	f.Visible = len(tree.Names(entry)) > 0
	f.Hits = slices.Clone(f.Hits)
	if slices.ContainsFunc(f.Hits, func(h secret.Hit) bool { return h.Low == "" }) {
		if name, shipped := s.Image.owningPackage(entry); shipped {
			f.Packaged = true
			for i := range f.Hits {
				f.Hits[i].Low = "the package " + name + " ships it"
			}
		}
	}
	s.Image.lowerInDependency(&f)
	slices.SortStableFunc(f.Hits, func(a, b secret.Hit) int { return strings.Compare(a.Low, b.Low) })
	return f
}
