package secret

import (
	"bytes"
	"io"
	"math/bits"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/decompress"
)

const (
	standardAlphabet = uppercase + lowercase + digits + "+/"
	notBase64        = 0xff
)

// sextets decodes both alphabets.
var sextets = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(strings.IndexByte(standardAlphabet, byte(c)))
	}
	table['-'] = table['+']
	table['_'] = table['/']
	return table
}()

// Base64 of text gives itself away: the top bit of each byte is zero, which rules out half the
// characters at three places in four. Two shift-or automata in one word look for such a stretch,
// at all alignments at once: the low half for 15 bytes of ASCII, and the high half for 9
// characters of UTF-16. A set bit is a step that has failed.
const (
	asciiSteps, wideSteps = 20, 24
	wideHalf              = 32
)

var mismatches = func() (table [256]uint64) {
	for c, v := range sextets {
		startsText := 8 <= v && v < 32 || v == 2 || v == 3
		ascii := [4]bool{startsText, v&8 == 0 && v&15 != 1, v&2 == 0, true}
		wide := [8]bool{startsText, v&15 == 0, v < 2, true, v == 0, v < 8, v&3 == 0, v == 0}
		for step := range asciiSteps {
			if v == notBase64 || !ascii[step%4] {
				table[c] |= 1 << step
			}
		}
		for step := range wideSteps {
			if v == notBase64 || !wide[step%8] {
				table[c] |= 1 << (wideHalf + step)
			}
		}
	}
	return table
}()

// encodedText returns the end of the first stretch that may be base64 of text, or -1. That is also
// the end of a group of four.
func encodedText(run []byte) int {
	state := ^uint64(0)
	i := 0
	// Four steps at a time, since each state must wait for the one before.
	for ; i+4 <= len(run); i += 4 {
		c := run[i : i+4 : i+4]
		state = state<<4&^(0b1111<<wideHalf) | (mismatches[c[0]]<<3 | mismatches[c[1]]<<2 | mismatches[c[2]]<<1 | mismatches[c[3]])
		if ended := finished(state) & 0b1111; ended != 0 {
			return i + 5 - bits.Len64(ended)
		}
	}
	for ; i < len(run); i++ {
		state = state<<1&^(1<<wideHalf) | mismatches[run[i]]
		if finished(state)&1 != 0 {
			return i + 1
		}
	}
	return -1
}

// finished has bit n set if an automaton passed its last step n characters ago.
func finished(state uint64) uint64 {
	return ^(state >> (asciiSteps - 1) & (state >> (wideHalf + wideSteps - 1)))
}

// base64 searches the text that a run encodes, and the rest of it on further lines.
func (s *search) base64(run span) {
	if s.depth == maxEncodings {
		return
	}
	if run.start >= s.inflatedTo && (hasAt(s.text, run.start, "H4sI") || hasAt(s.text, run.start, "KLUv/")) {
		s.compressedBase64(run.start)
	}
	for at := max(run.start, s.decodedTo); at < run.end; at = max(at, s.decodedTo) {
		i := encodedText(s.text[at:run.end])
		if i < 0 {
			return
		}
		at += i
		start := s.textStart(at)
		decoded, end := s.decode(start, at)
		s.decodedTo = end
		if len(decoded) < minPassword*2 {
			continue
		}
		if found := s.inside(decoded, s.place.encoded()); len(found) > 0 {
			s.reencode(found, decoded, span{start, end})
		}
	}
}

const maxIndent = 64

// nextSextet returns the position of the first character of base64 from a position on, passing
// over one line break, real or escaped. It returns -1 where the base64 ends.
func nextSextet(text []byte, at int) int {
	for broken, limit := false, at+maxIndent; at < min(len(text), limit); at++ {
		switch c := text[at]; {
		case sextets[c] != notBase64:
			return at
		case c == '\\' && (byteAt(text, at+1) == 'n' || byteAt(text, at+1) == 'r'):
			broken = true
			at++
		case c == '\n', c == '\r':
			broken = true
		case c != '\\' && (!broken || !blank[c]):
			return -1
		}
	}
	return -1
}

// previousSextet is [nextSextet] backwards, for the characters before a position.
func previousSextet(text []byte, before int) int {
	for at := before - 1; at >= max(0, before-maxIndent); at-- {
		if c := text[at]; sextets[c] != notBase64 && (byteAt(text, at-1) != '\\' || c == '/') {
			if nextSextet(text, at+1) == before {
				return at
			}
			break
		}
	}
	return -1
}

