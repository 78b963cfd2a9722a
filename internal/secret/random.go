package secret

import (
	"bytes"
	"slices"
	"strings"
)

// The shortest values that count as random.
const (
	minPassword = 10
	minToken    = 16
)

// commonPairs gives for each letter those that often follow it. These 240 of the 676 pairs make
// up about nine tenths of those in English words and identifiers.
var commonPairs = [26]string{
	"bcdgiklmnprstuvy", "aeilorsu", "acehiklorstu", "adeilorsu", "acdefgilmnprstvwxy", "aefiloru", "aehilnorsu",
	"aeiot", "abcdefglmnoprstvz", "", "eis", "adeilostuy", "abeimopsu", "acdefgiklnostuv", "bcdfgiklmnoprstuvw",
	"aeiloprstuy", "u", "acdefgilmnoprstuy", "acehilopstuy", "acefhilmoprstuy", "abceilmnprst", "aei", "aeior",
	"ept", "ps", "e",
}

// wordiness returns the percentage of neighbouring characters that pair up as in words. It is
// about 20 for a random value, and about 85 for an identifier.
func wordiness(value []byte) int {
	common := 0
	all := 0
	for i := 1; i < len(value); i++ {
		a := value[i-1]
		b := value[i]
		if !alphanumeric[a] || !alphanumeric[b] || isDigit(a) && isDigit(b) {
			continue
		}
		all++
		if isLetter(a) && isLetter(b) && (isUpper(a) || isLower(b)) && strings.IndexByte(commonPairs[a|0x20-'a'], b|0x20) >= 0 {
			common++
		}
	}
	return 100 * common / max(all, 1)
}

// fillers are too long to turn up in a random value by chance.
var fillers = []string{
	"example", "placeholder", "redacted", "changeme", "change_me", "change-me", "replace", "sample", "dummy", "xxxxxx",
	"your-", "your_", "-here", "_here", "proxy-managed", "notreal", "not-a-real", "deadbeef", "*****", "....",
}

// isPlaceholder recognises a value that someone typed in the place of a random one.
func isPlaceholder(value []byte) bool {
	const longestSequence, longestRepeat = 8, 10
	var seen class
	distinct := 0
	sequence := 1
	repeat := 1
	for i, c := range value {
		if !seen[c] {
			seen[c] = true
			distinct++
		}
		sequence++
		if c != byteAt(value, i-1)+1 {
			sequence = 1
		}
		// A run of A is how base64 spells zeros, which real tokens hold.
		repeat++
		if c != byteAt(value, i-1) || c == 'A' {
			repeat = 1
		}
		if sequence >= longestSequence || repeat >= longestRepeat {
			return true
		}
	}
	if distinct <= 1 || distinct < min(len(value)/3, 8) {
		return true
	}
	folded := strings.ToLower(string(value))
	return containsAny(folded, fillers...)
}

var identifier = classOf(lowercase, uppercase, digits, "_")

// isReference recognises a variable, a template's field and a format's verb.
func isReference(value []byte) bool {
	for _, opener := range []string{"${", "$(", "{{", "#{", "%(", "%{", "<%", "`"} {
		if bytes.Contains(value, []byte(opener)) {
			return true
		}
	}
	if len(value) < 2 {
		return false
	}
	switch first, last := value[0], value[len(value)-1]; first {
	case '$':
		return identifier.all(value[1:]) || hasAt(value, 1, "env:")
	case '%', '@':
		return last == first || len(value) == 2
	default:
		return slices.Contains(brackets, [2]byte{first, last}) || hasAt(value, 0, "__") && last == '_'
	}
}

var (
	visible  = visibleExcept("")
	brackets = [][2]byte{{'<', '>'}, {'[', ']'}, {'{', '}'}, {'(', ')'}}
)

// isRandom says whether a program is likely to have made value.
func isRandom(value []byte, minLength int) bool {
	if len(value) < minLength || !visible.all(value) || wordiness(value) >= 65 {
		return false
	}
	var lower, upper, digit bool
	longest := 0
	word := 0
	for _, c := range value {
		lower = lower || isLower(c)
		upper = upper || isUpper(c)
		digit = digit || isDigit(c)
		word++
		if !alphanumeric[c] {
			word = 0
		}
		longest = max(longest, word)
	}
	switch {
	case !lower && !upper, bytes.Contains(value, []byte("://")), hasAt(value, 0, "sha256:"), hasAt(value, 0, "arn:"):
		return false
	case !upper && strings.IndexByte("/.~", value[0]) >= 0: // a path
		return false
	case longest < 8 && (!lower || !upper || !digit): // a version, a date or a model's name
		return false
	case !digit && (len(value) < minToken || lower != upper && longest < 20):
		return false
	}
	return !isReference(value) && !isPlaceholder(value)
}

var standIns = strings.Fields(`pass passwd password pwd pw secret token key apikey api_key api-key foo bar baz test
	user username admin root guest none null nil true false undefined empty unused required optional x-oauth-basic
	mypass mysecret mytoken s3cr3t s3cret p@ssw0rd passw0rd 123 1234 12345 123456 abc abc123`)

// isPassword says whether value can be a real password, however weak.
func isPassword(value []byte) bool {
	folded := strings.ToLower(string(value))
	switch {
	case len(value) < 3, isReference(value), isPlaceholder(value), slices.Contains(standIns, folded):
		return false
	case strings.ContainsAny(folded, digits):
		return true
	}
	return !slices.ContainsFunc([]string{"password", "passwd", "token", "secret", "key", "_pass", "-pass"},
		func(word string) bool { return strings.HasSuffix(folded, word) })
}
