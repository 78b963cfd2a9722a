package layer_test

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

func TestLearntLayerIsLikeOneThatWasRead(t *testing.T) {
	plain := imagetest.Tar(file("large", strings.Repeat("text ", 1<<20)), file("token", imagetest.Secret("github")))
	s := newSource(plain, gzipped(plain, ""))
	store := layer.NewStore("")
	learn := func(limits limit.Set, failure error) error {
		return store.IndexWhileWriting(decompress.Gzip, limits, func(tee io.Writer) (layer.Blob, error) {
			_, err := tee.Write(plain)
			return s.Blob, errors.Join(failure, err)
		})
	}
	if err := learn(nil, io.ErrShortWrite); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a failed write gives %v", err)
	}
	if _, ok := errors.AsType[*limit.Error](learn(limit.Set{limit.PathLength: 1}, nil)); !ok {
		t.Error("a limit does not hold")
	}
	if err := learn(nil, nil); err != nil {
		t.Fatal(err)
	}
	learnt := s.load(t, store)[0].Index
	if s.opened.Load() != 0 {
		t.Error("the layer was read")
	}
	if read := s.load(t, layer.NewStore(""))[0].Index; !reflect.DeepEqual(learnt, read) || len(read.Scans) != 1 {
		t.Errorf("learnt %+v, but read %+v", learnt, read)
	}
}
