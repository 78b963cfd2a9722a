package layer_test

import (
	"bytes"
	"testing"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
)

func TestLocalCopyOfACachedLayer(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		name, stamp string
		swapped     bool
		wantOpened  int32
	}{
		{"first sight", "a", false, 1},
		{"the same file", "a", false, 0},
		{"another file", "b", false, 1},
		{"both are remembered", "a", false, 0},
		{"a stream", "", false, 1},
		{"another stream", "", false, 1},
		{"a changed file", "c", true, 1},
		{"which is not remembered", "c", true, 1},
	} {
		s := sourceOf(file("a", "text"))
		store := layer.NewStore(dir)
		s.Source = (oci.LocalLayer{Layer: s.Source, Stamp: c.stamp})
		if c.swapped {
			s.served = bytes.Repeat([]byte("x"), len(s.served))
		}
		stack, err := store.Load(t.Context(), []layer.Blob{s.Blob}, nil, nil)
		if err == nil {
			store.Save(stack)
			s.load(t, store) // as fix does in each round
		}
		if (err != nil) != c.swapped || s.opened.Load() != c.wantOpened {
			t.Errorf("%s: opened %d times, error %v", c.name, s.opened.Load(), err)
		}
	}
}
