package transport

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// scanFor scans an image on behalf of a destination.
func scanFor(t *testing.T, name string, image v1.Image) (d *Destination, stop func(), err error) {
	d = must.Get(ParseDestination(name, nil, Options{}))
	store := layer.NewStore("")
	stop = must.Get(d.CopyWhileScanning(store))
	_, err = store.Load(t.Context(), imagetest.Blobs(image), nil, nil)
	return d, stop, err
}

func TestALayoutTakesOnlyTheScannedBlobsThatStay(t *testing.T) {
	for _, name := range []string{"oci:new", "oci:old:v2"} {
		t.Run(name, func(t *testing.T) {
			workIn(t)
			write(t, "oci:old:v1", single("old"))
			reads := 0
			image := failing("gzip", func(stored []byte) io.Reader {
				reads++
				return bytes.NewReader(stored)
			})
			dropped := ocitest.Layer("secret", "gzip")
			source := ocitest.Image("linux/amd64", append(must.Get(image.Layers()), dropped)...)
			reads = 0
			d, stop, err := scanFor(t, name, source)
			must.Do(err)
			must.Get(d.Write(t.Context(), image))
			stop()
			if reads != 1 {
				t.Errorf("a layer was read %d times", reads)
			}
			wantExactly(t, name, image)
			for path, digest := range snapshot() {
				if digest == must.Get(dropped.Digest()).Hex {
					t.Errorf("%s holds the layer that was dropped", path)
				}
			}
		})
	}
}

func TestADamagedBlobIsNotCopiedEarly(t *testing.T) {
	workIn(t)
	must.Do(os.Mkdir("empty", 0o700))
	before := snapshot()
	image := changed("gzip")
	d, stop, err := scanFor(t, "oci:empty", image)
	ocitest.WantError(t, err, "the manifest says")
	_, err = d.Write(t.Context(), image)
	ocitest.WantError(t, err, "damaged")
	stop()
	if diff := cmp.Diff(before, snapshot()); diff != "" {
		t.Error(diff)
	}
}
