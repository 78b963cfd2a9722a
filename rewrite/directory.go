package rewrite

import (
	"github.com/imgharden/imgharden/lint/edit"
)

// inPlace turns the edits of a layer's entries into edits of the visible files. A directory has no
// layer that could be rewritten, and none that would keep a secret.
func (d *draft) inPlace(edits []edit.Edit) (visible []edit.Edit) {
	tree := d.facts.Tree
	for _, e := range edits {
		switch e := e.(type) {
		case edit.Redact:
			if names := tree.Names(e.Entry); len(names) > 0 {
				visible = append(visible, edit.Splice{Path: names[0].Path(), Start: int(e.Start), End: int(e.End), Text: e.Text})
			}
		case edit.Purge:
			for _, f := range tree.Names(e.Entry) {
				visible = append(visible, edit.Remove{Path: f.Path()})
			}
		default:
			visible = append(visible, e)
		}
	}
	return visible
}
