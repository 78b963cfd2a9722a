package rootfs

import (
	"maps"
	"slices"
	"sync"
	"weak"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
)

// inUse holds the trees that somebody still has. A repair checks the same layers several times,
// and a tree is the largest thing in memory.
var inUse struct {
	sync.Mutex
	trees []weak.Pointer[Tree]
}

// Merge applies layers, lowest first, as an engine does.
func Merge(layers []*layer.Layer, limits limit.Set) (*Tree, error) {
	shared := mergedBefore(layers, limits)
	if shared == nil {
		var err error
		shared, err = merge(layers, limits)
		if err != nil {
			return nil, err
		}
		inUse.Lock()
		inUse.trees = append(inUse.trees, weak.Make(shared))
		inUse.Unlock()
	}
	// The files are shared, but each caller's layers keep their own list of what is pending.
	own := *shared
	own.layers = layers
	own.shared = shared
	return &own, nil
}

func mergedBefore(layers []*layer.Layer, limits limit.Set) *Tree {
	inUse.Lock()
	defer inUse.Unlock()
	inUse.trees = slices.DeleteFunc(inUse.trees, func(p weak.Pointer[Tree]) bool { return p.Value() == nil })
	sameIndex := func(a, b *layer.Layer) bool { return a.Index == b.Index }
	for _, p := range inUse.trees {
		if t := p.Value(); t != nil && slices.EqualFunc(t.layers, layers, sameIndex) && maps.Equal(t.Limits, limits) {
			return t
		}
	}
	return nil
}
