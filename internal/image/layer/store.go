package layer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/secret"
)

// retainedEntries bounds the indexes that stay in memory for images yet to come.
const retainedEntries = 400_000

// A Store indexes each layer once. It is safe for concurrent use.
type Store struct {
	disk *diskCache // nil if there is none

	mu      sync.Mutex
	records map[key]*record
	copier  Copier
}

// A key names a layer by both digests, since the index vouches that one unpacks to the other.
// Its scan holds only for the shapes of secret that were known.
type key struct {
	digest, diffID v1.Hash
	shapes         string
}

func (b Blob) key() key { return key{b.Digest, b.DiffID, secret.AddedShapes()} }

// NewStore returns a Store that also keeps its indexes in dir, unless dir is empty.
func NewStore(dir string) *Store {
	return &Store{disk: openDiskCache(dir), records: map[key]*record{}}
}

// Progress is told of each blob that has to be read. It returns the function that is told of the
// bytes as they come, from another goroutine.
type Progress func(digest v1.Hash, size int64) func(bytes int)

// A Copier gets each blob that has to be scanned. It calls read once, which writes the blob's bytes and fails
// unless they have the digest.
type Copier func(digest v1.Hash, read func(io.Writer) error) error

// SetCopier makes c the store's copier. Nil is none.
func (s *Store) SetCopier(c Copier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copier = c
}

// A Stack is the layers of one image, lowest first.
type Stack []*Layer

// Load indexes the layers of one image, in parallel. Progress may be nil.
func (s *Store) Load(ctx context.Context, blobs []Blob, limits limit.Set, progress Progress) (Stack, error) {
	distinct := map[key]Blob{}
	keys := make([]key, len(blobs))
	for i, blob := range blobs {
		keys[i] = blob.key()
		distinct[keys[i]] = blob
	}
	s.forgetAllBut(distinct)

	var (
		spent      = &budget{limits: limits}
		loaded     sync.Map
		group, gtx = workers(ctx)
	)
	// The largest go first, so that no core waits for one late layer.
	largestFirst := func(a, b key) int { return cmp.Compare(distinct[b].Size, distinct[a].Size) }
	for _, k := range slices.SortedFunc(maps.Keys(distinct), largestFirst) {
		group.Go(func() error {
			blob := distinct[k]
			r, err := s.load(gtx, blob, spent, progress)
			loaded.Store(k, r)
			return describe(blob, err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	stack := make(Stack, len(blobs))
	entries := 0
	for i, blob := range blobs {
		value, _ := loaded.Load(keys[i])
		r := value.(*record)
		stack[i] = &Layer{Index: &r.Index, Blob: blob, record: r, budget: spent, wanted: map[int]bool{}}
		entries += len(r.Entries)
	}
	return stack, limits.Check(limit.Entries, int64(entries))
}

// workers runs a few layers at a time. Each uses up to two cores and some 15 MB.
func workers(ctx context.Context) (*errgroup.Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(max(runtime.GOMAXPROCS(0), 2), 4))
	return group, ctx
}

func (s *Store) load(ctx context.Context, blob Blob, spent *budget, progress Progress) (r *record, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	r = s.records[blob.key()]
	s.mu.Unlock()
	if r == nil {
		r = s.disk.read(blob.key())
	}
	if r != nil {
		if err := spent.spend(len(r.Entries), r.memorySize()); err != nil {
			return nil, err
		}
		err = r.verifyCopy(ctx, blob)
	} else {
		r, err = s.scan(ctx, blob, spent, progress)
	}
	if err == nil {
		r.noteCopy(blob)
		s.keep(blob, r)
	}
	return r, err
}

func (s *Store) scan(ctx context.Context, blob Blob, spent *budget, progress Progress) (r *record, err error) {
	if d := blob.Directory(); d != nil {
		return readDirectory(ctx, d, spent)
	}
	o := streamOptions{limits: spent.limits}
	if progress != nil {
		o.progress = progress(blob.Digest, blob.Size)
	}
	s.mu.Lock()
	copier := s.copier
	s.mu.Unlock()
	if copier == nil {
		return readLayer(ctx, blob, spent, o)
	}
	err = copier(blob.Digest, func(to io.Writer) (err error) {
		o.copyTo = to
		r, err = readLayer(ctx, blob, spent, o)
		return err
	})
	return r, err
}

func (s *Store) keep(blob Blob, r *record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[blob.key()] = r
}

func (r *record) memorySize() (n int64) {
	for i := range r.Entries {
		n += r.Entries[i].memorySize()
	}
	for _, scan := range r.Scans {
		n += scanMemorySize(scan)
	}
	return n
}

func (s *Store) forgetAllBut(needed map[key]Blob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	retained := 0
	maps.DeleteFunc(s.records, func(k key, r *record) bool {
		if _, ok := needed[k]; ok {
			return false
		}
		retained += len(r.Entries)
		return retained > retainedEntries
	})
}

// Save brings the cache on disk up to date with what was learnt about the layers. The cache is
// only a convenience, so a failure is no error.
func (s *Store) Save(stack Stack) {
	if len(stack) > 0 && stack[0].Blob.Directory() != nil {
		return
	}
	var changed bool
	for _, l := range stack {
		changed = s.disk.write(l.Blob.key(), l.record) || changed
	}
	if changed {
		s.disk.prune()
	}
}

// ReadPending reads every file that gave [ErrPending], and reports whether there were any.
func (s Stack) ReadPending(ctx context.Context) (read bool, err error) {
	group, ctx := workers(ctx)
	for _, l := range s {
		if len(l.wanted) > 0 {
			read = true
			group.Go(func() error { return l.readWanted(ctx) })
		}
	}
	return read, group.Wait()
}

func describe(blob Blob, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || blob.Directory() != nil {
		return err
	}
	return fault.WithHint(fmt.Errorf("layer %.19s: %w", blob.Digest, err),
		"the image is damaged or incomplete: pull, save or build it again")
}

// A Handle lets a public type carry a Store without showing it: embed it under an unexported alias.
type Handle struct{ held *Store }

// NewHandle returns a handle to s.
func NewHandle(s *Store) Handle { return Handle{s} }

func (h Handle) store() *Store { return h.held }

// StoreOf returns the store of a value that embeds a [Handle].
func StoreOf(holder interface{ store() *Store }) *Store { return holder.store() }
