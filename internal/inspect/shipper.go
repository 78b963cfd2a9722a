package inspect

import (
	"github.com/imgharden/imgharden/internal/layer"
	"github.com/imgharden/imgharden/internal/pkgdb"
	"github.com/imgharden/imgharden/internal/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// shipper returns the package that shipped an entry unchanged, or "".
//
// After an upgrade or a removal, the image's package database no longer knows the old file, which
// is still in its layer. So the database is also asked as it stood when that layer was added.
func (i *Image) shipper(entry edit.Entry, sums func() (layer.Sums, error)) string {
	for _, depth := range []int{len(i.Layers), entry.Layer + 1} {
		if name, ok := i.packagesAt(depth).Shipped(i.Tree.PathOf(entry), sums); ok {
			return name
		}
		if f := i.Tree.Lstat(i.Tree.PathOf(entry)); f != nil && f.Data == entry && i.hasPackageDatabase() {
			break
		}
	}
	return ""
}

func (i *Image) hasPackageDatabase() bool {
	return len(i.Tree.ReadDir("/var/lib/dpkg/info")) > 0 || i.Tree.Stat("/lib/apk/db/installed") != nil
}

// packagesAt returns the package database of the lowest layers.
func (i *Image) packagesAt(depth int) *pkgdb.Database {
	if i.packages[depth] == nil {
		tree := i.Tree
		if depth < len(i.Layers) {
			if lower, err := rootfs.Merge(i.Layers[:depth], i.limits); err == nil {
				tree = lower
			}
			// One earlier tree at a time is enough, as files are visited layer by layer.
			i.packages = map[int]*pkgdb.Database{len(i.Layers): i.packages[len(i.Layers)]}
		}
		i.packages[depth] = pkgdb.Load(tree)
	}
	return i.packages[depth]
}
