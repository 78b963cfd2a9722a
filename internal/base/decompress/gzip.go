package decompress

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

var gzips = sync.Pool{New: func() any { return new(gzipReader) }}

// A gzipReader steps through the members itself, because the library shows only the first one's
// header, and consumes whatever follows the last.
type gzipReader struct {
	member gzip.Reader
	// body reads a member's content without its CRC, if the caller has a better checksum.
	body     io.Reader
	inflater Inflater
	source   *bufio.Reader
	mode
	inside bool
	err    error
}

func newGzip(source *bufio.Reader, m mode) *gzipReader {
	z := gzips.Get().(*gzipReader)
	z.source = source
	z.mode = m
	z.inside = false
	z.err = nil
	return z
}

func (z *gzipReader) Read(p []byte) (n int, err error) {
	for n == 0 && z.err == nil && len(p) > 0 {
		if !z.inside {
			z.err = z.nextMember()
			continue
		}
		n, z.err = z.readMember(p)
		if errors.Is(z.err, io.EOF) {
			z.inside = false
			z.err = nil
		}
	}
	return n, z.err
}

func (z *gzipReader) readMember(p []byte) (int, error) {
	const trailerSize = 8
	if !z.hasDigest {
		return z.member.Read(p)
	}
	n, err := z.body.Read(p)
	if errors.Is(err, io.EOF) {
		if _, err := z.source.Discard(trailerSize); err != nil {
			return n, unexpected(err)
		}
	}
	return n, err
}

func (z *gzipReader) nextMember() error {
	head, err := z.source.Peek(len(formats[Gzip].magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if Sniff(head) != Gzip {
		return skipPadding(z.source)
	}
	if err := z.member.Reset(z.source); err != nil {
		return unexpected(err)
	}
	z.member.Multistream(false)
	if z.hasDigest {
		z.body = z.inflater.Open(z.source)
	}
	z.inside = true
	if h := &z.member.Header; len(h.Name)+len(h.Comment)+len(h.Extra) > 0 {
		_, err = fmt.Fprintf(z.aside, "%s\x00%s\x00%s\x00", h.Extra, h.Name, h.Comment)
		return err
	}
	return nil
}

// skipPadding returns io.EOF if only zeros are left.
func skipPadding(source *bufio.Reader) error {
	for {
		if _, err := source.Peek(1); err != nil {
			return err
		}
		buffered, _ := source.Peek(source.Buffered())
		if len(bytes.TrimLeft(buffered, "\x00")) > 0 {
			return ErrTrailing
		}
		_, _ = source.Discard(len(buffered))
	}
}

func (z *gzipReader) Close() error {
	z.source = nil
	z.aside = nil
	gzips.Put(z)
	return nil
}
