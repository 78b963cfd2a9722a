package layer

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/secret"
)

const (
	cacheSize     = 512 << 20
	cacheSuffix   = ".layer"
	shortFileSize = 256
	batchSize     = 4096
)

// A diskCache keeps one file per layer. A file is replaced by renaming, so parallel runs need no
// lock, and it ends with a checksum, so a damaged one is a miss. The nil cache holds nothing.
type diskCache struct {
	dir     string
	build   []byte
	maxSize int64
}

// cached is the part of a record that may be written to disk.
type cached struct {
	// Index comes without its entries. They follow in batches, as gob holds a whole value in memory twice.
	Index   Index
	Entries int
	Sums    map[int]Sums
	Heads   map[int]string
	Derived map[derivation][]byte
	Files   map[int][]byte
	Stamps  []string
}

func openDiskCache(dir string) *diskCache {
	if dir == "" || os.MkdirAll(dir, 0o700) != nil {
		return nil
	}
	// Whoever can write the cache can make any image read as clean.
	info, err := os.Stat(dir)
	if err != nil {
		return nil
	}
	owner, _ := userfile.Owner(info) // On Windows, the access list of the user's profile is trusted.
	if runtime.GOOS != "windows" && (info.Mode()&0o022 != 0 || owner != os.Geteuid() || os.Chmod(dir, 0o700) != nil) {
		return nil
	}
	build, err := buildIdentity()
	if err != nil {
		return nil
	}
	return &diskCache{dir, build, cacheSize}
}

// buildIdentity changes with every change to the program, since another detector makes another
// index. The Go linker puts the build ID in the first 32 KiB of every executable format.
func buildIdentity() ([]byte, error) {
	name, err := os.Executable()
	if err != nil {
		return nil, err
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.CopyN(sum, f, 32<<10)
	return sum.Sum(nil), err
}

func (c *diskCache) file(k key) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %x %s", k.digest, k.diffID, c.build, k.shapes))
	return filepath.Join(c.dir, hex.EncodeToString(sum[:])+cacheSuffix)
}

// newChecksum covers the name too, so that an entry is a miss under any other.
func newChecksum(file string) hash.Hash {
	sum := sha256.New()
	sum.Write([]byte(filepath.Base(file)))
	return sum
}

// get returns nil for a miss.
func (c *diskCache) get(k key) []byte {
	if c == nil {
		return nil
	}
	file := c.file(k)
	data, err := os.ReadFile(file)
	if err != nil || len(data) < sha256.Size {
		return nil
	}
	body := data[:len(data)-sha256.Size]
	sum := newChecksum(file)
	sum.Write(body)
	if !bytes.HasSuffix(data, sum.Sum(nil)) {
		return nil
	}
	_ = os.Chtimes(file, time.Time{}, time.Now()) // pruning goes by last use
	return body
}

// put stores what write writes, and reports whether it succeeded.
func (c *diskCache) put(k key, write func(io.Writer) error) bool {
	temporary, err := os.CreateTemp(c.dir, "partial-*"+cacheSuffix)
	if err != nil {
		return false
	}
	defer os.Remove(temporary.Name())
	file := c.file(k)
	sum := newChecksum(file)
	err = write(io.MultiWriter(temporary, sum))
	if err == nil {
		_, err = temporary.Write(sum.Sum(nil))
	}
	return temporary.Close() == nil && err == nil && os.Rename(temporary.Name(), file) == nil
}

func (c *diskCache) read(k key) *record {
	r := newRecord()
	stored := cached{Index: r.Index, Sums: r.Sums, Heads: r.Heads, Derived: r.Derived}
	decoder := gob.NewDecoder(bytes.NewReader(c.get(k)))
	if decoder.Decode(&stored) != nil {
		return nil
	}
	stored.Index.Entries = make([]Entry, stored.Entries)
	for batch := range slices.Chunk(stored.Index.Entries, batchSize) {
		if decoder.Decode(&batch) != nil { // gob fills a slice that has the capacity
			return nil
		}
	}
	r.Index = stored.Index
	r.Stamps = stored.Stamps
	r.saved = true
	for entry, content := range stored.Files {
		r.files[entry] = &keptFile{content: content, worthCaching: true}
	}
	return r
}

// write reports whether it added to the cache.
func (c *diskCache) write(k key, r *record) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A secret in a header would be in the index itself.
	if c == nil || r.saved || slices.ContainsFunc(r.HeaderHits, func(h HeaderHit) bool { return h.Low == "" }) {
		return false
	}
	r.saved = true
	return c.put(k, r.encode)
}

func (r *record) encode(w io.Writer) error {
	encoder := gob.NewEncoder(w)
	if err := encoder.Encode(r.cacheable()); err != nil {
		return err
	}
	for batch := range slices.Chunk(r.Entries, batchSize) {
		if err := encoder.Encode(batch); err != nil {
			return err
		}
	}
	return nil
}

func (r *record) cacheable() cached {
	c := cached{Index: r.Index, Sums: maps.Clone(r.Sums), Heads: maps.Clone(r.Heads), Derived: r.Derived, Files: map[int][]byte{}, Stamps: r.Stamps}
	c.Entries = len(r.Entries)
	c.Index.Entries = nil
	for entry, f := range r.files {
		name := r.Entries[entry].Path
		// A repair edits the account files that were derived from, and would else read their layer for it.
		wanted := f.worthCaching && !f.private || f.private && IsAccountFile(name)
		if wanted && len(r.Scans[entry].Hits) == 0 && !confidential(name, f.content) {
			c.Files[entry] = f.content
		}
		if f.private {
			delete(c.Sums, entry)
		}
	}
	for entry, scan := range r.Scans {
		if len(scan.Hits) == 0 {
			continue
		}
		delete(c.Heads, entry)
		// The checksum of a short file would let a password in it be guessed.
		if slices.ContainsFunc(scan.Hits, func(h secret.Hit) bool { return h.Tag == "" }) && r.Entries[entry].Size < shortFileSize {
			delete(c.Sums, entry)
		}
	}
	return c
}

// prune removes the entries that were used longest ago, until the rest fit.
func (c *diskCache) prune() {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), cacheSuffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, info := range files {
		total += info.Size()
		if total > c.maxSize {
			os.Remove(filepath.Join(c.dir, info.Name()))
		}
	}
}
