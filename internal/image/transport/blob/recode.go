package blob

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/pgzip"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/spool"
	"github.com/imgharden/imgharden/internal/image/oci"
)

// A Recoder fits an artifact to a destination that cannot take it as it is. An artifact that
// needs no change keeps its digest. The results can be read until the Recoder is closed.
type Recoder struct {
	// GzipPlain compresses plain layers.
	GzipPlain bool
	// InflateZstd stores zstd layers plain.
	InflateZstd bool
	// DropAbsent removes from an index the entries that the source does not hold.
	DropAbsent bool
	Limits     limit.Set

	// Recoded and Dropped count the layers and the index entries that changed.
	Recoded, Dropped int

	files map[v1.Hash]recoded
}

type recoded struct {
	*spool.File
	digest v1.Hash
}

// Close frees the recoded layers.
func (r *Recoder) Close() {
	for _, file := range r.files {
		file.Close()
	}
}

// layer returns the layer as the destination needs it, or nil if it can stay.
func (r *Recoder) layer(ctx context.Context, family types.MediaType, b Blob, diffID v1.Hash) (v1.Layer, error) {
	labelled, known := formatOf(b.MediaType)
	if !known {
		return nil, nil
	}
	actual := labelled
	if b.Repository == nil { // A look at a remote layer would cost the download that a mount saves.
		var err error
		actual, err = Sniff(b.open)
		if err != nil {
			return nil, err
		}
	}
	var wanted decompress.Format
	var convert func(io.Writer, io.Reader) error
	switch {
	case actual == decompress.Plain && r.GzipPlain:
		wanted = decompress.Gzip
		convert = compress
	case actual == decompress.Zstd && r.InflateZstd:
		wanted = decompress.Plain
		convert = r.inflate
	case actual != labelled && actual <= decompress.Zstd:
		return oci.NewLayer(v1.Descriptor{MediaType: LayerType(family, actual), Digest: b.Digest, Size: b.Size}, diffID, b.open), nil
	default:
		return nil, nil
	}
	file, err := r.convert(ctx, b, convert)
	if err != nil {
		return nil, err
	}
	return oci.NewLayer(v1.Descriptor{MediaType: LayerType(family, wanted), Digest: file.digest, Size: file.Size()}, diffID, file.Open), nil
}

// convert spools the new form of a blob, because its digest and size are needed before its bytes.
func (r *Recoder) convert(ctx context.Context, b Blob, convert func(io.Writer, io.Reader) error) (recoded, error) {
	if file, ok := r.files[b.Digest]; ok {
		return file, nil
	}
	source, err := b.Open(ctx)
	if err != nil {
		return recoded{}, err
	}
	defer source.Close()
	file, err := spool.New()
	if err != nil {
		return recoded{}, err
	}
	hasher := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(file, hasher), 1<<20)
	err = convert(buffered, source)
	if err == nil {
		err = buffered.Flush()
	}
	if err != nil {
		file.Close()
		return recoded{}, err
	}
	if r.files == nil {
		r.files = map[v1.Hash]recoded{}
	}
	r.files[b.Digest] = recoded{file, v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(hasher.Sum(nil))}}
	r.Recoded++
	return r.files[b.Digest], nil
}

// compress gives the same bytes on any machine: they depend on the block size, not on the cores.
func compress(w io.Writer, r io.Reader) error {
	gz := pgzip.NewWriter(w)
	if err := gz.SetConcurrency(1<<20, min(runtime.GOMAXPROCS(0), 8)); err != nil {
		return err
	}
	_, err := io.Copy(gz, r)
	if closed := gz.Close(); err == nil {
		err = closed
	}
	return err
}

func (r *Recoder) inflate(w io.Writer, source io.Reader) error {
	plain, _, err := decompress.NewReader(source, r.Limits)
	if err != nil {
		return err
	}
	defer plain.Close()
	data := &io.LimitedReader{R: plain, N: r.Limits.Of(limit.LayerSize)}
	if _, err := io.Copy(w, data); err != nil {
		return err
	}
	if data.N == 0 {
		return r.Limits.Exceeded(limit.LayerSize)
	}
	// The digest is settled only at the blob's last byte.
	_, err = io.Copy(io.Discard, source)
	return err
}

// Sniff tells a blob's compression from its first bytes.
func Sniff(open func() (io.ReadCloser, error)) (decompress.Format, error) {
	r, err := open()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	head := make([]byte, decompress.SniffSize)
	n, err := io.ReadFull(r, head)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return decompress.Sniff(head[:n]), err
}

// dockerZstdLayer is not in Docker's specification, but BuildKit writes it and containerd reads it.
const dockerZstdLayer types.MediaType = "application/vnd.docker.image.rootfs.diff.tar.zstd"

var layerTypes = map[decompress.Format]struct{ oci, docker types.MediaType }{
	decompress.Plain: {types.OCIUncompressedLayer, types.DockerUncompressedLayer},
	decompress.Gzip:  {types.OCILayer, types.DockerLayer},
	decompress.Zstd:  {types.OCILayerZStd, dockerZstdLayer},
}

// LayerType returns the media type of a layer in a manifest of the given type, or "" if there is none.
func LayerType(manifest types.MediaType, format decompress.Format) types.MediaType {
	if strings.Contains(string(manifest), types.DockerVendorPrefix) {
		return layerTypes[format].docker
	}
	return layerTypes[format].oci
}

func formatOf(layer types.MediaType) (decompress.Format, bool) {
	for format, names := range layerTypes {
		if layer == names.oci || layer == names.docker {
			return format, true
		}
	}
	return 0, false
}
