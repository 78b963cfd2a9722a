package rootfs

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/lint/edit"
)

// plainDir describes a directory that no entry describes.
var plainDir = &layer.Meta{Mode: fs.ModeDir | 0o755}

func merge(layers []*layer.Layer, limits limit.Set) (*Tree, error) {
	t := &Tree{
		Limits:    limits,
		root:      &File{Meta: plainDir, Origin: edit.Entry{Index: -1}, Data: edit.Entry{Index: -1}},
		layers:    layers,
		hardLinks: map[edit.Entry][]*File{},
		placed:    map[edit.Entry]string{},
		answers:   new(sync.Map),
	}
	m := merger{Tree: t}
	for i, l := range layers {
		for j := range l.Entries {
			if err := m.apply(edit.Entry{Layer: i, Index: j}, &l.Entries[j]); err != nil {
				return nil, fault.WithHint(fmt.Errorf("layer %d: %.200s: %w", i, l.Entries[j].Path, err),
					"an engine cannot unpack this layer either: rebuild the image")
			}
		}
	}
	return t, nil
}

// impliedDirCost is how many entries take the memory of one directory that no entry describes.
const impliedDirCost = 3

type merger struct {
	*Tree
	// made counts the directories that no entry describes, which a deep path creates by the thousand.
	made int64
	// recent remembers the last directory written to, as entries come directory by directory.
	recent struct {
		layer      int
		name, real string
		dir        *File
	}
}

func (m *merger) apply(at edit.Entry, e *layer.Entry) error {
	switch e.Kind {
	case layer.Node, layer.HardLink:
		return m.add(at, e)
	case layer.Whiteout:
		m.recent.dir = nil
		dir, name := path.Split(e.Path)
		if parent := m.Stat(dir); parent != nil {
			hideLower(parent, name, at.Layer)
		}
	case layer.Opaque:
		m.recent.dir = nil
		if dir := m.Stat(e.Path); dir != nil {
			for name := range dir.children {
				hideLower(dir, name, at.Layer)
			}
		}
	case layer.Inert:
	}
	return nil
}

// hideLower removes what lower layers put at one name. The spec lets a whiteout hide nothing of
// its own layer, wherever it stands in the tar.
func hideLower(parent *File, name string, current int) {
	f := parent.children[name]
	if f == nil {
		return
	}
	for child := range f.children {
		hideLower(f, child, current)
	}
	if f.Origin.Layer < current && len(f.children) == 0 {
		delete(parent.children, name)
	}
}

func (m *merger) add(at edit.Entry, e *layer.Entry) error {
	if e.Path == "/" {
		if e.Mode.IsDir() {
			m.root.Meta = &e.Meta
			m.root.Origin = at
			m.root.Data = at
		}
		return nil
	}
	dirName, name := path.Split(e.Path)
	dir, realDir, err := m.directory(dirName, at.Layer)
	if err != nil {
		return err
	}
	if realDir != "" {
		m.placed[at] = path.Join(realDir, name)
	}
	f := &File{Meta: &e.Meta, Name: name, Origin: at, Data: at, parent: dir}
	if e.Kind == layer.HardLink {
		if err := m.link(f, e); err != nil {
			return err
		}
	}
	old := dir.children[name]
	if old != nil && old.IsDir() && f.IsDir() {
		old.Meta = f.Meta
		old.Origin = at
		old.Data = at
		old.marks = nil
		return nil
	}
	if old != nil {
		m.recent.dir = nil // the way to the directory may have led through old
	}
	dir.adopt(f)
	return nil
}

func (f *File) adopt(child *File) {
	if f.children == nil {
		f.children = map[string]*File{}
	}
	f.children[child.Name] = child
	child.parent = f
}

// link makes f another name of the file that e names. Engines apply the link's own header to the
// file, so it changes the owner and mode of every name.
func (m *merger) link(f *File, e *layer.Entry) error {
	target := m.Lstat(e.Link)
	if target == nil || target.IsDir() {
		return fmt.Errorf("a hard link to %s, which is no file", e.Link)
	}
	if len(m.hardLinks[target.Data]) == 0 {
		shared := *target.Meta
		m.hardLinks[target.Data] = []*File{target}
		target.Meta = &shared
	}
	f.Meta = target.Meta
	f.Data = target.Data
	m.hardLinks[f.Data] = append(m.hardLinks[f.Data], f)
	f.UID = e.UID
	f.GID = e.GID
	if !f.IsLink() {
		f.Mode = f.Mode.Type() | e.Mode
	}
	if len(e.Xattrs) > 0 {
		merged := map[string]string{}
		maps.Copy(merged, f.Xattrs)
		maps.Copy(merged, e.Xattrs)
		f.Xattrs = merged
	}
	return nil
}

// directory returns the directory to write into, creating what is missing. The path is that of the
// directory if links lead to it, and else empty.
func (m *merger) directory(name string, current int) (*File, string, error) {
	if r := &m.recent; r.dir != nil && r.name == name && r.layer == current {
		return r.dir, r.real, nil
	}
	linked := false
	lookup := func(name string) ending {
		return m.followUpTo(name, true, m.Limits.Of(limit.LinkDepth), func(s step) {
			linked = linked || s.child != nil && s.child.IsLink()
		})
	}
	end := lookup(name)
	if strings.Contains(end.rest, "..") && !end.looped {
		end = lookup(end.path())
	}
	if end.looped {
		return nil, "", m.Limits.Exceeded(limit.LinkDepth)
	}
	dir := end.last
	if !dir.IsDir() {
		// overlay2 unpacks each layer by itself, so a lower file gives way to the directory.
		end.rest = dir.Name + "/" + end.rest
		dir = dir.parent
	}
	for above := dir; above != nil; above = above.parent {
		if above.Origin.Layer < current {
			above.mark().implied = true
		}
	}
	for element := range strings.SplitSeq(path.Clean("/" + end.rest)[1:], "/") {
		if element == "" {
			continue
		}
		m.made += impliedDirCost
		if err := m.Limits.Check(limit.Entries, m.made); err != nil {
			return nil, "", err
		}
		nowhere := edit.Entry{Layer: current, Index: -1}
		child := &File{Meta: plainDir, Name: element, Origin: nowhere, Data: nowhere}
		dir.adopt(child)
		dir = child
	}
	m.recent.layer = current
	m.recent.name = name
	m.recent.dir = dir
	m.recent.real = ""
	if linked {
		m.recent.real = dir.Path()
	}
	return dir, m.recent.real, nil
}
