package decompress

import (
	"bufio"
	"io"

	"github.com/klauspost/compress/flate"
)

// An Inflater reads one raw deflate stream after another, with the same tables. The zero value is ready to use.
type Inflater struct{ reader io.Reader }

// Open returns the content of the stream that source is at, and ends the use of the last one.
func (f *Inflater) Open(source *bufio.Reader) io.Reader {
	if f.reader == nil {
		f.reader = flate.NewReader(source)
	} else {
		_ = f.reader.(flate.Resetter).Reset(source, nil) // only a dictionary can be refused
	}
	return f.reader
}
