package secret

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/secret/shape"
	"github.com/imgharden/imgharden/internal/secret/sieve"
)

// maxToken bounds a token's length. A JWT can be this long.
const maxToken = 8 << 10

// An anchor is one prefix of a shape.
type anchor struct {
	prefix string
	shape  *shape.Shape
}

// chance says whether base64 of random data spells the prefix now and then.
func (a anchor) chance() bool {
	return len(a.prefix) < 6 && a.shape.Lead < 50 && (a.shape.Lead > 0 || anyBase64.all([]byte(a.prefix)))
}

// bare says whether nothing but chance sets the prefix apart from a word.
func (a anchor) bare() bool { return a.chance() && !strings.ContainsAny(a.prefix, "-_") }

// needsBoundary says whether the prefix is too common inside words to count there.
func (a anchor) needsBoundary() bool {
	return a.bare() || len(a.prefix) == 3 && a.shape.Lead == 0 && a.prefix != "sk-"
}

// endsNames says whether the prefix is as likely to be the end of a name, as in "cache_key_" before a digest.
func (a anchor) endsNames() bool {
	return a.shape.KeepsContextKind && a.shape.Lead == 0 && len(a.prefix) <= 4
}

// tokens finds the shapes whose prefix lies in a run.
func (s *search) tokens(run span) {
	// A run full of prefixes must not have each of them tried against all the rest.
	const patience, shortToken = 16, 320
	index := anchors.Load()
	tries := 0
	for at := max(run.start, s.tokensTo); at < run.end; at = max(at+1, s.tokensTo) {
		i := index.next(s.text[at:run.end])
		if i < 0 {
			return
		}
		at += i
		for _, a := range index.byHash[hashThree(binary.LittleEndian.Uint32(s.text[at:]))] {
			if !hasAt(s.text, at, a.prefix) || at-a.shape.Lead < run.start {
				continue
			}
			longest := maxToken
			tries++
			if tries > patience {
				longest = shortToken
			}
			if s.token(a, at, longest) {
				break
			}
		}
	}
}

var bodyBytes = classOf(lowercase, uppercase, digits, "+-./_~=")

// token judges the text at a prefix, and says whether it has the shape.
func (s *search) token(a anchor, at, longest int) bool {
	body := at + len(a.prefix)
	if a.needsBoundary() && s.gluedLeft(at-a.shape.Lead) {
		return false
	}
	if a.endsNames() && urlSafe[byteAt(s.text, at-1)] && !s.afterEscape(at) {
		return false
	}
	end := bodyBytes.skip(s.text, body, longest)
	if end-at+a.shape.Lead < sieve.MinRun {
		return false
	}
	length := a.shape.MatchBody(s.text[body:end])
	token := span{at - a.shape.Lead, body + length}
	if length == 0 || a.chance() && s.inBlob(a, token) || s.inMangledName(token.start) {
		return false
	}
	if a.bare() && capitals.skip(s.text, token.end, 2) == token.end+2 {
		return false
	}
	random := s.text[body:token.end]
	if s.place.binary && s.inPrefixTable(at, random) {
		return false
	}
	if a.shape.Lead > 0 {
		random = token.of(s.text)
	}
	// Chance makes a short value look like words more easily than a long one.
	if w := wordiness(random); w >= 76 || w >= 66 && len(random) > 30 {
		return false
	}
	s.tokensTo = token.end
	if isPlaceholder(random) || hasAt(s.text, at, jwtExample) {
		return true
	}
	if !s.place.binary && !a.bare() {
		// Providers lengthen their tokens without notice.
		rest := alphanumeric
		if strings.Contains(a.shape.Body, `\w`) {
			rest = urlSafe
		}
		token.end = rest.skip(s.text, token.end, maxToken)
	}
	s.add(s.identify(a.shape, token), token)
	return true
}

// gluedLeft says whether the character before a position continues a word. In a binary, strings
// stand end to end.
func (s *search) gluedLeft(at int) bool {
	before := byteAt(s.text, at-1)
	switch {
	case s.afterEscape(at):
		return false
	case s.place.binary:
		return alphanumeric[before] && !isLower(before) && alphanumeric[byteAt(s.text, at-2)] && alphanumeric[byteAt(s.text, at-3)]
	}
	return alphanumeric[before] || before == '+'
}

