package secret

import (
	"bytes"
	"regexp"
	"sync"
)

// byPlace finds what only the kind of file gives away.
func (s *search) byPlace() {
	if s.place.whole {
		s.unarmoredKey()
	}
	if s.place.reading < settings {
		return
	}
	switch s.place.syntax {
	case netrcSyntax:
		for _, entry := range netrcEntries(s.text) {
			s.judge(passwordName, entry.password, true)
		}
	case pgpassSyntax:
		s.captured(pgpassLine())
	case termSyntax:
		s.captured(termLogin())
	case opaqueSyntax:
		s.opaque()
	case xmlSyntax:
		s.captured(xmlPassword())
		s.namedValues()
	case shellSyntax, commandSyntax:
		s.commandPasswords()
		s.namedValues()
	default:
		s.namedValues()
	}
}

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	pgpassLine  = lazyPattern(`(?m)^(?:[^#:\n](?:\\.|[^:\n])*:){4}([^\r\n]+)`)
	termLogin   = lazyPattern(`(?:(?:api|auth|write|read)_key|_token|:password|:passphrase)'?\s*(?:,|=>)?\s*(?:<<)?"([^"\s]+)`)
	xmlPassword = lazyPattern(`(?:<(?:[pP]ass(?:word|phrase)|master)>\s*|key="(?:ClearText)?Password"\s+value=")([^<"\s]+)`)
)

// captured takes the first group of each match for a password.
func (s *search) captured(pattern *regexp.Regexp) {
	holds := func(word string) bool { return bytes.Contains(s.text, []byte(word)) }
	if s.place.syntax == xmlSyntax && !holds("assword") && !holds("assphrase") && !holds("<master>") {
		return
	}
	for _, match := range pattern.FindAllSubmatchIndex(s.text, -1) {
		s.judge(passwordName, span{match[2], match[3]}, s.place.reading == logins)
	}
}

// opaque takes the whole file for a login, which may be encrypted with a key that the image also holds.
func (s *search) opaque() {
	all := span{whitespace.skip(s.text, 0, len(s.text)), whitespace.skipBack(s.text, len(s.text), len(s.text))}
	if all.size() >= minToken && len(s.found) == 0 && !bytes.Contains(s.text, []byte("REDACTED")) &&
		(all.size() > maxName || !isPlaceholder(all.of(s.text))) {
		s.add(identity{kind: login, low: s.place.fixture}, all)
	}
}

// A netrcEntry reaches from "machine" or "default" to its last word.
type netrcEntry struct {
	span
	password span
}

var netrcWord = lazyPattern(`#[^\n]*|"(?:\\.|[^"\\\n])*"|[^\s\x{feff}]+`)

func netrcEntries(text []byte) (entries []netrcEntry) {
	var keyword string // the word whose value comes next
	for _, match := range netrcWord().FindAllIndex(text, -1) {
		word := span{match[0], match[1]}
		name := string(word.of(text))
		switch {
		case keyword == "" && name[0] == '#':
			continue
		case keyword == "" && (name == "machine" || name == "default" || name == "password" && len(entries) == 0):
			entries = append(entries, netrcEntry{span: word})
		case keyword == "" && name != "login" && name != "password" && name != "account" && name != "port", len(entries) == 0:
			continue
		}
		entry := &entries[len(entries)-1]
		entry.end = word.end
		if keyword == "password" {
			entry.password = word
			if name[0] == '"' && len(name) > 1 {
				entry.password = span{word.start + 1, word.end - 1}
			}
		}
		if keyword != "" || name == "default" {
			name = ""
		}
		keyword = name
	}
	return entries
}