func decodeGroup(group [4]byte) [3]byte {
	return [3]byte{group[0]<<2 | group[1]>>4, group[1]<<4 | group[2]>>2, group[2]<<6 | group[3]}
}

func isText(three [3]byte) bool {
	return (printable[three[0]] || three[0] == 0) && (printable[three[1]] || three[1] == 0) && (printable[three[2]] || three[2] == 0)
}

// textStart goes back from the end of a group to the last group that is not all text, since a
// secret may start in it.
func (s *search) textStart(end int) int {
	start := end - asciiSteps
	for end-start < margin {
		var group [4]byte
		at := start
		for i := 3; i >= 0; i-- {
			at = previousSextet(s.text, at)
			if at < max(0, s.decodedTo-4) {
				return start
			}
			group[i] = sextets[s.text[at]]
		}
		start = at
		if !isText(decodeGroup(group)) {
			break
		}
	}
	return start
}

// decode decodes from start, and stops after the first group past sure that is not text.
func (s *search) decode(start, sure int) (decoded []byte, end int) {
	layer := &s.finder.layers[s.depth]
	decoded = layer.decoded[:0]
	end = start
	for {
		var group [4]byte
		n := 0
		for ; n < len(group); n++ {
			if end >= len(s.text) || sextets[s.text[end]] == notBase64 {
				next := nextSextet(s.text, end)
				if next < 0 {
					break
				}
				end = next
			}
			group[n] = sextets[s.text[end]]
			end++
		}
		three := decodeGroup(group)
		decoded = append(decoded, three[:n*6/8]...)
		if n < len(group) || end > sure && !isText(three) {
			layer.decoded = decoded
			return decoded, end
		}
	}
}

// positions lists where the characters of a stretch of base64 stand.
func (s *search) positions(encoded span) (all []int) {
	for at := encoded.start; at >= 0 && at < encoded.end; at = nextSextet(s.text, at+1) {
		all = append(all, at)
	}
	return all
}

// reencode adds findings in decoded text, with edits that leave valid base64 of the edited text.
func (s *search) reencode(found []finding, decoded []byte, encoded span) {
	positions := s.positions(encoded)
	for _, f := range found {
		for _, e := range f.edits {
			copy(decoded[e.start:], e.text)
		}
	}
	for _, f := range found {
		first := f.start * 8 / 6
		last := min((f.end*8+5)/6, len(positions))
		outer := finding{identity: f.identity, span: span{positions[first], positions[last-1] + 1}}
		outer.edits = reencode(positions[first:last], func(i int) byte {
			bit := (first + i) * 6
			v := (uint(decoded[bit/8])<<8 | uint(byteAt(decoded, bit/8+1))) >> (10 - bit%8) & 63
			if old := s.text[positions[first+i]]; uint(sextets[old]) == v {
				return old // which may be of the URL-safe alphabet
			}
			return standardAlphabet[v]
		})
		s.found = append(s.found, outer)
	}
}

// reencode returns one edit for each line of the positions.
func reencode(positions []int, encoded func(i int) byte) (edits []edit) {
	var line []byte
	for i, at := range positions {
		line = append(line, encoded(i))
		if i+1 == len(positions) || positions[i+1] != at+1 {
			edits = append(edits, edit{span{at + 1 - len(line), at + 1}, string(line)})
			line = line[:0]
		}
	}
	return edits
}

// compressedBase64 searches base64 of gzip or zstd, as far as the text and a megabyte go. A secret
// in it is removed by overwriting all of it.
func (s *search) compressedBase64(start int) {
	const maxContent = 1 << 20
	packed, end := s.decode(start, len(s.text))
	s.inflatedTo = end
	reader, _, err := decompress.NewReader(bytes.NewReader(packed), usualWindow)
	if err != nil {
		return
	}
	defer reader.Close()
	content, _ := io.ReadAll(io.LimitReader(reader, maxContent)) // what precedes a fault is searched all the same
	if len(content) == 0 {
		return
	}
	s.finder.inflated += int64(len(content))
	found := s.inside(content, s.place.encoded())
	if len(found) == 0 {
		return
	}
	s.decodedTo = end
	worst := slices.MaxFunc(found, func(a, b finding) int { return strings.Compare(b.low, a.low) })
	edits := reencode(s.positions(span{start, end}), func(int) byte { return 'x' })
	s.found = append(s.found, finding{worst.identity, span{start, end}, edits})
}
