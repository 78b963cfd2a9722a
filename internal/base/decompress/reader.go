package decompress

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/imgharden/imgharden/internal/base/limit"
)

const bufferSize = 64 << 10

// ErrTrailing follows the whole content of a stream that has other bytes after its end. Zeros
// after a gzip stream are padding, as they are for gzip itself.
var ErrTrailing = errors.New("other bytes follow the end of the compressed stream")

var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, bufferSize) }}

// NewReader returns the content of r, which is recognised by its first bytes. A stream that is
// plain, or in a format that is not [Format.Opened], passes through unchanged. A zstd window past
// [limit.DecoderMemory] makes Read return a [*limit.Error].
//
// Close frees the decoder for the next stream, and does not close r.
func NewReader(r io.Reader, limits limit.Set) (io.ReadCloser, Format, error) {
	return newReader(r, limits, mode{aside: io.Discard})
}

// NewBlobReader is [NewReader] for a caller that verifies a digest, which makes gzip's CRC a waste of time.
// It writes to aside the bytes that a stream can carry beside its content: the name, comment and extra
// field of every gzip member, and zstd's skippable frames.
//
// If r is a [*bufio.Reader], whatever follows the stream at [ErrTrailing] is left in it.
func NewBlobReader(r io.Reader, limits limit.Set, aside io.Writer) (io.ReadCloser, Format, error) {
	return newReader(r, limits, mode{aside: aside, hasDigest: true})
}

// A mode is what sets a blob apart from any other stream.
type mode struct {
	aside     io.Writer
	hasDigest bool
}

func newReader(r io.Reader, limits limit.Set, m mode) (io.ReadCloser, Format, error) {
	s := &stream{}
	source, buffered := r.(*bufio.Reader)
	if !buffered {
		source = buffers.Get().(*bufio.Reader)
		source.Reset(r)
		s.buffer = source
	}
	head, err := source.Peek(SniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, Plain, err
	}
	format := Sniff(head)
	switch format {
	case Gzip:
		s.content = newGzip(source, m)
	case Zstd:
		s.content, err = newZstd(source, limits, m.aside)
		if err != nil {
			return nil, format, err
		}
	default:
		s.content = io.NopCloser(source)
	}
	return s, format, nil
}

// A stream keeps a closed reader from touching a decoder that has gone on to other work.
type stream struct {
	content io.ReadCloser
	buffer  *bufio.Reader
}

func (s *stream) Read(p []byte) (int, error) {
	if s.content == nil {
		return 0, fs.ErrClosed
	}
	return s.content.Read(p)
}

func (s *stream) Close() error {
	if s.content == nil {
		return nil
	}
	err := s.content.Close()
	if s.buffer != nil {
		s.buffer.Reset(nil)
		buffers.Put(s.buffer)
	}
	*s = stream{}
	return err
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
