package decompress

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/imgharden/imgharden/internal/base/limit"
)

// pooledWindow is the largest window that a decoder may keep once its stream is closed.
const pooledWindow = 8 << 20

var zstds sync.Pool

type zstdReader struct {
	decoder *zstd.Decoder
	frames  frames
}

func newZstd(source *bufio.Reader, limits limit.Set, aside io.Writer) (*zstdReader, error) {
	decoder, ok := zstds.Get().(*zstd.Decoder)
	if !ok {
		// With one goroutine a decoder starts none, so the pool may drop it. frames bounds the window.
		var err error
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(1<<40))
		if err != nil {
			return nil, err
		}
	}
	z := &zstdReader{decoder, frames{source: source, limits: limits, aside: aside}}
	return z, decoder.Reset(&z.frames)
}

func (z *zstdReader) Read(p []byte) (int, error) {
	n, err := z.decoder.Read(p)
	if err != nil && z.frames.err != nil {
		// The decoder takes some failures of its source for a clean end.
		if !errors.Is(z.frames.err, io.EOF) {
			err = z.frames.err
		}
	}
	return n, err
}

func (z *zstdReader) Close() error {
	err := z.decoder.Reset(nil)
	if err == nil && z.frames.window <= pooledWindow {
		zstds.Put(z.decoder)
	}
	return err
}

// frames passes on the data frames of a stream (RFC 8878), and nothing else. Following the block
// headers lets it check each window before it is allocated, divert skippable frames, and leave
// unread what follows the last frame.
type frames struct {
	source *bufio.Reader
	limits limit.Set
	aside  io.Writer

	left     int // bytes to pass on before the next header
	inFrame  bool
	checksum int
	window   uint64 // the largest so far
	err      error
}

func (f *frames) Read(p []byte) (n int, err error) {
	for f.left == 0 && f.err == nil {
		if f.inFrame {
			f.err = f.nextBlock()
		} else {
			f.err = f.nextFrame()
		}
	}
	if f.err != nil {
		return 0, f.err
	}
	n, err = f.source.Read(p[:min(len(p), f.left)])
	f.left -= n
	f.err = unexpected(err)
	return n, f.err
}

func (f *frames) nextFrame() error {
	head, err := f.source.Peek(zstd.HeaderMaxSize + 4)
	switch {
	case err != nil && (len(head) == 0 || !errors.Is(err, io.EOF)):
		return err
	case Sniff(head) != Zstd:
		return ErrTrailing
	}
	var header zstd.Header
	if err := header.Decode(head); err != nil {
		return err
	}
	if header.Skippable {
		_, _ = f.source.Discard(header.HeaderSize)
		_, err := io.CopyN(f.aside, f.source, int64(header.SkippableSize))
		return unexpected(err)
	}
	if header.SingleSegment {
		header.WindowSize = header.FrameContentSize
	}
	if header.WindowSize > uint64(f.limits.Of(limit.DecoderMemory)) {
		return f.limits.Exceeded(limit.DecoderMemory)
	}
	f.left = header.HeaderSize
	f.inFrame = true
	f.checksum = 0
	f.window = max(f.window, header.WindowSize)
	if header.HasCheckSum {
		f.checksum = 4
	}
	return nil
}

func (f *frames) nextBlock() error {
	const headerSize, runLengthBlock = 3, 1
	head, err := f.source.Peek(headerSize)
	if err != nil {
		return unexpected(err)
	}
	header := int(binary.LittleEndian.Uint16(head)) | int(head[2])<<16
	last := header&1 == 1
	kind := header >> 1 & 3
	size := header >> 3
	if kind == runLengthBlock {
		size = 1
	}
	f.left = headerSize + size
	if last {
		f.left += f.checksum
		f.inFrame = false
	}
	return nil
}
