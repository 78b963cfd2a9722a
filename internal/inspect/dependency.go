package inspect

import (
	"slices"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/internal/secret"
)

// lowerInDependency lowers what a pip or conda package shipped unchanged. A provider's token
// stays, since the package may be the user's own, from a private index.
func (i *Image) lowerInDependency(f *SecretFile) {
	lowers := func(h secret.Hit) bool { return h.Low == "" && !h.Provider }
	if !slices.ContainsFunc(f.Hits, lowers) {
		return
	}
	sums := func() (layer.Sums, error) { return i.Layers[f.Layer].Sums(f.Index) }
	name, shipped := pkgdb.ShippedByLanguage(i.Tree, f.Path, sums)
	for n, hit := range f.Hits {
		if shipped && lowers(hit) {
			f.Hits[n].Low = "the package " + name + " ships it"
			f.Packaged = true
		}
	}
}
