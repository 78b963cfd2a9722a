package layer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/base/tarstream"
	"github.com/imgharden/imgharden/internal/secret"
)

// A Directory is a layer that lies unpacked. Its digest names only this reading of it, so nothing
// of it is cached on disk.
type Directory interface {
	v1.Layer
	// Entries lists parents first.
	Entries() []Entry
	// Open returns the content of an entry.
	Open(entry int) (io.ReadCloser, error)
	// Skips says why an entry is not scanned for secrets, if it is not. The reason may be empty.
	Skips(entry int) (reason string, skips bool)
	// IsLive reports whether it is the file system that this process runs in.
	IsLive() bool
	// Unread lists what could not be listed or opened.
	Unread() []string
}

// Directory returns nil for a layer that is a tar.
func (b Blob) Directory() Directory {
	d, _ := b.Source.(Directory)
	return d
}

// readDirectory is the pass over a [Directory]. Its files can be read in any order, and so on every core.
func readDirectory(ctx context.Context, d Directory, b *budget) (*record, error) {
	whole := newRecord()
	whole.Entries = d.Entries()
	if err := b.spend(len(whole.Entries), whole.memorySize()); err != nil {
		return nil, err
	}
	var (
		next  atomic.Int64
		merge sync.Mutex
	)
	group, ctx := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), 8) {
		group.Go(func() error {
			p := newPass(b)
			p.Entries = whole.Entries
			for i := int(next.Add(1)) - 1; i < len(p.Entries) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := p.readUnpacked(d, i); err != nil {
					return err
				}
			}
			merge.Lock()
			defer merge.Unlock()
			maps.Copy(whole.Scans, p.Scans)
			maps.Copy(whole.Sums, p.Sums)
			maps.Copy(whole.Heads, p.Heads)
			maps.Copy(whole.files, p.files)
			return ctx.Err()
		})
	}
	return whole, group.Wait()
}

func (p *pass) readUnpacked(d Directory, i int) error {
	entry := &p.Entries[i]
	if entry.Kind != Node || !entry.Mode.IsRegular() || entry.Size == 0 {
		return nil
	}
	gap := func(reason string) {
		p.Scans[i] = secret.Result{Gaps: doubt.List{{Reason: reason}}}
	}
	if reason, skips := d.Skips(i); skips {
		if reason != "" {
			gap(reason)
		}
		return nil
	}
	content, err := d.Open(i)
	if err != nil {
		return nil //nolint:nilerr // The directory lists it as unread, unless it is gone.
	}
	defer content.Close()
	err = p.readFile(i, tarstream.Entry{Stored: entry.Size}, io.LimitReader(content, entry.Size))
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		gap("it changed while it was read")
		return nil
	}
	return err
}

// extractFrom shows a file that is closed to us as blank lines. [Directory.Unread] keeps that from passing.
func (l *Layer) extractFrom(ctx context.Context, d Directory, entries []int, visit func(int, io.Reader) error) error {
	for _, entry := range slices.Compact(slices.Sorted(slices.Values(entries))) {
		content, err := d.Open(entry)
		if errors.Is(err, fs.ErrPermission) {
			content = io.NopCloser(bytes.NewReader(bytes.Repeat([]byte("\n"), int(min(l.Entries[entry].Size, wholeFileSize)))))
			err = nil
		}
		if err != nil {
			return err
		}
		err = visit(entry, io.LimitReader(content, l.Entries[entry].Size))
		content.Close()
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
