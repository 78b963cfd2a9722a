package layer

import (
	"io"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/secret"
)

// maxHeaderHits bounds a layer's list of header hits. One repair removes them all, listed or not.
const maxHeaderHits = 100

// A headerBatch scans the tar headers of many entries at once, and looks closer only after a hit.
type headerBatch struct {
	*pass
	// pending holds the framing of the last len(starts) entries, each behind a newline, which
	// keeps the scanner from taking it for a nested tar.
	pending []byte
	starts  []int
}

func (b *headerBatch) add(framing []byte) error {
	b.starts = append(b.starts, len(b.pending))
	b.pending = append(append(b.pending, '\n'), framing...)
	if len(b.pending) < chunkSize {
		return nil
	}
	return b.flush()
}

func (b *headerBatch) flush() error {
	pending := b.pending
	starts := b.starts
	b.pending = pending[:0]
	b.starts = starts[:0]
	if result, err := b.scanner.ScanBytes("", pending); err != nil || len(result.Hits) == 0 {
		return err
	}
	for i, end := len(starts)-1, len(pending); i >= 0; i, end = i-1, starts[i] {
		result, err := b.scanner.ScanBytes("", pending[starts[i]:end])
		if err != nil {
			return err
		}
		b.addHeaderHits(len(b.Entries)-len(starts)+i, result.Hits)
	}
	return nil
}

// finish scans what is pending, and then all that follows the last entry.
func (b *headerBatch) finish(trailer io.Reader) error {
	if err := b.flush(); err != nil {
		return err
	}
	result, err := b.scanner.Scan("", io.MultiReader(strings.NewReader("\n"), trailer))
	b.addHeaderHits(-1, result.Hits)
	return err
}

func (p *pass) addHeaderHits(entry int, hits []secret.Hit) {
	for _, hit := range hits {
		hit.Patches = nil
		hit.Line = 0
		listed := slices.ContainsFunc(p.HeaderHits, func(h HeaderHit) bool {
			return h.Kind == hit.Kind && h.Tag == hit.Tag && h.Low == hit.Low
		})
		if !listed && (len(p.HeaderHits) < maxHeaderHits/2 || hit.Low == "" && len(p.HeaderHits) < maxHeaderHits) {
			p.HeaderHits = append(p.HeaderHits, HeaderHit{entry, hit})
		}
	}
}

// An asideScanner scans what a compressed stream carries beside its content, which is usually nothing.
type asideScanner struct {
	limits  limit.Set
	pending []byte
	hits    []secret.Hit
}

func (a *asideScanner) Write(p []byte) (int, error) {
	a.pending = append(a.pending, p...)
	if len(a.pending) < wholeFileSize {
		return len(p), nil
	}
	return len(p), a.flush()
}

func (a *asideScanner) flush() error {
	const overlap = 64 << 10 // longer than any secret
	if len(a.pending) == 0 {
		return nil
	}
	result, err := secret.NewScanner(a.limits).ScanBytes("", a.pending)
	a.hits = append(a.hits, result.Hits...)
	slices.SortStableFunc(a.hits, func(x, y secret.Hit) int { return strings.Compare(x.Low, y.Low) })
	a.hits = a.hits[:min(len(a.hits), maxHeaderHits)]
	a.pending = append(a.pending[:0], a.pending[max(0, len(a.pending)-overlap):]...)
	return err
}
