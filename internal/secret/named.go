package secret

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/imgharden/imgharden/internal/secret/sieve"
)

const maxName = 100

var (
	nameBytes   = classOf(lowercase, uppercase, digits, "_.-")
	linkBytes   = classOf(" \t\"'`\\=:>]")
	closerBytes = classOf("\"'\\]")
	// What an unquoted value is made of.
	bareBytes      = visibleExcept("\"'`\\")
	shellWordBytes = visibleExcept("\"'`\\;&|<>")
	schemes        = []string{"Bearer ", "bearer ", "Basic ", "basic ", "Token ", "token ", "ApiKey ", "Api-Key "}
)

// namedRun looks back from a run for a secret's name. That costs little enough to do everywhere.
func (s *search) namedRun(run span) {
	if !linkBytes[byteAt(s.text, run.start-1)] || s.place.reading >= settings {
		return
	}
	from := run.start
	if s.place.reading == quiet {
		// Only an AWS secret key is looked for: 40 characters, after a name that ends in "key".
		if run.size() != 40 || byteAt(s.text, linkBytes.skipBack(s.text, from, 40)-1)|0x20 != 'y' {
			return
		}
	}
	for _, scheme := range schemes {
		if hasAt(s.text, run.start-len(scheme), scheme) && linkBytes[byteAt(s.text, run.start-len(scheme)-1)] {
			from -= len(scheme)
		}
	}
	end := linkBytes.skipBack(s.text, from, 40)
	s.named(span{nameBytes.skipBack(s.text, end, maxName), end})
}

// namedValues judges every name in the text, which finds short values and those with punctuation.
func (s *search) namedValues() {
	for at := 0; at < len(s.text); at++ {
		if nameBytes[s.text[at]] {
			name := span{at, nameBytes.skip(s.text, at, len(s.text))}
			at = name.end
			if name.size() <= maxName {
				at = s.named(name)
			}
		}
	}
}

// named judges the value of a name, and returns where to look for the next name.
func (s *search) named(name span) (next int) {
	l, ok := s.linkAfter(name)
	if !ok || name.size() < 2 {
		return name.end
	}
	m := meaningOf(name.of(s.text))
	if m == harmless || s.place.reading == code && l.quote == 0 && m != awsSecretName && m != headerName {
		return name.end
	}
	// A colon or a space also follows a word in a message, or a tag in sudoers.
	weakToo := s.place.reading == logins && l.sign != ' ' ||
		s.place.reading == masking && (l.sign == '=' || l.quote != 0 || s.text[name.start] == '-')
	value := span{l.value, s.valueEnd(name, l)}
	if value.size() > 0 {
		s.judge(m, value, weakToo)
	}
	// A value can hold further names, but a long one is not read again for each of them.
	return max(name.end, value.end-2*maxName)
}

// A link is what joins a name to its value.
type link struct {
	sign  byte // '=', ':' or ' '
	quote byte
	value int // where it starts
}

// linkAfter parses the middle of NAME=value, "name": "value", --name value and the like.
func (s *search) linkAfter(name span) (l link, ok bool) {
	text := s.text
	closed := closerBytes.skip(text, name.end, 4)
	at := blank.skip(text, closed, 40)
	l.sign = byteAt(text, at)
	switch {
	case hasAt(text, at, "=="), hasAt(text, at, "::"), hasAt(text, at, "://"):
		return l, false
	case hasAt(text, at, ":="), hasAt(text, at, "=>"):
		at = blank.skip(text, at+2, 40)
	case l.sign == '=' && s.place.isShell():
		at++
	case l.sign == '=', l.sign == ':':
		at = blank.skip(text, at+1, 40)
	case at > closed && (text[name.start] == '-' || bytes.IndexByte(name.of(text), '_') >= 0) && l.sign != '-':
		l.sign = ' '
	default:
		return l, false
	}
	if hasAt(text, at, `\"`) {
		at++
	}
	if c := byteAt(text, at); c == '"' || c == '\'' {
		l.quote = c
		at++
	}
	for _, scheme := range schemes {
		if hasAt(text, at, scheme) {
			at += len(scheme)
		}
	}
	l.value = at
	return l, true
}

func (s *search) valueEnd(name span, l link) int {
	start := l.value
	quote := l.quote
	text := s.text[:min(len(s.text), start+maxToken)]
	if quote != 0 {
		end := start
		for end < len(text) && text[end] != quote && text[end] >= ' ' && !hasAt(text, end, `\"`) && !hasAt(text, end, `\n`) {
			if text[end] == '\\' && end+1 < len(text) {
				end++
			}
			end++
		}
		return end
	}
	alphabet := bareBytes
	// After these, the name is one of several in a query or a connection string.
	if s.place.isShell() || s.place.reading < settings || strings.IndexByte("?&;", byteAt(text, name.start-1)) >= 0 {
		alphabet = shellWordBytes
	}
	value := text[start:alphabet.skip(text, start, maxToken)]
	if isReference(value) {
		return start + len(value)
	}
	return start + len(bytes.TrimRight(value, ",;)]}"))
}

// judge adds the value of a secret's name, if it is a secret. weakToo accepts one that is not random.
func (s *search) judge(m meaning, at span, weakToo bool) {
	value := at.of(s.text)
	id := identity{kind: namedSecret, guessable: len(value) < sieve.MinRun, low: s.place.example()}
	minLength := minToken
	switch {
	case m == awsSecretName && len(value) == 40 && keyBytes.all(value):
		id.kind = awsSecretKey
		id.low = s.place.fixture
	case s.place.reading == quiet, m == vague && s.place.reading != logins:
		return
	case m == passwordName:
		id.kind = password
		id.guessable = true
		minLength = minPassword
	case m == headerName:
		id.kind = authorization
		id.guessable = true
	case s.place.reading == logins:
		id.kind = login
		minLength = minPassword
	}
	if id.low == "" && s.place.reading == code && id.kind != awsSecretKey {
		id.low = "in source code, where such a value is often public"
	}
	switch {
	case s.place.reading == masking && weakToo:
		if isReference(value) || isSwitch(value) {
			return
		}
	case isPlaceholderLogin(value):
		return
	case !isRandom(value, minLength) && (!weakToo || m != passwordName || !isPassword(value) || s.place.example() != ""):
		return
	}
	id.value = string(value)
	s.add(id, at)
}

// isSwitch recognises the value of a setting about secrets, such as always-auth=true or a file's path.
func isSwitch(value []byte) bool {
	switch strings.ToLower(string(value)) {
	case "true", "false", "yes", "no", "on", "off", "0", "1", "none", "null":
		return true
	}
	return hasAt(value, 0, "/run/") || hasAt(value, 0, "/etc/")
}

// isPlaceholderLogin recognises base64 of "user:password" and its like.
func isPlaceholderLogin(value []byte) bool {
	decoded, err := base64.StdEncoding.AppendDecode(nil, value)
	_, secret, found := bytes.Cut(decoded, []byte(":"))
	return err == nil && found && printable.all(decoded) && len(secret) > 0 && !isPassword(bytes.TrimSpace(secret))
}
