package secret

import (
	"bufio"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/tarstream"
)

// openArchives reads the stream to its end, and scans the members of the archives in it.
func (st *stream) openArchives() {
	var passed int64 // a decoder has taken the bytes before it
	switch c := st.container; {
	case c.format == unopenedFormat:
		st.gap(c.name + " is not opened")
	case c.format == zipFormat && (len(st.openings) == 0 || st.openings[0].offset > 4):
		st.gap("corrupt zip")
	case c.format != noContainer && c.format != zipFormat && c.format != packageFormat:
		passed = st.open(opening{0, c})
	}
	st.unopened = st.container.format == unopenedFormat
	for st.scanner.failure == nil {
		if len(st.openings) == 0 {
			st.served = st.searched
			if !st.advance() {
				return
			}
			continue
		}
		next := st.openings[0]
		st.openings = st.openings[1:]
		switch {
		case next.offset < passed:
		case next.format != unopenedFormat:
			passed = st.open(next)
		case !st.unopened:
			st.gap(next.name + " is not opened")
			st.unopened = true
		}
	}
}

// open scans what an opening holds, and returns where that ends.
func (st *stream) open(o opening) int64 {
	// In the middle of a file, chance or a program's constants can spell a header.
	st.guessing = o.offset > 0 && !st.expects(o.format)
	source := st.readerAt(o.offset)
	var err error
	switch o.format {
	case tarFormat:
		err = st.openTar(source)
	case zipFormat:
		err = st.openZipEntry(source)
	case zlibFormat:
		_, _ = source.Discard(2)
		err = st.scanMember("", st.level.inflater.Open(source), true)
	default:
		err = st.openCompressed(source)
	}
	switch _, isLimit := errors.AsType[*limit.Error](err); {
	case err == nil, st.guessing:
	case isLimit: // a declared size, which test data gets wrong on purpose
		st.gap(o.name + " past the limit " + string(limit.DecoderMemory) + " is not opened")
	case !st.doubtful:
		st.gap("corrupt " + o.name)
	}
	return max(st.position(), o.offset+1)
}

// expects says whether the stream's own format has parts of another.
func (st *stream) expects(part format) bool {
	return st.container.format == zipFormat && part == zipFormat || st.container.format == packageFormat && part == compressedFormat && !st.unopened
}

func (st *stream) gap(reason string) { st.scanner.addGap(st.member, reason) }

// scanMember scans a member and returns the error of its source. The content of a compressed
// stream has no name of its own.
func (st *stream) scanMember(name string, source io.Reader, inflated bool) error {
	member := stream{
		path: st.path, member: st.member, source: source, nesting: st.nesting + 1, depth: st.depth + 1,
		inflated: inflated, doubtful: st.doubtful || st.guessing,
	}
	if st.container.format == tarFormat && st.inflated {
		member.depth--
	}
	if err := st.scanner.limits.Check(limit.ArchiveDepth, int64(member.depth)); err != nil {
		st.scanner.fail(err)
		return nil
	}
	if name == "" {
		member.path = strings.TrimSuffix(strings.TrimSuffix(st.path, ".gz"), ".zst")
	} else {
		member.path = st.path + path.Clean("/"+name)
		member.member = st.memberName(name)
	}
	return st.scanner.read(member)
}

func (st *stream) memberName(name string) string {
	name = name[:min(len(name), maxToken+maxMember)] // enough to mask what will be shown
	if st.member == "" {
		return name
	}
	return st.member + "!" + name
}

// usualWindow admits zstd up to level 19. A header that was only guessed gets no more memory.
var usualWindow = limit.Set{limit.DecoderMemory: 8 << 20}

func (st *stream) openCompressed(source *bufio.Reader) error {
	limits := st.scanner.limits
	if st.guessing {
		limits = usualWindow
	}
	content, _, err := decompress.NewReader(source, limits)
	if err != nil {
		return err
	}
	defer content.Close()
	err = st.scanMember("", content, true)
	if errors.Is(err, decompress.ErrTrailing) {
		return nil
	}
	return err
}

func (st *stream) openTar(source *bufio.Reader) error {
	archive := tarstream.NewReader(source)
	for st.scanner.failure == nil {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && entry.Stored > 0 {
			err = st.scanMember(entry.Name, archive, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
