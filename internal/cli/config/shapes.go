package config

import (
	"maps"
	"slices"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/secret/shape"
	"github.com/imgharden/imgharden/lint"
)

const (
	shapeForm = `write each like "- {id: acme, prefix: acme_, body: '[0-9a-f]{32}'}"`
	maxShapes = 200
)

func (p parser) secretShapes(e *document.Node) error {
	if !e.Is(document.List) || len(e.Children()) > maxShapes {
		return p.errorAt(e.Line, shapeForm, "%s takes a list of at most %d entries", e.Key, maxShapes)
	}
	for _, n := range e.Children() {
		var s lint.SecretShape
		fields := map[string]*string{"id": &s.ID, "title": &s.Title, "prefix": &s.Prefix, "body": &s.Body}
		if !n.Is(document.Object) {
			return p.errorAt(n.Line, shapeForm, "a shape needs an id, a prefix and a body")
		}
		err := p.each(n.Written(), func(e *document.Node) error {
			if fields[e.Key] == nil {
				return p.errorAt(e.Line, suggest.Hint(e.Key, slices.Sorted(maps.Keys(fields))), "unknown key %q in a shape", e.Key)
			}
			return p.text(into(fields[e.Key]))(e)
		})
		if err != nil {
			return err
		}
		if _, err := shape.New(s.ID, s.Title, s.Prefix, s.Body); err != nil {
			return p.errorAt(n.Line, shapeForm, "%v", err)
		}
		p.file.SecretShapes = append(p.file.SecretShapes, s)
	}
	return nil
}
