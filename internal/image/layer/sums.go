package layer

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"hash"
)

// Sums are the checksums that package databases keep: MD5 in dpkg's, SHA-1 or SHA-256 in apk's.
type Sums struct {
	MD5    [md5.Size]byte
	SHA1   [sha1.Size]byte
	SHA256 [sha256.Size]byte
}

// SumsOf returns the checksums of content.
func SumsOf(content []byte) Sums {
	return Sums{md5.Sum(content), sha1.Sum(content), sha256.Sum256(content)}
}

type summer struct{ md5, sha1, sha256 hash.Hash }

func newSummer() *summer { return &summer{md5.New(), sha1.New(), sha256.New()} }

func (s *summer) Write(p []byte) (int, error) {
	s.md5.Write(p)
	s.sha1.Write(p)
	return s.sha256.Write(p)
}

func (s *summer) Sums() (sums Sums) {
	s.md5.Sum(sums.MD5[:0])
	s.sha1.Sum(sums.SHA1[:0])
	s.sha256.Sum(sums.SHA256[:0])
	return sums
}
