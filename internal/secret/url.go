package secret

import (
	"bytes"
	"strings"

	"github.com/imgharden/imgharden/internal/secret/sieve"
)

const maxAuthority = 4 << 10

var authorityBytes = visibleExcept("/\"'`<>\\")

// userinfo returns what stands between the slashes after a colon and the "@", and the host after it.
func userinfo(text []byte, colon int) (user, host span, ok bool) {
	start := colon + len("://")
	if !hasAt(text, colon, "://") {
		start = colon + len(`:\/\/`)
		if !hasAt(text, colon, `:\/\/`) {
			return span{}, span{}, false
		}
	}
	end := authorityBytes.skip(text, start, maxAuthority)
	at := bytes.LastIndexByte(text[start:end], '@')
	if at <= 0 || !alphanumeric[byteAt(text, colon-1)] {
		return span{}, span{}, false
	}
	return span{start, start + at}, span{start + at + 1, end}, true
}

// url finds the password of the URL whose scheme ends at a colon.
func (s *search) url(colon int) {
	user, host, ok := userinfo(s.text, colon)
	if !ok || host.size() == 0 {
		return
	}
	name, secret, _ := bytes.Cut(user.of(s.text), []byte(":"))
	port := decimal.skip(secret, 0, 5)
	if bytes.ContainsAny(name, "?#,;()[]") || port > 0 && strings.IndexByte("?#,;", byteAt(secret, port)) >= 0 {
		return // the "@" is past the host
	}
	at := span{user.end - len(secret), user.end}
	low := s.place.fixture
	if bytes.Contains(host.of(s.text), []byte("sentry")) && len(name) == 32 && hexadecimal.all(name) {
		low = "a Sentry address, which programs carry to report their errors"
	}
	switch {
	case isRandom(secret, minPassword):
	case isRandom(name, sieve.MinRun) && s.place.reading != quiet: // a token in the user's place
		at = span{user.start, user.start + len(name)}
	case s.place.reading == masking && len(secret) > 0 && !isReference(secret):
	case s.place.reading < code || low != "" || s.place.illustrative || !isPassword(secret) || bytes.Equal(name, secret) || isLocal(host.of(s.text)):
		return
	case s.place.reading < settings:
		low = "a weak password outside a configuration file"
	}
	s.add(identity{kind: urlPassword, guessable: true, low: low, value: string(at.of(s.text))}, at)
}

func isLocal(host []byte) bool {
	name, _, _ := strings.Cut(string(host), ":")
	return name == "localhost" || name == "127.0.0.1" || name == "host" || name == "hostname"
}

// userinfoAround returns the user part that holds a secret, with its "@".
func userinfoAround(text []byte, secret span) (span, bool) {
	start := authorityBytes.skipBack(text, secret.start, maxAuthority)
	for _, colon := range []int{start - len("://"), start - len(`:\/\/`)} {
		if user, _, ok := userinfo(text, colon); ok && user.holds(secret) {
			return span{user.start, user.end + 1}, true
		}
	}
	return span{}, false
}
