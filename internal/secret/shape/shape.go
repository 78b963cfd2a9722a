// Package shape lists the credentials that can be told by their own characters.
package shape

import (
	"regexp"
	"strings"
	"sync"
)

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

	pattern func() *regexp.Regexp
}

// MatchBody returns the length of the body at the start of text, or 0.
func (s *Shape) MatchBody(text []byte) int { return len(s.pattern().Find(text)) }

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
