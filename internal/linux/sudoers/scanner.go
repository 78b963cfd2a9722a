package sudoers

import (
	"regexp"
	"strings"
)

// A scanner returns the length of its match at the start of a text, or 0 if there is none.
type scanner func(text string) int

// matchedNothing is what an [optional] scanner returns to a [sequence] in place of 0.
const matchedNothing = -1

func literal(choices ...string) scanner {
	return func(s string) (length int) {
		for _, choice := range choices {
			if strings.HasPrefix(s, choice) {
				length = max(length, len(choice))
			}
		}
		return length
	}
}

func runOf(set string) scanner {
	return func(s string) (length int) {
		for length < len(s) && strings.IndexByte(set, s[length]) >= 0 {
			length++
		}
		return length
	}
}

// runUntil matches up to a byte in stops, passing over any escapable byte that follows a backslash.
func runUntil(stops string, escapable func(byte) bool) scanner {
	return func(s string) (length int) {
		for length < len(s) {
			switch {
			case s[length] == '\\' && escapable != nil && length+1 < len(s) && escapable(s[length+1]):
				length += 2
			case strings.IndexByte(stops, s[length]) >= 0:
				return length
			default:
				length++
			}
		}
		return length
	}
}

func wholeLine(s string) int { return len(s) }

func expression(pattern string) scanner {
	re := regexp.MustCompile(`^(?:` + pattern + `)`)
	re.Longest()
	return func(s string) int { return len(re.FindString(s)) }
}

func optional(m scanner) scanner {
	return func(s string) int {
		if length := m(s); length > 0 {
			return length
		}
		return matchedNothing
	}
}

func sequence(parts ...scanner) scanner {
	return func(s string) (length int) {
		for _, part := range parts {
			n := part(s[length:])
			if n == 0 {
				return 0
			}
			length += max(n, 0)
		}
		return length
	}
}

func longest(choices ...scanner) scanner {
	return func(s string) (length int) {
		for _, choice := range choices {
			length = max(length, choice(s))
		}
		return length
	}
}

// unless is m for a text that does not start with a byte in set.
func unless(set string, m scanner) scanner {
	return func(s string) int {
		if strings.IndexByte(set, s[0]) >= 0 {
			return 0
		}
		return m(s)
	}
}
