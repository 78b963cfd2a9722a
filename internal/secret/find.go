package secret

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/secret/sieve"
)

// maxEncodings bounds how many layers of base64 and UTF-16 are taken off.
const maxEncodings = 4

type span struct{ start, end int }

func (s span) of(text []byte) []byte { return text[s.start:s.end] }
func (s span) holds(o span) bool     { return s.start <= o.start && o.end <= s.end }
func (s span) size() int             { return s.end - s.start }

// compareSpans orders by start, and puts a span before those that it holds.
func compareSpans(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) }

type edit struct {
	span
	text string
}

// A kind names a detector.
type kind struct{ id, title string }

// The kinds that have no entry in the table of shapes.
var (
	privateKey    = kind{"private-key", "private key"}
	awsSecretKey  = kind{"aws-secret-key", "AWS secret access key"}
	urlPassword   = kind{"url-password", "password in a URL"}
	authorization = kind{"authorization", "Authorization header"}
	password      = kind{"password", "password"}
	namedSecret   = kind{"named-secret", "random value with a secret's name"}
	login         = kind{"login", "saved login"}
)

// An identity is what a finding keeps on its way out of an encoding.
type identity struct {
	kind
	sum       [sha256.Size]byte
	guessable bool // from its sum, which must therefore not be shown
	provider  bool
	// weak marks a password that is a plain word.
	weak bool
	// keepsContextKind is that of the token's shape.
	keepsContextKind bool
	low              string
	// value is set if only the context told the secret, so that its bare repeats must be looked for.
	value string
}

// A finding is one occurrence of a secret in a text.
type finding struct {
	identity
	span
	// edits remove it. They keep the text's length, unless [plan] replaced them.
	edits []edit
}

// A finder searches texts, and keeps the buffers of each layer of encoding.
type finder struct {
	layers [maxEncodings + 1]layer
	// inflated counts the bytes of compressed data that were found in base64.
	inflated int64
}

type layer struct {
	sieve   sieve.Sieve
	decoded []byte
}

// A search is the work on one text.
type search struct {
	finder *finder
	depth  int
	place  place
	text   []byte

	found    []finding
	openings []opening
	// The text before these positions has been taken as base64, as compressed data, as a token and as a key.
	decodedTo, inflatedTo, tokensTo, keysTo int
}

// find returns the secrets in all of text, in order and without overlaps.
func (f *finder) find(text []byte, p place) []finding {
	s := search{finder: f, place: p, text: text}
	return s.run(span{0, len(text)})
}

// run looks for secrets that start within part. The rest of the text is their context.
func (s *search) run(part span) []finding {
	sieve := &s.finder.layers[s.depth].sieve
	sieve.Load(part.of(s.text))
	for start, end := range sieve.Runs() {
		run := span{part.start + start, part.start + end}
		s.tokens(run)
		s.base64(run)
		s.namedRun(run)
	}
	for at := range sieve.Marks() {
		at += part.start
		switch s.text[at] {
		case ':':
			s.url(at)
		case '-':
			s.armoredKey(at)
		default:
			s.archive(at)
		}
	}
	for at := sieve.NextWide(0); at >= 0; {
		at = sieve.NextWide(s.wide(part.start+at) - part.start)
	}
	s.byPlace()
	s.repeats()
	return s.merged()
}

// inside searches text that was decoded from the text of s.
func (s *search) inside(decoded []byte, p place) []finding {
	inner := search{finder: s.finder, depth: s.depth + 1, place: p, text: decoded}
	return inner.run(span{0, len(decoded)})
}

func (s *search) add(id identity, at span) {
	if id.sum == [sha256.Size]byte{} {
		id = identified(id, at.of(s.text))
	}
	s.found = append(s.found, finding{id, at, []edit{overwrite(at)}})
}

// overwrite fills a span with letters, which are valid wherever a token was.
func overwrite(at span) edit {
	const word = "REDACTED"
	if at.size() < len(word) {
		return edit{at, strings.Repeat("x", at.size())}
	}
	return edit{at, word + strings.Repeat("x", at.size()-len(word))}
}

// repeats adds the other places where a random value stands that its context gave away.
func (s *search) repeats() {
	const maxValues = 64
	seen := map[string]bool{}
	for _, f := range s.found {
		if f.low != "" || seen[f.value] || !isRandom([]byte(f.value), minPassword) {
			continue
		}
		seen[f.value] = true
		if len(seen) > maxValues {
			return
		}
		for _, at := range occurrences(s.text, f.value) {
			if at != f.span {
				s.add(f.identity, at)
			}
		}
	}
}

func occurrences(text []byte, value string) (all []span) {
	for from, wanted := 0, []byte(value); ; {
		i := bytes.Index(text[from:], wanted)
		if i < 0 {
			return all
		}
		from += i + len(value)
		all = append(all, span{from - len(value), from})
	}
}

// merged makes one finding of those that overlap. It is named after the more telling one, and
// covers both.
func (s *search) merged() []finding {
	slices.SortStableFunc(s.found, func(a, b finding) int { return compareSpans(a.span, b.span) })
	merged := s.found[:0]
	for _, next := range s.found {
		if len(merged) == 0 || merged[len(merged)-1].end <= next.start {
			merged = append(merged, next)
			continue
		}
		last := &merged[len(merged)-1]
		if next.rank() > last.rank() {
			last.identity = next.over(last.identity)
		} else {
			last.identity = last.over(next.identity)
		}
		if next.end > last.end {
			last.edits = append(slices.Clip(last.edits), editsFrom(next.edits, last.end)...)
			last.end = next.end
		}
	}
	return merged
}

// rank prefers a shape to a context, since it knows more: also that a value is published.
func (id identity) rank() int {
	if id.weak {
		return -1
	}
	rank := 0
	if id.value == "" {
		rank += 4
	}
	if id.low == "" {
		rank += 2
	}
	if id.provider {
		rank++
	}
	return rank
}

// over returns the identity of a finding that outranks another at the same place.
func (id identity) over(other identity) identity {
	if id.keepsContextKind && other.value != "" && !other.weak {
		other.title = id.title
		other.low = id.low
		other.provider = id.provider
		return other
	}
	return id
}

// editsFrom cuts off what same-length edits do before a position.
func editsFrom(edits []edit, from int) (rest []edit) {
	for _, e := range edits {
		if cut := max(from-e.start, 0); e.end > from {
			rest = append(rest, edit{span{e.start + cut, e.end}, e.text[cut:]})
		}
	}
	return rest
}
