package layer

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/secret"
)

// ErrPending says that a file is not in memory yet. Asking for it has put it in the next batch.
var ErrPending = errors.New("not read yet")

// A record is an index with the content that was read along with it, or since. All images that
// hold the layer share it.
type record struct {
	Index
	mu      sync.Mutex
	Sums    map[int]Sums
	Heads   map[int]string
	Derived map[derivation][]byte
	files   map[int]*keptFile
	// Stamps names the local copies of the blob that were last verified. lastCopy is the very last,
	// which may have no stamp.
	Stamps   []string
	lastCopy oci.LocalLayer
	// saved says that the cache on disk has all that it may hold.
	saved bool
}

type derivation struct {
	Entry int
	Key   string
}

type keptFile struct {
	content      []byte
	worthCaching bool
	// private marks a file that may hold passwords, for which its derivation stands in the cache.
	private bool
}

func newRecord() *record {
	return &record{
		Index: Index{Scans: map[int]secret.Result{}},
		Sums:  map[int]Sums{}, Heads: map[int]string{}, Derived: map[derivation][]byte{}, files: map[int]*keptFile{},
	}
}

// A Layer is one layer of one image, indexed.
type Layer struct {
	*Index
	Blob Blob
	// VisibleAt, if set, returns the path at which the image shows the content of an entry, or "".
	VisibleAt func(entry int) string

	record *record
	budget *budget
	// wanted holds the entries of the next batch: true for the content, false for checksums only.
	wanted map[int]bool
	// condensers holds what the next batch is to make of files that are too large to keep.
	condensers map[int]map[string]func([]byte) []byte
}

// Content returns the content of a regular file, or [ErrPending].
func (l *Layer) Content(entry int) ([]byte, error) {
	l.record.mu.Lock()
	defer l.record.mu.Unlock()
	f, err := l.file(entry)
	if err != nil {
		return nil, err
	}
	if !f.worthCaching {
		f.worthCaching = true
		l.record.saved = false
	}
	return f.content, nil
}

// Derive returns what derive makes of a file's content, or [ErrPending]. The result is cached
// under key, and the content only if it is an account file without a password.
func (l *Layer) Derive(entry int, key string, derive func([]byte) []byte) ([]byte, error) {
	l.record.mu.Lock()
	defer l.record.mu.Unlock()
	if result, ok := l.record.Derived[derivation{entry, key}]; ok {
		return result, nil
	}
	f, err := l.file(entry)
	if err != nil {
		return nil, err
	}
	result := derive(f.content)
	l.record.Derived[derivation{entry, key}] = result
	f.private = true
	l.record.saved = false
	return result, nil
}

// Condense is like [Layer.Derive] for a package database, which may be far larger than other files.
// Only the result stays in memory. The function may run later, when the batch is read.
func (l *Layer) Condense(entry int, key string, condense func([]byte) []byte) ([]byte, error) {
	l.record.mu.Lock()
	defer l.record.mu.Unlock()
	if result, ok := l.record.Derived[derivation{entry, key}]; ok {
		return result, nil
	}
	if err := l.budget.limits.Check(limit.DatabaseSize, l.Entries[entry].Size); err != nil {
		return nil, err
	}
	if l.Entries[entry].Size == 0 {
		return condense(nil), nil
	}
	if f, ok := l.record.files[entry]; ok {
		l.record.Derived[derivation{entry, key}] = condense(f.content)
		l.record.saved = false
		return l.record.Derived[derivation{entry, key}], nil
	}
	if l.condensers == nil {
		l.condensers = map[int]map[string]func([]byte) []byte{}
	}
	if l.condensers[entry] == nil {
		l.condensers[entry] = map[string]func([]byte) []byte{}
	}
	l.condensers[entry][key] = condense
	l.wantSums(entry)
	return nil, ErrPending
}

// wantSums puts an entry in the next batch, without taking back a request for its content.
func (l *Layer) wantSums(entry int) {
	if _, asked := l.wanted[entry]; !asked {
		l.wanted[entry] = false
	}
}

func (l *Layer) file(entry int) (*keptFile, error) {
	size := l.Entries[entry].Size
	if err := l.budget.limits.Check(limit.FileSize, size); err != nil {
		return nil, err
	}
	if size == 0 {
		return &keptFile{worthCaching: true}, nil
	}
	if f, ok := l.record.files[entry]; ok {
		return f, nil
	}
	l.wanted[entry] = true
	return nil, ErrPending
}

// Sums returns the checksums of a regular file, or [ErrPending].
func (l *Layer) Sums(entry int) (Sums, error) {
	return digestOf(l, l.record.Sums, entry, SumsOf)
}

// Head returns a script's interpreter line or another file's magic number, or [ErrPending].
func (l *Layer) Head(entry int) ([]byte, error) {
	head, err := digestOf(l, l.record.Heads, entry, HeadOf)
	return []byte(head), err
}

// digestOf returns something short that stands for a file's content.
func digestOf[T any](l *Layer, known map[int]T, entry int, compute func([]byte) T) (digest T, err error) {
	l.record.mu.Lock()
	defer l.record.mu.Unlock()
	if digest, ok := known[entry]; ok {
		return digest, nil
	}
	if f, ok := l.record.files[entry]; ok {
		known[entry] = compute(f.content)
		l.record.saved = false
		return known[entry], nil
	}
	if l.Entries[entry].Size == 0 {
		return compute(nil), nil
	}
	// Hashing the holes of a sparse file takes as long as hashing real content.
	if err := l.budget.limits.Check(limit.ArchiveExpansion, l.Entries[entry].Size); err != nil {
		return digest, err
	}
	l.wantSums(entry)
	return digest, ErrPending
}

// readWanted reads the files that were asked for, in one pass.
func (l *Layer) readWanted(ctx context.Context) error {
	const headSize = 256
	wanted := l.wanted
	condensers := l.condensers
	batch := newRecord()
	l.wanted = map[int]bool{}
	l.condensers = nil
	err := l.extract(ctx, slices.Collect(maps.Keys(wanted)), func(entry int, content io.Reader) error {
		size := l.Entries[entry].Size
		kept := size
		if !wanted[entry] {
			kept = min(size, headSize)
		}
		if err := l.budget.spend(0, kept); err != nil {
			return err
		}
		if condensers[entry] == nil {
			size = kept
		}
		start := make([]byte, size)
		sums := newSummer()
		if _, err := io.ReadFull(io.TeeReader(content, sums), start); err != nil {
			return err
		}
		for key, condense := range condensers[entry] {
			result := condense(start)
			if err := l.budget.spend(0, int64(len(result))); err != nil {
				return err
			}
			batch.Derived[derivation{entry, key}] = result
		}
		_, err := io.Copy(sums, content)
		batch.Sums[entry] = sums.Sums()
		batch.Heads[entry] = HeadOf(start)
		if wanted[entry] {
			batch.files[entry] = &keptFile{content: start}
		}
		return err
	})
	if err != nil {
		return err // nothing from a blob that failed verification may reach the shared record
	}
	l.record.mu.Lock()
	defer l.record.mu.Unlock()
	maps.Copy(l.record.Sums, batch.Sums)
	maps.Copy(l.record.Heads, batch.Heads)
	maps.Copy(l.record.Derived, batch.Derived)
	maps.Copy(l.record.files, batch.files)
	l.record.saved = false
	return nil
}
