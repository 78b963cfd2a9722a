package layer

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
)

// A Blob is a layer together with what the manifest and the config claim about it.
type Blob struct {
	Source v1.Layer
	// DiffID is zero for the blob of an attestation, which has none.
	Digest, DiffID v1.Hash
	Size           int64
}

// Read hands the inflated blob to read, and then verifies it, however little of it was read.
func (b Blob) Read(ctx context.Context, limits limit.Set, read func(io.Reader) error) error {
	s, err := openStream(ctx, b, streamOptions{limits: limits})
	if err != nil {
		return describe(b, err)
	}
	defer s.Close()
	return describe(b, s.finish(read(s)))
}

const (
	chunkSize  = 128 << 10
	chunkCount = 3
)

// A stream is the plain tar of a blob, which a goroutine inflates while the caller reads. Read gives
// io.EOF only once both digests hold.
type stream struct {
	format decompress.Format
	filled chan []byte
	free   chan []byte
	// chunk is being read, and rest is what is left of it.
	chunk, rest []byte
	// Read does the hashing, which also brings a chunk into the cache of the core that searches it.
	// hash is nil if the blob's own digest covers the tar.
	hash   hash.Hash
	diffID v1.Hash
	// err is set before filled is closed.
	err    error
	cancel context.CancelFunc
	worker sync.WaitGroup
}

// streamOptions are the optional observers of a stream. They are called from its goroutine.
type streamOptions struct {
	limits limit.Set
	// aside gets the bytes of the blob that are no part of the tar.
	aside io.Writer
	// copyTo gets the blob as it is stored.
	copyTo   io.Writer
	progress func(bytes int)
}

func openStream(ctx context.Context, blob Blob, o streamOptions) (*stream, error) {
	packedHash, err := v1.Hasher(blob.Digest.Algorithm)
	if err != nil {
		return nil, err
	}
	plainHash, err := v1.Hasher(cmp.Or(blob.DiffID, blob.Digest).Algorithm)
	if err != nil {
		return nil, err
	}
	source, err := blob.Source.Compressed()
	if err != nil {
		return nil, err
	}
	if o.aside == nil {
		o.aside = io.Discard
	}
	packed := &measured{Reader: source, hash: packedHash, progress: o.progress}
	if o.copyTo != nil {
		packed.Reader = io.TeeReader(source, o.copyTo)
	}
	buffered := bufio.NewReaderSize(packed, chunkSize)
	plain, format, err := decompress.NewBlobReader(buffered, o.limits, o.aside)
	if err == nil && format != decompress.Plain && !format.Opened() {
		err = fault.WithHint(fmt.Errorf("it is compressed with %s", format), "copy the image with gzip or zstd layers")
	}
	if err != nil {
		source.Close()
		return nil, err
	}

	s := &stream{format: format, filled: make(chan []byte, chunkCount), free: make(chan []byte, chunkCount)}
	for range chunkCount {
		s.free <- nil // allocated on first use, as most layers are small
	}
	if blob.DiffID != (v1.Hash{}) && (format != decompress.Plain || blob.DiffID != blob.Digest) {
		s.hash = plainHash
		s.diffID = blob.DiffID
	}
	ctx, s.cancel = context.WithCancel(ctx)
	s.worker.Go(func() {
		defer close(s.filled)
		defer plain.Close()
		defer source.Close()
		s.err = s.inflate(ctx, plain, o.limits)
		if errors.Is(s.err, decompress.ErrTrailing) {
			_, s.err = io.Copy(o.aside, buffered)
		}
		s.err = packed.verify(blob, s.err)
	})
	return s, nil
}

func (s *stream) inflate(ctx context.Context, plain io.Reader, limits limit.Set) error {
	for total := int64(0); ctx.Err() == nil; {
		var chunk []byte
		select {
		case chunk = <-s.free:
		case <-ctx.Done():
			continue
		}
		if chunk == nil {
			chunk = make([]byte, chunkSize)
		}
		// io.ReadFull would not tell a cut stream from a short last chunk.
		var filled int
		var err error
		for filled < chunkSize && err == nil {
			var n int
			n, err = plain.Read(chunk[filled:chunkSize])
			filled += n
		}
		s.filled <- chunk[:filled]
		total += int64(filled)
		switch {
		case total > limits.Of(limit.LayerSize):
			return limits.Exceeded(limit.LayerSize)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
	return ctx.Err()
}

func (s *stream) Read(p []byte) (int, error) {
	for len(s.rest) == 0 {
		if s.chunk != nil {
			s.free <- s.chunk
		}
		var open bool
		s.chunk, open = <-s.filled
		if !open {
			return 0, s.ending()
		}
		if s.hash != nil {
			s.hash.Write(s.chunk)
		}
		s.rest = s.chunk
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

// ending says what is wrong with a stream that has ended, or returns io.EOF.
func (s *stream) ending() error {
	if s.err != nil {
		return s.err
	}
	if s.hash == nil {
		return io.EOF
	}
	if err := matchDigest("unpacked, it has", s.hash, "the config", s.diffID); err != nil {
		return err
	}
	return io.EOF
}

// finish reads to the end, where the digests are verified. A wrong digest explains a tar that
// could not be parsed, so it outranks walkErr.
func (s *stream) finish(walkErr error) error {
	if _, exceeded := errors.AsType[*limit.Error](walkErr); exceeded {
		return walkErr
	}
	if _, err := io.Copy(io.Discard, s); err != nil {
		return err
	}
	return walkErr
}

func (s *stream) Close() {
	s.cancel()
	s.worker.Wait()
}

// measured counts and hashes what is read through it.
type measured struct {
	io.Reader
	hash     hash.Hash
	size     int64
	ended    bool
	progress func(int)
}

func (m *measured) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.hash.Write(p[:n])
	m.size += int64(n)
	m.ended = m.ended || errors.Is(err, io.EOF)
	if m.progress != nil {
		m.progress(n)
	}
	return n, err
}

// verify returns the best explanation of how reading the blob ended, or nil if all is well.
func (m *measured) verify(blob Blob, readErr error) error {
	if _, exceeded := errors.AsType[*limit.Error](readErr); exceeded || readErr != nil && !m.ended {
		return readErr
	}
	if m.size != blob.Size {
		return fmt.Errorf("the blob has %d bytes, but the manifest says %d", m.size, blob.Size)
	}
	if err := matchDigest("the blob has", m.hash, "the manifest", blob.Digest); err != nil {
		return err
	}
	return readErr
}

func matchDigest(subject string, got hash.Hash, claimant string, want v1.Hash) error {
	if sum := hex.EncodeToString(got.Sum(nil)); sum != want.Hex {
		return fmt.Errorf("%s the digest %s:%s, but %s says %s", subject, want.Algorithm, sum, claimant, want)
	}
	return nil
}
