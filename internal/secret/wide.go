package secret

import "encoding/binary"

// wide searches the UTF-16 text around a position, and returns its end.
//
// Either byte order reads as characters with zeros between them, but for the last character of a
// big-endian text, which no zero follows.
func (s *search) wide(at int) int {
	text := s.text
	isChar := func(i int) bool { return i >= 0 && i+1 < len(text) && text[i+1] == 0 && printable[text[i]] }
	start := at
	end := at
	for isChar(start - 2) {
		start -= 2
	}
	for isChar(end) {
		end += 2
	}
	if s.depth == maxEncodings {
		return end
	}
	layer := &s.finder.layers[s.depth]
	narrow := layer.decoded[:0]
	for i := start; i < end; i += 2 {
		narrow = append(narrow, text[i])
	}
	if printable[byteAt(text, end)] {
		narrow = append(narrow, text[end])
	}
	layer.decoded = narrow
	widen := func(at span) span { return span{start + 2*at.start, start + 2*at.end - 1} }
	for _, f := range s.inside(narrow, s.place.encoded()) {
		for i, e := range f.edits {
			f.edits[i] = edit{widen(e.span), encodeWide(e.text, binary.LittleEndian)[:2*len(e.text)-1]}
		}
		f.span = widen(f.span)
		s.found = append(s.found, f)
	}
	return end
}

func encodeWide(ascii string, order binary.ByteOrder) string {
	wide := make([]byte, 2*len(ascii))
	for i, c := range []byte(ascii) {
		order.PutUint16(wide[2*i:], uint16(c))
	}
	return string(wide)
}

// wideOrder returns the byte order of a file that is text in UTF-16, or nil.
func wideOrder(head []byte) binary.ByteOrder {
	const sample = 8
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(head) >= 2 && order.Uint16(head) == 0xfeff {
			return order
		}
		n := 0
		for 2*n+2 <= len(head) && n < sample && order.Uint16(head[2*n:]) < 0x80 && printable[order.Uint16(head[2*n:])] {
			n++
		}
		if n == sample {
			return order
		}
	}
	return nil
}

// narrowed returns one byte for each unit of UTF-16, so that positions only double.
func narrowed(wide []byte, order binary.ByteOrder) []byte {
	narrow := make([]byte, len(wide)/2)
	for i := range narrow {
		switch unit := order.Uint16(wide[2*i:]); {
		case unit == 0xfeff:
			narrow[i] = '\n' // which no edit removes
		case unit >= 0x80:
			narrow[i] = '?'
		default:
			narrow[i] = byte(unit)
		}
	}
	return narrow
}
