package layer

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/tarstream"
	"github.com/imgharden/imgharden/internal/secret"
)

// A Change says what becomes of one entry when its layer is rewritten.
type Change interface {
	write(w *tarWriter, header tarstream.Entry, archive *tarstream.Reader) error
}

// Drop leaves an entry out.
type Drop struct {
	// Hide leaves a whiteout in its place, so that a lower file does not show.
	Hide bool
}

// Patch replaces byte ranges of a file.
type Patch []secret.Patch

// Relink points a hard link at another path.
type Relink string

// Promote turns a hard link into the file itself.
type Promote struct {
	Meta    Meta
	Content io.Reader
}

// Rewrite writes the layer's tar with some entries changed. All others are copied byte for byte.
// Padding is zeroed and whatever follows the end marker is dropped. With maskHeaders, names,
// link targets and PAX records lose their secrets.
func (l *Layer) Rewrite(ctx context.Context, out io.Writer, changes map[int]Change, maskHeaders bool) error {
	w := &tarWriter{out: out, buffer: make([]byte, chunkSize)}
	if maskHeaders {
		w.scanner = secret.NewScanner(l.budget.limits)
	}
	return l.reread(ctx, func(archive *tarstream.Reader) error {
		for i := 0; ; i++ {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				_, err = out.Write(make([]byte, 2*tarstream.BlockSize))
				return err
			}
			if err != nil {
				return err
			}
			if err := cmp.Or(changes[i], Change(keep{})).write(w, header, archive); err != nil {
				return err
			}
		}
	})
}

type keep struct{}

func (keep) write(w *tarWriter, header tarstream.Entry, archive *tarstream.Reader) error {
	if !w.holdsSecret(archive.Headers()) {
		return w.raw(archive.Headers(), archive)
	}
	content, err := withHoles(header, archive)
	if err != nil {
		return err
	}
	return w.encode(*header.Header, content)
}

func (d Drop) write(w *tarWriter, header tarstream.Entry, _ *tarstream.Reader) error {
	if !d.Hide {
		return nil
	}
	dir, name := path.Split(path.Clean(header.Name))
	return w.encode(tar.Header{Typeflag: tar.TypeReg, Name: dir + WhiteoutPrefix + name, ModTime: header.ModTime}, nil)
}

func (r Relink) write(w *tarWriter, header tarstream.Entry, _ *tarstream.Reader) error {
	header.Linkname = strings.TrimPrefix(string(r), "/")
	return w.encode(*header.Header, nil)
}

func (p Promote) write(w *tarWriter, header tarstream.Entry, _ *tarstream.Reader) error {
	return w.encode(p.Meta.Header(header.Name), p.Content)
}

func (p Patch) write(w *tarWriter, header tarstream.Entry, archive *tarstream.Reader) error {
	var (
		pieces       []io.Reader
		done, growth int64
	)
	for _, patch := range slices.SortedFunc(slices.Values(p), func(a, b secret.Patch) int { return cmp.Compare(a.Start, b.Start) }) {
		if patch.Start < done || patch.End < patch.Start || patch.End > header.Stored {
			continue // a repeat; the next check shows if anything is left
		}
		length := patch.End - patch.Start
		if header.Sparse && int64(len(patch.Text)) != length {
			patch.Text = strings.Repeat(" ", int(length)) // the map of holes must stay true
		}
		pieces = append(pieces, io.LimitReader(archive, patch.Start-done), skipper{archive, length}, strings.NewReader(patch.Text))
		done = patch.End
		growth = growth + int64(len(patch.Text)) - length
	}
	content := io.MultiReader(append(pieces, archive)...)
	if header.Sparse || growth == 0 && !w.holdsSecret(archive.Headers()) {
		return w.raw(archive.Headers(), content)
	}
	header.Size += growth
	return w.encode(*header.Header, content)
}

// A skipper reads as empty, and discards bytes of another reader when its turn comes.
type skipper struct {
	from io.Reader
	n    int64
}

func (s skipper) Read([]byte) (int, error) {
	if _, err := io.CopyN(io.Discard, s.from, s.n); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

// A tarWriter writes entries whose headers are either copied or encoded afresh.
type tarWriter struct {
	out    io.Writer
	buffer []byte
	// scanner is set if headers are to be masked.
	scanner *secret.Scanner
}

func (w *tarWriter) holdsSecret(headers []byte) bool {
	if w.scanner == nil {
		return false
	}
	result, err := w.scanner.ScanBytes("", slices.Concat([]byte("\n"), headers))
	return err != nil || len(result.Hits) > 0
}

func (w *tarWriter) raw(headers []byte, content io.Reader) error {
	if _, err := w.out.Write(headers); err != nil {
		return err
	}
	size := int64(len(headers))
	if content != nil {
		n, err := io.CopyBuffer(struct{ io.Writer }{w.out}, struct{ io.Reader }{content}, w.buffer)
		if err != nil {
			return err
		}
		size += n
	}
	var zeros [tarstream.BlockSize]byte
	_, err := w.out.Write(zeros[:-size&(tarstream.BlockSize-1)])
	return err
}

func (w *tarWriter) encode(h tar.Header, content io.Reader) error {
	if w.scanner != nil {
		for _, field := range []*string{&h.Name, &h.Linkname, &h.Uname, &h.Gname} {
			*field = secret.Mask(*field)
		}
		maps.DeleteFunc(h.PAXRecords, func(key, value string) bool { return w.holdsSecret([]byte(key + "=" + value)) })
	}
	h.Xattrs = nil //nolint:staticcheck // the deprecated copy would bring dropped records back
	h.Format = tar.FormatPAX
	if h.Typeflag == tar.TypeGNUSparse {
		h.Typeflag = tar.TypeReg
	}
	var encoded bytes.Buffer
	if err := tar.NewWriter(&encoded).WriteHeader(&h); err != nil {
		// Only the GNU format holds some values, such as large device numbers.
		encoded.Reset()
		h.Format = tar.FormatUnknown
		if err := tar.NewWriter(&encoded).WriteHeader(&h); err != nil {
			return err
		}
	}
	return w.raw(encoded.Bytes(), content)
}
