package secret

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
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

const filterBits = 14

// An anchorIndex finds the prefixes of all shapes in one pass.
type anchorIndex struct {
	// filter has an entry for each hash of three bytes, with a bit for the low bits of the fourth.
	filter  [1 << filterBits]uint8
	byFirst [256][]anchor
}

func hashThree(four uint32) uint32 { return four * (0x9e3779 << 8) >> (32 - filterBits) }

var anchors = func() *anchorIndex {
	index := new(anchorIndex)
	for _, s := range shape.All {
		for _, prefix := range s.Prefixes {
			fourth := uint8(0xff)
			if len(prefix) > 3 {
				fourth = 1 << (prefix[3] & 7)
			}
			index.filter[hashThree(binary.LittleEndian.Uint32([]byte(prefix+" ")))] |= fourth
			index.byFirst[prefix[0]] = append(index.byFirst[prefix[0]], anchor{prefix, s})
		}
	}
	return index
}()

// next returns the first position in text where a prefix may start, or -1.
func (x *anchorIndex) next(text []byte) int {
	for i := 0; i+4 <= len(text); i++ {
		four := binary.LittleEndian.Uint32(text[i : i+4 : i+4])
		if bits := x.filter[hashThree(four)]; bits != 0 && bits>>(four>>24&7)&1 != 0 {
			return i
		}
	}
	return -1
}

// tokens finds the shapes whose prefix lies in a run.
func (s *search) tokens(run span) {
	for at := max(run.start, s.tokensTo); at < run.end; at = max(at+1, s.tokensTo) {
		i := anchors.next(s.text[at:run.end])
		if i < 0 {
			return
		}
		at += i
		for _, a := range anchors.byFirst[s.text[at]] {
			if hasAt(s.text, at, a.prefix) && s.token(a, at, run) {
				break
			}
		}
	}
}

var bodyBytes = classOf(lowercase, uppercase, digits, "+-./_~=")

// token judges the text at a prefix, and says whether it has the shape.
func (s *search) token(a anchor, at int, run span) bool {
	body := at + len(a.prefix)
	if at-a.shape.Lead < run.start || a.bare() && s.gluedLeft(at-a.shape.Lead) {
		return false
	}
	end := bodyBytes.skip(s.text, body, maxToken)
	if end-at+a.shape.Lead < sieve.MinRun {
		return false
	}
	length := a.shape.MatchBody(s.text[body:end])
	token := span{at - a.shape.Lead, body + length}
	if length == 0 || a.chance() && s.inBlob(a, token) {
		return false
	}
	if a.bare() && capitals.skip(s.text, token.end, 2) == token.end+2 {
		return false
	}
	random := s.text[body:token.end]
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
	case byteAt(s.text, at-2) == '\\' || byteAt(s.text, at-3) == '%':
		return false
	case s.place.binary:
		return alphanumeric[before] && !isLower(before) && alphanumeric[byteAt(s.text, at-2)] && alphanumeric[byteAt(s.text, at-3)]
	}
	return alphanumeric[before] || before == '+'
}

// inBlob says whether a match is a piece of a longer random text.
func (s *search) inBlob(a anchor, token span) bool {
	const reach, enough = 64, 24
	alphabet := urlSafe
	if a.bare() {
		alphabet = anyBase64
	}
	random := 0
	for _, side := range []span{
		{alphabet.skipBack(s.text, token.start, reach), token.start},
		{token.end, alphabet.skip(s.text, token.end, reach)},
	} {
		if text := side.of(s.text); wordiness(text) < 50 && slices.ContainsFunc(text, isUpper) {
			random += len(text)
		}
	}
	return random >= enough
}

// jwtExample starts the token that most docs quote, whose subject is 1234567890.
const jwtExample = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9" + ".eyJzdWIiOiIxMjM0NTY3ODkw"

// published holds the start of the SHA-256 of each value that a vendor ships to all its users.
var published = map[string]string{
	"6a5f78b8b99dd402": "Gemini CLI",
}

func (s *search) identify(of *shape.Shape, token span) identity {
	id := identity{kind: kind{of.ID, of.Title}, sum: sha256.Sum256(token.of(s.text))}
	vendor, isPublished := published[hex.EncodeToString(id.sum[:8])]
	switch {
	case isPublished:
		id.low = "published by its vendor in " + vendor
	case of.Standing == shape.Sandbox:
		id.low = "reaches only the provider's test mode"
	case of.Standing == shape.Publishable && s.place.library:
		id.low = "of a kind that libraries publish, and in a library"
	default:
		id.provider = of.Standing == shape.Live
	}
	return id
}
