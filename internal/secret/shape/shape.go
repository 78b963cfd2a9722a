// Package shape lists the credentials that can be told by their own characters.
//
// The formats are those that providers document, or that Betterleaks, Kingfisher, TruffleHog,
// OSV-SCALIBR and Microsoft's security utilities record for them.
package shape

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// All lists the shapes. Of two that match at one place, the first counts.
//
// A body gives the exact length where there is one: a compiler packs strings end to end, and
// only the token may be overwritten. In text, a match extends to the end of its word.
var All = func() []*Shape {
	for _, s := range further {
		s.KeepsContextKind = true
	}
	return slices.Concat(core, further)
}()

// A Standing says how much a match proves.
type Standing uint8

// The standings.
const (
	// Live is a provider's token, and a finding wherever it is.
	Live Standing = iota
	// Publishable is a value that libraries also ship on purpose, or quote in their docs.
	Publishable
	// Sandbox is a token that reaches only a provider's test mode.
	Sandbox
)

// A Shape describes one kind of token: Lead characters, one of the Prefixes, then the Body.
type Shape struct {
	ID, Title string
	// Prefixes have at least three characters, and lie in a run of at least 20 token characters.
	Prefixes []string
	// Body is a regular expression.
	Body string
	// Lead counts the random characters before the prefix, for a token with its marker inside.
	Lead     int
	Standing Standing
	// KeepsContextKind says that a token which its context gives away too keeps that detector's kind.
	// Stored fingerprints hold the kind, so a shape must not change it for what was found without it.
	KeepsContextKind bool

	pattern func() *regexp.Regexp
}

// MatchBody returns the length of the body at the start of text, or 0.
func (s *Shape) MatchBody(text []byte) int { return len(s.pattern().Find(text)) }

var (
	validID     = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)
	validPrefix = regexp.MustCompile(`^[\w+./~-]{3,64}$`)
)

// New returns a shape of the user's own.
func New(id, title, prefix, body string) (*Shape, error) {
	const longestBody = 500
	pattern, err := regexp.Compile(body)
	switch {
	case !validID.MatchString(id):
		return nil, errors.New("the ID must be lower case letters, digits and hyphens")
	case !validPrefix.MatchString(prefix):
		return nil, errors.New("the prefix must be 3 to 64 letters, digits or any of _-+./~")
	case err != nil:
		return nil, fmt.Errorf("the body: %w", err)
	case len(body) > longestBody:
		return nil, fmt.Errorf("the body is longer than %d characters", longestBody)
	case pattern.MatchString(""):
		return nil, errors.New("the body matches the empty text")
	}
	s := token(id, title, prefix, body)
	s.KeepsContextKind = true
	return s, nil
}

// token takes prefixes with spaces between them.
func token(id, title, prefixes, body string) *Shape {
	return &Shape{
		ID: id, Title: title, Prefixes: strings.Fields(prefixes), Body: body,
		pattern: sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + body + `)`) }),
	}
}

func (s *Shape) after(lead int) *Shape {
	s.Lead = lead
	return s
}

func (s *Shape) as(standing Standing) *Shape {
	s.Standing = standing
	return s
}
