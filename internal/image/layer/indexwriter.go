package layer

import (
	"bufio"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/limit"
)

// IndexWhileWriting indexes a new layer while it is made, which spares inflating it again. The function pack must
// copy the whole of its plain tar to tee, and return the blob that it compressed the same bytes into.
func (s *Store) IndexWhileWriting(format decompress.Format, limits limit.Set, pack func(tee io.Writer) (Blob, error)) error {
	p := newPass(&budget{limits: limits})
	reader, writer := io.Pipe()
	var indexing errgroup.Group
	indexing.Go(func() error {
		err := p.walk(bufio.NewReaderSize(reader, chunkSize))
		reader.CloseWithError(err)
		return err
	})
	tee := bufio.NewWriterSize(writer, chunkSize)
	blob, err := pack(tee)
	if err == nil {
		err = tee.Flush()
	}
	writer.CloseWithError(err)
	indexErr := indexing.Wait()
	if err != nil {
		return err
	}
	if indexErr != nil {
		return indexErr
	}
	p.Format = format
	p.Entries = slices.Clip(p.Entries)
	s.keep(blob, p.record)
	return nil
}
