package secret

import (
	"bufio"
	"io"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/limit"
)

// A Scanner scans one file at a time, and reuses its buffers. They take under a megabyte, and a
// further half for each level of nested archives.
type Scanner struct {
	limits limit.Set
	finder finder
	levels []*level

	// The state of the current file:
	collector
	inflated int64
	failure  error
}

// A level holds the buffers for the streams at one depth of nesting.
type level struct {
	stream   stream
	buffer   []byte
	reader   *bufio.Reader
	inflater decompress.Inflater
}

// NewScanner returns a Scanner for one goroutine.
func NewScanner(limits limit.Set) *Scanner { return &Scanner{limits: limits} }

// Scan reads r to its end, and opens the archives in it. path is absolute in the image, or empty
// for bytes that are no file. The error is one of r, or a [*limit.Error]. An archive that is
// corrupt, or in a format that is not opened, is a [Gap].
func (s *Scanner) Scan(path string, r io.Reader) (Result, error) {
	return s.scan(stream{path: path, source: r})
}

// ScanBytes is [Scanner.Scan] for a file in memory, which it neither copies nor changes.
func (s *Scanner) ScanBytes(path string, data []byte) (Result, error) {
	return s.scan(stream{path: path, data: data})
}

func (s *Scanner) scan(file stream) (Result, error) {
	s.collector = collector{}
	s.inflated = 0
	s.finder.inflated = 0
	s.failure = nil
	if err := s.read(file); err != nil {
		return Result{}, err
	}
	if s.failure != nil {
		return Result{}, s.failure
	}
	return s.result(), nil
}

// read scans a stream to its end, and returns the error of its source.
func (s *Scanner) read(config stream) error {
	if config.nesting == len(s.levels) {
		s.levels = append(s.levels, new(level))
	}
	level := s.levels[config.nesting]
	st := &level.stream
	config.scanner = s
	config.level = level
	config.openings = st.openings[:0]
	*st = config
	st.advance()
	st.openArchives()
	st.data = nil
	st.source = nil
	return st.err
}

// fail ends the scan of the file.
func (s *Scanner) fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}
