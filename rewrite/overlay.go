package rewrite

import (
	"archive/tar"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// An overlay is the appended layer while it is being put together. Its paths have no links in them.
type overlay struct {
	// nodes holds each directory on the way to a change too, since an engine resets one that is only
	// implied. Hard links share a node.
	nodes map[string]*node
	// hidden holds the paths at which nothing of the lower layers may show.
	hidden map[string]bool
	// now is the time of new files. It is the image's own, so that the digest is reproducible.
	now time.Time
}

type node struct {
	layer.Meta
	content *io.SectionReader
}

func newOverlay(now time.Time) overlay {
	return overlay{nodes: map[string]*node{}, hidden: map[string]bool{}, now: now}
}

func (n *node) setContent(content string) {
	n.Size = int64(len(content))
	n.content = io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
}

func (n *node) open() io.Reader {
	if n.content == nil {
		return strings.NewReader("")
	}
	return io.NewSectionReader(n.content, 0, n.content.Size())
}

// hide removes name and all below it.
func (o overlay) hide(name string) {
	maps.DeleteFunc(o.nodes, func(known string, _ *node) bool { return rootfs.Within(known, name) })
	maps.DeleteFunc(o.hidden, func(known string, _ bool) bool { return rootfs.Within(known, name) })
	o.hidden[name] = true
}

// covers reports whether the lower layers' name is hidden, itself or with a directory above it.
func (o overlay) covers(name string) bool {
	return o.hidden[name] || name != "/" && o.covers(path.Dir(name))
}

func (o overlay) writeTar(out io.Writer) error {
	markers := map[string]*node{}
	for name := range o.hidden {
		marker := &node{Meta: layer.Meta{ModTime: o.now.UnixNano()}}
		if n := o.nodes[name]; n == nil {
			markers[path.Join(path.Dir(name), layer.WhiteoutPrefix+path.Base(name))] = marker
		} else if n.Mode.IsDir() {
			markers[path.Join(name, layer.OpaqueMarker)] = marker
		}
	}
	maps.Copy(markers, o.nodes)

	w := tar.NewWriter(out)
	firstName := map[*node]string{}
	for _, name := range slices.Sorted(maps.Keys(markers)) {
		n := markers[name]
		header := n.Header(path.Clean("./" + name))
		if first, linked := firstName[n]; linked {
			header.Typeflag = tar.TypeLink
			header.Linkname = first
			header.Size = 0
		} else {
			firstName[n] = header.Name
		}
		if err := w.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := io.CopyN(w, n.open(), header.Size); err != nil {
			return err
		}
	}
	return w.Close()
}
