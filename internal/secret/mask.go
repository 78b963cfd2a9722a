package secret

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/secret/sieve"
)

const redacted = "[redacted]"

var finders = sync.Pool{New: func() any { return new(finder) }}

// Mask returns text without anything that might be a secret: what a scan would find, the value
// of any secret's name, any password in a URL or given to a command, password hashes, and long
// random words. Whatever is printed from an image goes through it.
func Mask(text string) string {
	f := finders.Get().(*finder)
	defer finders.Put(f)
	s := search{finder: f, text: []byte(text), place: place{reading: masking, syntax: commandSyntax}}
	for _, at := range slices.Concat(passwordHashes(s.text), randomWords(s.text)) {
		s.add(identity{kind: password}, at)
	}
	return redact(text, s.run(span{0, len(text)}))
}

// redact replaces findings, which are in order.
func redact(text string, found []finding) string {
	if len(found) == 0 {
		return text
	}
	var result strings.Builder
	done := 0
	for _, f := range found {
		result.WriteString(text[done:f.start])
		result.WriteString(redacted)
		done = f.end
	}
	return result.String() + text[done:]
}

// randomWords finds secrets that only their context elsewhere gives away. It leaves digests, and
// the names of files.
func randomWords(text []byte) (words []span) {
	for at := 0; at < len(text); at++ {
		word := span{at, alphanumeric.skip(text, at, len(text))}
		at = word.end
		if value := word.of(text); len(value) >= sieve.MinRun && byteAt(text, word.start-1) != '/' && byteAt(text, word.start-1) != '.' &&
			slices.ContainsFunc(value, isUpper) && slices.ContainsFunc(value, isLower) && wordiness(value) < 50 && isRandom(value, sieve.MinRun) {
			words = append(words, word)
		}
	}
	return words
}

var (
	// A backslash may stand before each dollar sign, as in a command.
	cryptHash = lazyPattern(`^\$(?:[1-9]|2[abxy]|g?y|sha1|md5|apr1|sm3\w*|argon2i?d?|scrypt|pbkdf2[\w-]*)(?:\\*\$|,)[\w./=,+-]*\\*\$[\w./$=,+\\-]{8,}`)
	// The traditional formats have no marker, so they are known only as the second field of an account.
	shadowHash = lazyPattern(`(?:^|[\s'"])[\w.$-]+:!*([\w./]{13}|_[\w./]{19}):\d*:`)
)

func passwordHashes(text []byte) (hashes []span) {
	const maxHash = 512
	for at := 0; at < len(text); at++ {
		i := bytes.IndexAny(text[at:], "$:")
		if i < 0 {
			break
		}
		at += i
		if text[at] == '$' && alphanumeric[byteAt(text, at+1)] && !isUpper(text[at+1]) {
			if hash := cryptHash().Find(text[at:min(len(text), at+maxHash)]); hash != nil {
				hashes = append(hashes, span{at, at + len(hash)})
				at += len(hash) - 1
			}
		} else if end := visibleField.skip(text, at+1, 24); text[at] == ':' && end-at > 13 && byteAt(text, end) == ':' {
			from := max(0, nameBytes.skipBack(text, at, maxName)-1)
			if match := shadowHash().FindSubmatchIndex(text[from:min(len(text), end+12)]); match != nil && byteAt(text, from) != ':' {
				hashes = append(hashes, span{from + match[2], from + match[3]})
			}
		}
	}
	return hashes
}

var visibleField = visibleExcept(":")

// HasPasswordHash says whether data holds a hash in one of the formats of crypt(5).
func HasPasswordHash(data []byte) bool { return len(passwordHashes(data)) > 0 }
