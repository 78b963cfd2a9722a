package layer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/tarstream"
	"github.com/imgharden/imgharden/internal/secret"
)

// wholeFileSize is the size up to which a file is held whole while it is scanned, so that its
// checksums can be taken after a hit. Larger files with a hit need a second read.
const wholeFileSize = 4 << 20

// A budget is what the layers of one image have used of the limits.
type budget struct {
	limits               limit.Set
	entries, bytes, kept atomic.Int64
}

func (b *budget) spend(entries int, bytes int64) error {
	if err := b.limits.Check(limit.Entries, b.entries.Add(int64(entries))); err != nil {
		return err
	}
	return b.limits.Check(limit.IndexSize, b.bytes.Add(bytes))
}

// mayKeep bounds the files that are kept on a guess. One that is refused is read later if needed.
func (b *budget) mayKeep(size int) bool {
	return b.kept.Add(int64(size)) <= b.limits.Of(limit.IndexSize)/3
}

// A pass is the one read of a layer.
type pass struct {
	*record
	budget  *budget
	scanner *secret.Scanner
	buffer  []byte
}

func newPass(b *budget) *pass {
	return &pass{record: newRecord(), budget: b, scanner: secret.NewScanner(b.limits)}
}

func readLayer(ctx context.Context, blob Blob, b *budget, o streamOptions) (*record, error) {
	p := newPass(b)
	aside := &asideScanner{limits: b.limits}
	o.aside = aside
	s, err := openStream(ctx, blob, o)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := s.finish(p.walk(s)); err != nil {
		return nil, err
	}
	if err := aside.flush(); err != nil {
		return nil, err
	}
	p.Format = s.format
	p.Entries = slices.Clip(p.Entries)
	p.addHeaderHits(-1, aside.hits)
	return p.record, nil
}

func (p *pass) walk(plain io.Reader) error {
	archive := tarstream.NewReader(plain)
	headers := headerBatch{pass: p}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return headers.finish(io.MultiReader(bytes.NewReader(archive.Framing()), plain))
		}
		if err != nil {
			return fmt.Errorf("it is no valid tar: %w", err)
		}
		if err := p.budget.limits.Check(limit.PathLength, int64(max(len(header.Name), len(header.Linkname)))); err != nil {
			return err
		}
		entry := newEntry(header)
		if err := p.budget.spend(1, entry.memorySize()); err != nil {
			return err
		}
		p.Entries = append(p.Entries, entry)
		if err := headers.add(archive.Framing()); err != nil {
			return err
		}
		if header.Stored == 0 {
			continue
		}
		if err := p.readFile(len(p.Entries)-1, header, archive); err != nil {
			return fmt.Errorf("%s: %w", secret.Mask(entry.Path), err)
		}
	}
}

func (p *pass) readFile(i int, header tarstream.Entry, content io.Reader) error {
	entry := &p.Entries[i]
	size := int(min(header.Stored, wholeFileSize))
	p.buffer = slices.Grow(p.buffer[:0], size)
	start := p.buffer[:size]
	if _, err := io.ReadFull(content, start); err != nil {
		return err
	}

	var (
		result     secret.Result
		err        error
		sums       *summer
		whole      = header.Stored <= wholeFileSize
		privileged = entry.Mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 || entry.Xattrs["security.capability"] != ""
	)
	switch {
	case whole:
		result, err = p.scanner.ScanBytes(entry.Path, start)
	case privileged:
		sums = newSummer()
		result, err = p.scanner.Scan(entry.Path, io.TeeReader(io.MultiReader(bytes.NewReader(start), content), sums))
	default:
		result, err = p.scanner.Scan(entry.Path, io.MultiReader(bytes.NewReader(start), content))
	}
	if err != nil {
		return err
	}
	if len(result.Hits)+len(result.Gaps) > 0 {
		p.Scans[i] = result
	}

	// The stored bytes of a sparse file are not its content.
	if !header.Sparse {
		if sums != nil {
			p.Sums[i] = sums.Sums()
		} else if whole && (privileged || len(result.Hits) > 0) {
			p.Sums[i] = SumsOf(start)
		}
		if entry.Mode&0o111 != 0 && len(result.Hits) == 0 {
			p.Heads[i] = HeadOf(start)
		}
		if reason := reasonToKeep(entry.Path, start); whole && reason != unwanted && p.budget.mayKeep(size) {
			p.files[i] = &keptFile{content: bytes.Clone(start), worthCaching: reason == usuallyRead}
		}
	}
	return p.budget.spend(0, scanMemorySize(result))
}

func scanMemorySize(r secret.Result) int64 {
	const overhead = 160
	var n int
	for _, hit := range r.Hits {
		n += overhead + len(hit.Member)
		for _, patch := range hit.Patches {
			n += overhead/4 + len(patch.Text)
		}
	}
	for _, gap := range r.Gaps {
		n += overhead + len(gap.At.Path)
	}
	return int64(n)
}
