package secret

import "bytes"

const (
	lowercase = "abcdefghijklmnopqrstuvwxyz"
	uppercase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits    = "0123456789"
	utf8BOM   = "\xef\xbb\xbf"
)

// A class is a set of bytes.
type class [256]bool

var (
	alphanumeric = classOf(lowercase, uppercase, digits)
	urlSafe      = classOf(lowercase, uppercase, digits, "-_")
	anyBase64    = classOf(lowercase, uppercase, digits, "-_+/")
	hexadecimal  = classOf(digits, "abcdef")
	capitals     = classOf(uppercase, digits)
	decimal      = classOf(digits)
	blank        = classOf(" \t")
	whitespace   = classOf(" \t\r\n")
	printable    = visibleExcept("").with(" \t\r\n")
)

func classOf(members ...string) *class { return new(class).with(members...) }

// visibleExcept holds the ASCII characters that leave ink, but for some.
func visibleExcept(excluded string) *class {
	c := new(class)
	for b := '!'; b <= '~'; b++ {
		c[b] = true
	}
	for _, b := range []byte(excluded) {
		c[b] = false
	}
	return c
}

func (c *class) with(members ...string) *class {
	for _, group := range members {
		for _, b := range []byte(group) {
			c[b] = true
		}
	}
	return c
}

// skip returns the end of the members that start at from, at most limit of them.
func (c *class) skip(text []byte, from, limit int) int {
	for end := min(len(text), from+limit); from < end && c[text[from]]; {
		from++
	}
	return from
}

// skipBack returns the start of the members that end at from, at most limit of them.
func (c *class) skipBack(text []byte, from, limit int) int {
	for start := max(0, from-limit); from > start && c[text[from-1]]; {
		from--
	}
	return from
}

func (c *class) all(text []byte) bool { return c.skip(text, 0, len(text)) == len(text) }

// byteAt returns 0 outside the text.
func byteAt(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func hasAt(text []byte, i int, wanted string) bool {
	return i >= 0 && i+len(wanted) <= len(text) && string(text[i:i+len(wanted)]) == wanted
}

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isLower(c | 0x20) }

// linesAround widens a span to whole lines, without a BOM and the last line's end.
func linesAround(text []byte, at span) span {
	lines := span{bytes.LastIndexByte(text[:at.start], '\n') + 1, len(text)}
	if i := bytes.IndexByte(text[at.end:], '\n'); i >= 0 {
		lines.end = at.end + i
	}
	if lines.end > at.end && text[lines.end-1] == '\r' {
		lines.end--
	}
	if hasAt(text[:at.start], lines.start, utf8BOM) {
		lines.start += len(utf8BOM)
	}
	return lines
}