// afterEscape says whether the character before a position may end an escape, such as \n or %20.
// A mask takes no chance on that.
func (s *search) afterEscape(at int) bool {
	return byteAt(s.text, at-2) == '\\' || byteAt(s.text, at-3) == '%' || s.place.reading == masking
}

// inPrefixTable says whether a prefix belongs to a program's own list of them, and its body is only the
// strings that the linker packed after it.
func (s *search) inPrefixTable(at int, body []byte) bool {
	const ahead, behind, enough, leastWordiness = 24, 128, 2, 40
	// Only the start counts, since other strings may follow a real token.
	if countPrefixes(body[:min(len(body), ahead)]) >= enough {
		return true
	}
	// The last of a list is followed by any strings. A real token could stand there too, but does not read as words.
	before := s.text[min(at, max(0, at-behind, s.tokensTo)):at]
	before = before[bytes.LastIndexByte(before, 0)+1:]
	return wordiness(body) >= leastWordiness && countPrefixes(before) >= enough
}

// countPrefixes counts the places in text where a prefix starts that is too long to be there by chance.
func countPrefixes(text []byte) (found int) {
	const shortest = 4
	index := anchors.Load()
	for at := 0; at+shortest <= len(text); at++ {
		startsHere := func(a anchor) bool { return len(a.prefix) >= shortest && hasAt(text, at, a.prefix) }
		if slices.ContainsFunc(index.byHash[hashThree(binary.LittleEndian.Uint32(text[at:]))], startsHere) {
			found++
		}
	}
	return found
}

var mangledStart = lazyPattern(`^(?:_Z|[ZN]\d)\w*[a-z]$`)

// inMangledName says whether a position lies in the middle of a word of a C++ or Rust symbol, whose
// types look random. Only there does a binary show where a string starts.
func (s *search) inMangledName(at int) bool {
	const longestSymbol = 4 << 10
	return s.place.binary && mangledStart().Match(s.text[identifier.skipBack(s.text, at, longestSymbol):at])
}

// inBlob says whether a match is a piece of a longer random text.
func (s *search) inBlob(a anchor, token span) bool {
	const reach, enough, digestSize = 64, 24, 43
	alphabet := urlSafe
	if a.bare() {
		alphabet = anyBase64
	}
	word := span{alphabet.skipBack(s.text, token.start, reach), alphabet.skip(s.text, token.end, reach)}
	if word != token && word.size() == digestSize && (s.follows(word, "sha256=") || s.follows(word, "h1:")) {
		return true // one of the many thousand digests in Python's and Go's lists of files
	}
	random := 0
	for _, side := range []span{{word.start, token.start}, {token.end, word.end}} {
		if text := side.of(s.text); wordiness(text) < 50 && slices.ContainsFunc(text, isUpper) {
			random += len(text)
		}
	}
	return random >= enough
}

// jwtExample starts the token that most docs quote, whose subject is 1234567890.
const jwtExample = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9" + ".eyJzdWIiOiIxMjM0NTY3ODkw"

func (s *search) identify(of *shape.Shape, token span) identity {
	id := identity{kind: kind{of.ID, of.Title}, keepsContextKind: of.KeepsContextKind}
	switch {
	case of.Standing == shape.Sandbox:
		id.low = "reaches only the provider's test mode"
	case of.Standing == shape.Publishable && s.place.library:
		id.low = "of a kind that libraries publish, and in a library"
	case of.ID == "aws-key-id" && (s.follows(token, "-Credential=") || s.follows(token, "?AWSAccessKeyId=") || s.follows(token, "&AWSAccessKeyId=")):
		id.low = "names the key that signed a URL"
	default:
		id.provider = of.Standing == shape.Live
	}
	return id
}

func (s *search) follows(token span, text string) bool {
	return hasAt(s.text, token.start-len(text), text)
}
