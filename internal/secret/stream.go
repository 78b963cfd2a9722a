package secret

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/imgharden/imgharden/internal/base/limit"
)

// A stream is searched in windows. Each answers for the secrets that start in its core, and sees
// enough on both sides to judge them.
const (
	coreSize = 256 << 10
	margin   = 4 << 10  // before the core
	reach    = 48 << 10 // after it: the largest key, in UTF-16
	// overlap is how far from its start a secret shows itself to the sieve.
	overlap    = 512
	readerSize = 32 << 10
)

// A stream is a file, or a member of an archive. Reading from it searches the bytes on their way
// to a decoder, so that headers, padding and whatever a corrupt archive holds are all seen.
type stream struct {
	scanner *Scanner
	level   *level

	path, member string
	nesting      int  // streams around this one
	depth        int  // archives around it, a compressed tar counting once
	inflated     bool // by a decoder
	doubtful     bool // it may be only a piece of something else
	source       io.Reader
	err          error

	data   []byte // all of a file in memory, else the current window
	offset int64  // of data in the stream
	// data[:searched] has been searched, and data[:served] handed on.
	searched, served int
	started          bool

	place     place
	order     binary.ByteOrder // of UTF-16 text
	container container
	lines     int
	openings  []opening
	guessing  bool // that the current opening is one
	unopened  bool // some part is, and has its gap
}

// advance searches the next window, and says whether there was one.
func (st *stream) advance() bool {
	if st.source != nil {
		st.fill()
	}
	if st.searched == len(st.data) || st.scanner.failure != nil {
		return false
	}
	window := span{max(0, st.searched-margin), min(len(st.data), st.searched+coreSize+reach)}
	core := span{st.searched - window.start, window.size()}
	if window.end < len(st.data) {
		core.end -= reach
	}
	text := window.of(st.data)
	if !st.started {
		st.start(text)
	}
	st.search(text, core, st.offset+int64(window.start))
	st.searched = window.start + core.end
	if err := st.scanner.limits.Check(limit.ArchiveExpansion, st.scanner.inflated+st.scanner.finder.inflated); err != nil {
		st.scanner.fail(err)
	}
	return true
}

// fill slides the window. It reads one byte more, which shows whether the window is the last.
func (st *stream) fill() {
	if st.level.buffer == nil {
		st.level.buffer = make([]byte, margin+coreSize+reach+1)
	}
	dropped := max(0, st.searched-margin)
	st.offset += int64(dropped)
	st.searched -= dropped
	st.served -= dropped
	buffer := st.level.buffer[:st.searched+coreSize+reach+1]
	kept := copy(buffer, st.data[dropped:])
	filled := kept
	for filled < len(buffer) && st.source != nil {
		n, err := st.source.Read(buffer[filled:])
		filled += n
		if err != nil {
			st.source = nil
			if !errors.Is(err, io.EOF) {
				st.err = err
			}
		}
	}
	st.data = buffer[:filled]
	if st.inflated {
		st.scanner.inflated += int64(filled - kept)
	}
}

func (st *stream) start(head []byte) {
	st.started = true
	whole := len(head) == len(st.data)
	st.container = containerOf(st.path, head)
	if st.container.format == noContainer {
		st.order = wideOrder(head)
		if st.order != nil {
			head = narrowed(head[:min(len(head), margin)], st.order)
		}
	}
	st.place = placeOf(st.path, head)
	st.place.whole = whole
	if st.container.format != noContainer {
		st.place.binary = true
		st.place.reading = quiet
	}
}

func (st *stream) search(text []byte, core span, offset int64) {
	s := search{finder: &st.scanner.finder, place: st.place, text: text}
	if st.order != nil {
		s.place = st.place.encoded()
	}
	found := s.run(span{max(0, core.start-overlap), min(len(text), core.end+overlap)})
	st.queue(s.openings, core, offset)

	from := origin{member: st.member, offset: offset, raw: st.container.format != noContainer}
	if st.order != nil {
		found, from.remedy = st.searchWide(text, found)
	} else if len(found) > 0 && st.nesting == 0 {
		plan(text, st.place, found)
		if onlyCredentials(text, st.place, found) {
			from.remedy = DropFile
		}
	}
	if from.raw || st.nesting > 0 {
		from.remedy = InArchive
	}
	counted := core.start
	for _, f := range found {
		if core.start <= f.start && f.start < core.end {
			if !st.place.binary {
				st.lines += bytes.Count(text[counted:f.start], []byte("\n"))
				from.line = st.lines + 1
				counted = f.start
			}
			st.scanner.add(f, from)
		}
	}
	if !st.place.binary && !st.place.whole {
		st.lines += bytes.Count(text[counted:core.end], []byte("\n"))
	}
}

// searchWide reads a window of a UTF-16 file as the text it is. Of the findings in its raw bytes it
// keeps those that are new, since a program may have appended plain text.
func (st *stream) searchWide(wide []byte, raw []finding) (found []finding, remedy Remedy) {
	text := narrowed(wide, st.order)
	found = st.scanner.finder.find(text, st.place)
	if len(found) > 0 {
		plan(text, st.place, found)
		if onlyCredentials(text, st.place, found) {
			remedy = DropFile
		}
	}
	for i, f := range found {
		found[i].span = span{2 * f.start, 2 * f.end}
		found[i].edits = nil
		for _, e := range f.edits {
			found[i].edits = append(found[i].edits, edit{span{2 * e.start, 2 * e.end}, encodeWide(e.text, st.order)})
		}
	}
	raw = slices.DeleteFunc(raw, func(f finding) bool { return bytes.IndexByte(f.of(wide), 0) >= 0 && overlapsAny(found, f.span) })
	found = append(found, raw...)
	slices.SortFunc(found, func(a, b finding) int { return compareSpans(a.span, b.span) })
	return found, remedy
}

func overlapsAny(ordered []finding, at span) bool {
	i, _ := slices.BinarySearchFunc(ordered, at.start+1, func(f finding, end int) int { return f.end - end })
	return i < len(ordered) && ordered[i].start < at.end
}

// Read hands on bytes that have been searched.
func (st *stream) Read(p []byte) (int, error) {
	if st.served == st.searched && !st.advance() {
		return 0, io.EOF
	}
	n := copy(p, st.data[st.served:st.searched])
	st.served += n
	return n, nil
}

// position returns the offset of the next byte that the stream's reader gives.
func (st *stream) position() int64 {
	return st.offset + int64(st.served-st.level.reader.Buffered())
}

// readerAt returns the stream's reader, moved forward to an offset that has been searched.
func (st *stream) readerAt(offset int64) *bufio.Reader {
	if st.level.reader == nil {
		st.level.reader = bufio.NewReaderSize(nil, readerSize)
	}
	if offset < st.offset+int64(st.served) {
		_, _ = st.level.reader.Discard(int(offset - st.position()))
	} else {
		st.level.reader.Reset(st)
		st.served = int(offset - st.offset)
	}
	return st.level.reader
}

// queue notes where archives start in the core, and forgets those that a decoder has passed.
func (st *stream) queue(openings []opening, core span, offset int64) {
	st.openings = slices.DeleteFunc(st.openings, func(o opening) bool { return o.offset < offset-readerSize })
	for _, o := range openings {
		if int64(core.start) <= o.offset && o.offset < int64(core.end) {
			o.offset += offset
			st.openings = append(st.openings, o)
		}
	}
}
