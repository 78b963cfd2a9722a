package archive

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func TestTheLastMemberOfANameWins(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var members []ocitest.File
		want := map[string][]byte{}
		for range rapid.IntRange(1, 8).Draw(t, "members") {
			name := rapid.SampledFrom([]string{"a", "b", "d/a", "d/b"}).Draw(t, "name")
			spelling := rapid.SampledFrom([]string{"", "./", "/", "x/../"}).Draw(t, "spelling")
			want[name] = bytes.Repeat([]byte{byte(len(members))}, rapid.IntRange(0, 1500).Draw(t, "size"))
			members = append(members, ocitest.File{Name: spelling + name, Data: want[name]})
		}
		compression := rapid.SampledFrom([]string{"plain", "gzip"}).Draw(t, "compression")
		a := must.Get(OpenStream(t.Context(), bytes.NewReader(ocitest.Compress(ocitest.Tar(members...), compression)), nil))
		defer a.Close()
		for name, data := range want {
			if got, err := a.read(name, limit.ConfigSize); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("%s: got %d bytes and %v, want %d", name, len(got), err, len(data))
			}
		}
	})
}

// FuzzArchive holds that no archive crashes the reader, and that whatever can be read from one
// can be written and read again under the same digest.
func FuzzArchive(f *testing.F) {
	image := ocitest.Image("linux/amd64", ocitest.Layer("a", "gzip"))
	for _, seed := range []Packed{
		{Bundle: must.Get(blob.Gather(image)), Docker: image, Ref: "agent:1"},
		{Bundle: must.Get(blob.Gather(ocitest.Index(ocitest.Child(image, "linux/amd64"), ocitest.Attestation(image))))},
	} {
		var out bytes.Buffer
		must.Do(seed.Stream(f.Context(), &out))
		f.Add(out.Bytes())
	}
	f.Add(ocitest.Tar(ocitest.File{Name: "c", Data: []byte(`{"os":"linux"}`)}, ocitest.File{Name: "l", Link: "c"}, ocitest.File{Name: "manifest.json", Data: []byte(`[{"Config":"l"}]`)}))
	limits := limit.Set{limit.ArchiveExpansion: 1 << 20, limit.DecoderMemory: 1 << 20}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := OpenStream(t.Context(), bytes.NewReader(data), limits)
		if err != nil {
			return
		}
		defer first.Close()
		image, err := first.Image("", nil)
		if err == nil {
			_, err = oci.Walk(image.Artifact, nil, limits)
		}
		var copied bytes.Buffer
		if err != nil || (Packed{Bundle: must.Get(blob.Gather(image.Artifact))}).Stream(t.Context(), &copied) != nil {
			return
		}
		second := must.Get(OpenStream(t.Context(), &copied, nil))
		defer second.Close()
		if again := must.Get(second.Image("", nil)); must.Get(again.Digest()) != must.Get(image.Digest()) {
			t.Error("the copy has another digest")
		}
	})
}
