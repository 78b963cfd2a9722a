package layer

import (
	"encoding/json"
	"io"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/secret"
)

func documentKey(name string) key { return key{digest: v1.Hash{Algorithm: "document", Hex: name}} }

// Remember keeps a JSON document beside the layers on disk, unless any of it might be a secret.
func (s *Store) Remember(name string, document []byte) {
	var value any
	if s.disk != nil && json.Unmarshal(document, &value) == nil && len(secret.ScanJSON(document)) == 0 && isPrintable(value) {
		s.disk.put(documentKey(name), func(w io.Writer) error {
			_, err := w.Write(document)
			return err
		})
	}
}

// Recall returns what [Store.Remember] kept, or nil.
func (s *Store) Recall(name string) []byte { return s.disk.get(documentKey(name)) }

// RememberPlain has the cache know a layer that was just indexed also without its compression, as an engine gives it back.
func (s *Store) RememberPlain(digest, diffID v1.Hash) {
	s.mu.Lock()
	r := s.records[Blob{Digest: digest, DiffID: diffID}.key()]
	s.mu.Unlock()
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	plain := &record{Index: r.Index, Sums: r.Sums, Heads: r.Heads, Derived: r.Derived, files: r.files}
	plain.Format = decompress.Plain
	s.disk.write(Blob{Digest: diffID, DiffID: diffID}.key(), plain)
}

// isPrintable reports whether a report could show every string in a JSON value as it is.
func isPrintable(value any) bool {
	switch value := value.(type) {
	case string:
		return secret.Mask(value) == value
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !isPrintable(item) })
	case map[string]any:
		return isPrintable(slices.Collect(maps.Values(value)))
	}
	return true
}
