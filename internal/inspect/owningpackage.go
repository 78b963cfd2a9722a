package inspect

import (
	"slices"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/lint/edit"
)

// owningPackage returns the package that shipped an entry unchanged.
//
// After an upgrade or a removal, the image's package database no longer knows the old file, which
// is still in its layer. So the database is also asked as it stood when that layer was added.
func (i *Image) owningPackage(entry edit.Entry) (name string, ok bool) {
	l := i.Layers[entry.Layer]
	path := i.Tree.PathOf(entry)
	sums := func() (layer.Sums, error) { return l.Sums(entry.Index) }
	name, ok = i.packagesAt(len(i.Layers)).Shipped(path, sums)
	if !ok && i.installsPackages(entry.Layer) {
		return i.packagesAt(entry.Layer+1).Shipped(path, sums)
	}
	return name, ok
}

// installsPackages reports whether a layer writes to a package database.
func (i *Image) installsPackages(index int) bool {
	if installs, known := i.installers[index]; known {
		return installs
	}
	i.installers[index] = slices.ContainsFunc(i.Layers[index].Entries, func(e layer.Entry) bool {
		return e.Size > 0 && pkgdb.Holds(e.Path)
	})
	return i.installers[index]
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
