package rewrite

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// A surgery is one set of changes inside the source's own layers.
type layerRewrite struct {
	*draft
	changes map[int]map[int]layer.Change
	masked  map[int]bool
	// heirs maps a hard link to the dropped entry whose content it takes over.
	heirs map[edit.Entry]edit.Entry
}

func newLayerRewrite(d *draft) *layerRewrite {
	return &layerRewrite{d, map[int]map[int]layer.Change{}, map[int]bool{}, map[edit.Entry]edit.Entry{}}
}

func (s *layerRewrite) set(e edit.Entry, change layer.Change) {
	s.touch(e.Layer)
	s.changes[e.Layer][e.Index] = change
}

func (s *layerRewrite) touch(layerIndex int) {
	if s.changes[layerIndex] == nil {
		s.changes[layerIndex] = map[int]layer.Change{}
	}
}

func (s *layerRewrite) entry(e edit.Entry) *layer.Entry {
	return &s.facts.Layers[e.Layer].Entries[e.Index]
}

func (s *layerRewrite) plan(edits []edit.Edit) error {
	for _, e := range only[edit.RedactHeaders](edits) {
		s.touch(e.Layer)
		s.masked[e.Layer] = true
	}
	for _, e := range only[edit.Redact](edits) {
		patches, _ := s.changes[e.Layer][e.Index].(layer.Patch)
		s.set(e.Entry, append(patches, secret.Patch{Start: e.Start, End: e.End, Text: e.Text}))
	}
	purged := map[int][]int{}
	for _, e := range only[edit.Purge](edits) {
		for _, name := range append(s.facts.Tree.HardLinks(e.Entry), e.Entry) {
			purged[name.Layer] = append(purged[name.Layer], name.Index)
		}
	}
	for layerIndex, indexes := range purged {
		if err := s.purge(layerIndex, indexes); err != nil {
			return err
		}
	}
	return nil
}

// purge drops entries of one layer, and keeps hidden whatever they hid.
func (s *layerRewrite) purge(layerIndex int, indexes []int) error {
	below, err := rootfs.Merge(s.facts.Layers[:layerIndex], s.limits)
	if err != nil {
		return err
	}
	entries := s.facts.Layers[layerIndex].Entries
	named := map[string][]int{}
	for _, index := range indexes {
		named[entries[index].Path] = nil
	}
	for i, e := range entries {
		if _, purged := named[e.Path]; purged && e.Kind != layer.Opaque {
			named[e.Path] = append(named[e.Path], i)
		}
	}
	for _, index := range indexes {
		at := edit.Entry{Layer: layerIndex, Index: index}
		twins := named[entries[index].Path]
		last := index == twins[len(twins)-1]
		hid := len(twins) > 1 || entries[index].Kind == layer.Whiteout || below.Lstat(s.facts.Tree.PathOf(at)) != nil
		s.set(at, layer.Drop{Hide: last && hid})
		// A whiteout does not hide an earlier entry of its own layer.
		for _, twin := range twins {
			earlier := edit.Entry{Layer: layerIndex, Index: twin}
			if last && twin != index && len(s.facts.Tree.HardLinks(earlier)) == 0 {
				s.set(earlier, layer.Drop{})
			}
		}
	}
	return nil
}

// remove drops a path and all below it from every layer, and reports whether any had it.
func (s *layerRewrite) remove(name string) (found bool) {
	tree := s.facts.Tree
	roots := []string{layer.CleanPath(name), s.facts.Tree.ResolveParent(name)}
	for i := range s.base {
		for j := range s.facts.Layers[i].Entries {
			at := edit.Entry{Layer: i, Index: j}
			if slices.ContainsFunc(roots, func(root string) bool { return rootfs.Within(tree.PathOf(at), root) }) {
				found = true
				s.set(at, layer.Drop{})
			}
		}
	}
	return found
}

// settleHardLinks deals with the other names of what was dropped. They go too if the content
// holds a secret. Otherwise the first takes over the content, and the rest point to it.
func (s *layerRewrite) settleHardLinks() error {
	tree := s.facts.Tree
	purged := []edit.Edit(nil)
	dropped := func(e edit.Entry) bool { _, ok := s.changes[e.Layer][e.Index].(layer.Drop); return ok }
	for _, data := range tree.Linked() {
		names := append([]edit.Entry{data}, tree.HardLinks(data)...)
		survivors := slices.DeleteFunc(slices.Clone(names), dropped)
		if len(survivors) == len(names) || len(survivors) == 0 {
			continue
		}
		hits := s.facts.Layers[data.Layer].Scans[data.Index].Hits
		if slices.ContainsFunc(hits, func(h secret.Hit) bool { return h.Low == "" }) {
			purged = append(purged, edit.Purge{Entry: data})
			continue
		}
		if survivors[0] != data {
			s.heirs[survivors[0]] = data
		}
		for _, link := range survivors[1:] {
			s.set(link, layer.Relink(s.entry(survivors[0]).Path))
		}
	}
	return s.plan(purged)
}

func (s *layerRewrite) perform(ctx context.Context) error {
	contents, err := s.stash(ctx, slices.Collect(maps.Values(s.heirs)))
	if err != nil {
		return err
	}
	for heir, data := range s.heirs {
		s.set(heir, layer.Promote{Meta: s.entry(data).Meta, Content: contents[data]})
	}
	for _, i := range slices.Sorted(maps.Keys(s.changes)) {
		if err := s.rewriteLayer(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

func (s *layerRewrite) rewriteLayer(ctx context.Context, i int) error {
	format := s.base[i].format
	return layer.StoreOf(s.Cache).IndexWhileWriting(format, s.limits, func(tee io.Writer) (_ layer.Blob, err error) {
		s.base[i], err = s.pack(format, func(w io.Writer) error {
			return s.facts.Layers[i].Rewrite(ctx, io.MultiWriter(w, tee), s.changes[i], s.masked[i])
		})
		return s.base[i].Blob, err
	})
}

// removePaths drops the paths of Options.Remove from every layer.
func (r *repair) removePaths(ctx context.Context) error {
	s := newLayerRewrite(r.draft)
	for _, name := range r.Remove {
		if s.remove(name) {
			r.removed[name] = true
			fix := &lint.Fix{Summary: "drops it from every layer"}
			isSecretBelow := func(f lint.Finding) bool { return f.Secret != nil && rootfs.Within(f.Path, layer.CleanPath(name)) }
			if slices.ContainsFunc(r.findings, isSecretBelow) {
				fix.Warning = secret.Rotate
			}
			r.record(lint.Finding{Location: edit.Location{Path: secret.Mask(name)}, Fix: fix})
		}
	}
	if len(s.changes) == 0 {
		return nil
	}
	if err := s.settleHardLinks(); err != nil {
		return err
	}
	if err := s.perform(ctx); err != nil {
		return err
	}
	r.findings = nil
	return r.draft.assemble(ctx)
}
