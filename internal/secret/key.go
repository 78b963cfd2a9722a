package secret

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"strings"
)

const (
	maxKey     = 24 << 10
	minKeyBody = 60 // an Ed25519 key in PKCS #8 takes 64 characters
)

var (
	labelBytes = classOf(uppercase, digits, " ")
	keyBytes   = classOf(lowercase, uppercase, digits, "+/=")
)

// armoredKey finds a PEM, OpenSSH or OpenPGP private key whose "-BEGIN" is at a position. Its lines
// may be escaped, indented, quoted or joined, as they are in JSON, YAML and source code.
func (s *search) armoredKey(at int) {
	const begin, dashes = "-----BEGIN ", "-----"
	start := at - len(dashes) + 1
	if start < s.keysTo || !hasAt(s.text, start, begin) {
		return
	}
	label := span{start + len(begin), labelBytes.skip(s.text, start+len(begin), 40)}
	if !bytes.Contains(label.of(s.text), []byte("PRIVATE KEY")) || !hasAt(s.text, label.end, dashes) {
		return
	}
	pieces := []span{{start, label.end + len(dashes)}}
	lines, next := s.keyLines(pieces[0].end)
	footer := "-----END " + string(label.of(s.text)) + dashes
	closed := hasAt(s.text, next, footer)
	// Without a footer, short pieces at the end are whatever followed the key.
	for !closed && len(lines) > 0 && lines[len(lines)-1].size() < minToken {
		lines = lines[:len(lines)-1]
	}
	var body []byte
	for _, line := range lines {
		body = append(body, line.of(s.text)...)
	}
	if !isKeyBody(body, closed) {
		return
	}
	pieces = append(pieces, lines...)
	if closed {
		pieces = append(pieces, span{next, next + len(footer)})
	}
	key := finding{identity: s.keyIdentity(body), span: span{start, pieces[len(pieces)-1].end}}
	for _, piece := range pieces {
		key.edits = append(key.edits, overwrite(piece))
	}
	s.found = append(s.found, key)
	s.keysTo = key.end
}

var armorHeader = lazyPattern(`^(?:Proc-Type: *4,\w+|DEK-Info: *[\w-]+,\w+|(?:Version|Comment|Charset): [^\n\\&]*)`)

// keyLines collects the pieces of base64 from a position on, and returns where they stop.
func (s *search) keyLines(from int) (lines []span, next int) {
	const maxGap = 120
	text := s.text[:min(len(s.text), from+maxKey)]
	for at := from; at < len(text) && at-from <= maxGap; {
		end := keyBytes.skip(text, at, maxKey)
		switch c := text[at]; {
		case hasAt(text, at, "-----") || !printable[c]:
			return lines, at
		case c == '\\' && strings.IndexByte("nrt", byteAt(text, at+1)) >= 0:
			at += 2
		case hasAt(text, at, "&#") || hasAt(text, at, "%0"): // a line end in XML or in a URL
			at = min(at+len("%0A"), len(text))
			if c == '&' {
				at = alphanumeric.skip(text, at, 2)
			}
		case end == at:
			at++
		case len(lines) == 0 && (byteAt(text, end) == ':' || byteAt(text, end) == '-' && byteAt(text, end+1) != '-'):
			header := armorHeader().Find(text[at:min(len(text), at+200)])
			if header == nil {
				return nil, at
			}
			at += len(header)
			from = at
		case isKeyJoint(text, span{at, end}):
			at = end
		default:
			lines = append(lines, span{at, end})
			at = end
			from = end
		}
	}
	return lines, from
}

// isKeyJoint recognises what source code puts between a key's lines: an operator, a comment's
// slashes or a string's prefix.
func isKeyJoint(text []byte, piece span) bool {
	before := byteAt(text, piece.start-1)
	after := byteAt(text, piece.end)
	switch string(piece.of(text)) {
	case "+", "//", "///", "+=":
		return whitespace[after] || after == '"' || after == '\'' || before == '"'
	case "b", "r", "u":
		return whitespace[before] && (after == '"' || after == '\'')
	}
	return false
}

func isKeyBody(body []byte, closed bool) bool {
	if len(body) < minKeyBody || wordiness(body) >= 60 || bytes.Contains(body, []byte("EXAMPLE")) {
		return false
	}
	if closed && hasAt(body, 0, "MII") && len(body) < 2*minKeyBody {
		return false // it declares hundreds of bytes, and a doc has cut it off before the private part
	}
	if closed {
		// The start of a key is structure, full of repeats, but its second half is not.
		return !bytes.Contains(bytes.ToLower(body), []byte("xxxxxxxx")) && !bytes.HasPrefix(body, []byte("REDACTED")) && !isUniform(body)
	}
	// A fragment needs the start of a DER sequence or of OpenSSH's format, and more than a doc would quote.
	return len(body) >= 2*minKeyBody && (body[0] == 'M' || hasAt(body, 0, "b3BlbnNzaC1rZXk")) || hasAt(body, 0, "MC4CAQAwBQYDK2V")
}

func isUniform(body []byte) bool {
	var seen class
	distinct := 0
	for _, c := range body {
		if !seen[c] {
			seen[c] = true
			distinct++
		}
	}
	return distinct < 16
}

const snakeoil = "/etc/ssl/private/ssl-cert-snakeoil.key"

func (s *search) keyIdentity(body []byte) identity {
	id := identified(identity{kind: privateKey, low: s.place.fixture}, body)
	if s.place.path == snakeoil {
		id.low = "Debian's snakeoil key, which nobody trusts"
	}
	return id
}

// unarmoredKey finds a file that is one private key in DER or in PuTTY's format.
func (s *search) unarmoredKey() {
	if hasAt(s.text, 0, "PuTTY-User-Key-File-") && bytes.Contains(s.text, []byte("\nPrivate-Lines:")) || isDERKey(s.text) {
		s.add(s.keyIdentity(base64.StdEncoding.AppendEncode(nil, s.text)), span{0, len(s.text)})
	}
}

func isDERKey(der []byte) bool {
	// Each form is a sequence that starts with a one-byte version.
	const sequence, version = 0x30, "\x02\x01"
	if byteAt(der, 0) != sequence || len(der) > maxKey || !hasAt(der, 2, version) && !hasAt(der, 3, version) && !hasAt(der, 4, version) {
		return false
	}
	_, pkcs8 := x509.ParsePKCS8PrivateKey(der)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(der)
	_, sec1 := x509.ParseECPrivateKey(der)
	return pkcs8 == nil || pkcs1 == nil || sec1 == nil
}
