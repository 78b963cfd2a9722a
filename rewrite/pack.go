package rewrite

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/pgzip"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/lint/edit"
)

// appendedFormat is the one compression that every engine and both media type families know.
const appendedFormat = decompress.Gzip

// A draftLayer is a layer of the source, or a new one whose Source is nil and whose blob is in file.
type draftLayer struct {
	layer.Blob
	format decompress.Format
	file   *temporaryFile
}

func (l draftLayer) isNew() bool { return l.file != nil }

// pack compresses the tar that write produces into a temporary file.
func (h *hardener) pack(format decompress.Format, write func(io.Writer) error) (draftLayer, error) {
	file, err := h.temporaryFile()
	if err != nil {
		return draftLayer{}, err
	}
	packedHash := sha256.New()
	plainHash := sha256.New()
	packed := bufio.NewWriterSize(io.MultiWriter(file, packedHash), 256<<10)
	compressor, err := newCompressor(format, packed)
	if err != nil {
		return draftLayer{}, err
	}
	err = write(io.MultiWriter(compressor, plainHash))
	for _, finish := range []func() error{compressor.Close, packed.Flush} {
		if finishErr := finish(); err == nil {
			err = finishErr
		}
	}
	return draftLayer{layer.Blob{Digest: digestOf(packedHash), DiffID: digestOf(plainHash), Size: file.Size()}, format, file}, err
}

func digestOf(sum hash.Hash) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))}
}

// newCompressor returns a writer whose output does not depend on the number of cores.
func newCompressor(format decompress.Format, out io.Writer) (io.WriteCloser, error) {
	// Level 2 takes a third less time than level 4, for 3% more bytes.
	const gzipLevel, gzipBlock, mostCores = 2, 1 << 20, 8
	switch format {
	case decompress.Gzip:
		w, err := pgzip.NewWriterLevel(out, gzipLevel)
		if err != nil {
			return nil, err
		}
		return w, w.SetConcurrency(gzipBlock, min(runtime.GOMAXPROCS(0)+1, mostCores))
	case decompress.Zstd:
		return zstd.NewWriter(out, zstd.WithEncoderConcurrency(2))
	default:
		return uncompressed{out}, nil
	}
}

type uncompressed struct{ io.Writer }

func (uncompressed) Close() error { return nil }

// stash copies the content of entries to a temporary file, with at most one pass over each layer.
func (d *draft) stash(ctx context.Context, entries []edit.Entry) (map[edit.Entry]*io.SectionReader, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	file, err := d.temporaryFile()
	if err != nil {
		return nil, err
	}
	return d.facts.Stash(ctx, file.File, entries)
}
