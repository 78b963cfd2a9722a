package sudoers

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
)

// A lexRule is one kind of token. The action runs once the match is consumed.
type lexRule struct {
	states    state
	lineStart bool
	kind      tokenKind
	match     scanner
	action    func(*lexer, *token)
}

const (
	ipv4 = `(?:(?:1?\d{1,2}|2[0-4]\d|25[0-5])\.){3}(?:1?\d{1,2}|2[0-4]\d|25[0-5])`
	ipv6 = `(?:(?:[[:xdigit:]]{0,4}:){2,7}[[:xdigit:]]{0,4}|(?:[[:xdigit:]]{0,4}:){2,6}:` + ipv4 + `)`

	digits    = "0123456789"
	hexDigits = digits + "abcdefABCDEF"
	upper     = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lower     = "abcdefghijklmnopqrstuvwxyz"
)

var (
	blanks       = runOf(" \t")
	lineEnd      = literal("\n", "\r\n")
	continuation = sequence(literal(`\`), optional(blanks), lineEnd)
	argument     = runUntil("#\\:, \t\r\n", nil)
	plainWord    = runUntil("#>!=:,() \t\r\n\\\"", func(c byte) bool { return c != '\t' && c != '\n' })
	numericID    = sequence(literal("#", "#-"), runOf(digits))
	wordOrID     = longest(plainWord, numericID)
	pathName     = sequence(literal("/"), runUntil(",:=\\ \t\r\n#", func(c byte) bool { return strings.IndexByte(",:= \t#", c) >= 0 }))
	settingValue = runUntil("#=, \t\r\n\\\"", func(c byte) bool { return c != '\r' && c != '\n' })
	binding      = sequence(literal(":", "@", ">", "!"), optional(blanks), optional(runOf("!")), optional(literal(`"`)), wordOrID)
	addresses    = expression(ipv4 + `(?:/(?:` + ipv4 + `|[12]?\d|3[0-2]))?|` + ipv6 + `(?:/(?:` + ipv6 + `|[1-9]?\d|1[01]\d|12[0-8]))?`)
	commentStart = regexp.MustCompile(`^#(?:-[^\r\n0-9]|[^\r\n0-9-]|\r?\n)`)
	escape       = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|.)`)
	pathEscape   = regexp.MustCompile(`\\([,:= \t#])`)

	digestSizes = map[string]int{"sha224": sha256.Size224, "sha256": sha256.Size, "sha384": sha512.Size384, "sha512": sha512.Size}
)

// lexRules is in the order of sudo's scanner.
var lexRules = []lexRule{
	{inBinding, false, punctuation, sequence(optional(blanks), literal(","), optional(blanks)), trimToken},
	{inBinding, false, skipped, blanks, enter(atSetting)},
	{atSetting, false, settingName, runOf(lower + "_"), enter(inSetting)},
	{inSetting, false, punctuation, literal(","), enter(atSetting)},
	{inSetting, false, punctuation, literal("=", "+=", "-="), nil},
	{inSetting, false, word, unless("!", settingValue), unescapeToken},
	{atDigest, false, digestValue, runOf(upper + lower + digits + "+/="), (*lexer).checkDigest},

	{initial, false, includeKeyword, literal("@include", "@includedir"), (*lexer).startInclude},
	{initial, true, includeKeyword, sequence(literal("#include", "#includedir"), blanks, wholeLine), (*lexer).startInclude},
	{initial, true, defaultsKeyword, sequence(optional(blanks), literal("Defaults"), optional(binding)), (*lexer).startDefaults},
	{
		initial, true, aliasKeyword,
		sequence(optional(blanks), literal("Host", "Cmnd", "Cmd", "User", "Runas"), literal("_Alias")), (*lexer).startStatement,
	},
	{general, false, tag, sequence(literal(tagNames()...), optional(blanks), literal(":")), trimTag},
	{initial | inBinding, false, invalid, literal("+", "%", "%:"), nil},
	{general, false, netgroup, sequence(literal("+"), plainWord), unescapeToken},
	{general, false, userGroup, sequence(literal("%", "%:"), wordOrID), unescapeToken},
	{general, false, address, func(s string) int { return addresses(s[:runOf(hexDigits+":./")(s)]) }, checkAddress},
	{general, false, all, literal("ALL"), nil},
	{initial, false, option, literal("TIMEOUT", "NOTBEFORE", "NOTAFTER"), nil},
	{initial, false, option, literal("CWD", "CHROOT"), enter(atPath)},
	{general, false, aliasName, unless(digits+"_", runOf(upper+digits+"_")), nil},
	{inBinding, false, commandName, longest(pathName, regexName, literal(sudoedit)), nameCommand},
	{general, false, digestName, literal("sha224", "sha256", "sha384", "sha512"), (*lexer).startDigest},
	{general, false, commandName, literal(sudoedit), (*lexer).readCommand},
	{atPath, false, word, longest(pathName, plainWord), (*lexer).finishWord},
	{general, false, commandName, longest(pathName, regexName), (*lexer).readCommand},
	{initial | inBinding | inSetting | atInclude | atPath, false, word, literal(`"`), (*lexer).quoted},
	{initial | inBinding, false, word, wordOrID, unescapeToken},
	{atInclude, false, word, includePath, (*lexer).finishWord},
	{general, false, punctuation, literal("(", ")", ",", "=", ":"), nil},
	{anyState, false, punctuation, runOf("!"), cancelNegations},
	{anyState, false, newline, lineEnd, (*lexer).endLine},
	{anyState, false, skipped, blanks, nil},
	{anyState, false, skipped, continuation, func(l *lexer, _ *token) { l.continued = true }},
	{initial | atSetting | inSetting, false, newline, comment, (*lexer).endLine},
	{initial | atSetting | inSetting, false, invalid, literal("#"), (*lexer).checkFinalComment},
	{anyState, false, invalid, func(string) int { return 1 }, nil},
}

func enter(s state) func(*lexer, *token) { return func(l *lexer, _ *token) { l.state = s } }

func trimToken(_ *lexer, t *token) { t.text = strings.Trim(t.text, " \t") }

func trimTag(_ *lexer, t *token) { t.text = strings.TrimRight(t.text, " \t:") }

func unescapeToken(_ *lexer, t *token) {
	if !strings.Contains(t.text, `\`) {
		return
	}
	t.text = escape.ReplaceAllStringFunc(t.text, func(match string) string {
		if decoded, err := hex.DecodeString(match[2:]); match[1] == 'x' && err == nil && len(decoded) == 1 {
			return string(decoded)
		}
		return match[1:]
	})
	t.text, _, _ = strings.Cut(t.text, "\x00")
}

func cancelNegations(_ *lexer, t *token) {
	if len(t.text)%2 == 0 {
		t.kind = skipped
	}
	t.text = "!"
}

func checkAddress(_ *lexer, t *token) {
	for part := range strings.SplitSeq(t.text, "/") {
		if strings.Index(part, "::") != strings.LastIndex(part, "::") {
			t.kind = invalid
		}
	}
}

func nameCommand(_ *lexer, t *token) {
	switch {
	case t.text[0] == '^':
	case strings.HasSuffix(t.text, "/"+sudoedit):
		t.text = sudoedit
	default:
		t.text = pathEscape.ReplaceAllString(t.text, "$1")
	}
}

func (l *lexer) readCommand(t *token) {
	nameCommand(l, t)
	if !strings.HasSuffix(t.text, "/") {
		l.arguments(t)
	}
}

func (l *lexer) finishWord(t *token) {
	unescapeToken(l, t)
	l.state = initial
}

func (l *lexer) endLine(*token) {
	l.state = initial
	l.continued = false
}

// checkFinalComment lets a # that starts no comment end the entry if the file has no newline after it.
func (l *lexer) checkFinalComment(t *token) {
	if l.content[l.bounds.end-1] != '\n' {
		t.kind = newline
	}
}

// startStatement rejects a keyword on a line that continues another.
func (l *lexer) startStatement(t *token) {
	trimToken(l, t)
	if l.continued {
		t.kind = invalid
	}
}

func (l *lexer) startInclude(t *token) {
	keyword := literal("include", "includedir")(t.text[1:]) + 1
	l.column -= len(t.text) - keyword
	t.text = t.text[1:keyword]
	l.startStatement(t)
	if t.kind != invalid {
		l.state = atInclude
	}
}

// startDefaults leaves the token as the character that starts the binding, or empty.
func (l *lexer) startDefaults(t *token) {
	l.startStatement(t)
	if t.kind == invalid {
		return
	}
	l.state = inBinding
	l.column = blanks(l.line) + len("Defaults")
	t.text = t.text[len("Defaults"):]
	if t.text != "" {
		t.text = l.take(1)
		l.skip(blanks)
	}
}

func (l *lexer) startDigest(t *token) {
	l.state = atDigest
	l.digest = t.text
}

// checkDigest drops a value of the wrong length, as sudo does.
func (l *lexer) checkDigest(t *token) {
	size := digestSizes[l.digest]
	want := base64.RawStdEncoding.EncodedLen(size)
	if runOf(hexDigits)(t.text) == len(t.text) {
		want = hex.EncodedLen(size)
	} else if strings.HasSuffix(t.text, "=") {
		want = base64.StdEncoding.EncodedLen(size)
	}
	l.state = initial
	if len(t.text) != want {
		t.kind = skipped
	}
}

// comment does not match a # before a number, which is an ID.
func comment(s string) int {
	if s[0] == '#' && commentStart.MatchString(s[:min(len(s), 8)]) {
		return len(s)
	}
	return 0
}

// regexName matches from ^ to the last $ that no bare # or $ precedes.
func regexName(s string) (length int) {
	if s[0] != '^' {
		return 0
	}
	for i := 1; i < len(s) && s[i] != '\r'; i++ {
		if s[i] == '$' {
			length = i + 1
		}
		if (s[i] == '$' || s[i] == '#') && s[i-1] != '\\' {
			break
		}
	}
	return length
}

func includePath(s string) int {
	if s[0] == '"' {
		return 0
	}
	for i := range len(s) {
		escaped := i > 1 && s[i-1] == '\\' && (s[i] == ' ' || s[i] == '\t')
		if strings.IndexByte(" \t\r\n\v\f", s[i]) >= 0 && !escaped {
			return i
		}
	}
	return len(s)
}
