package sudoers

import (
	"strings"
)

type tokenKind int

const (
	endOfFile tokenKind = iota
	invalid
	newline
	punctuation // one of ( ) , = : ! += -=
	word
	aliasName
	all
	userGroup
	netgroup
	address
	commandName
	digestName
	digestValue
	tag
	option
	includeKeyword
	aliasKeyword
	defaultsKeyword
	settingName
	// skipped is matched like a token, but never reaches the parser.
	skipped
)

type span struct{ start, end int }

type token struct {
	kind tokenKind
	// text has its quotes and escapes resolved.
	text string
	// args is set for a commandName.
	args string
	line int
	span
}

// A state is one of the start conditions of sudo's scanner. Several can be combined into a set.
type state uint8

const (
	initial state = 1 << iota
	inBinding
	atSetting
	inSetting
	atInclude
	atDigest
	atPath

	general  = initial | inBinding | atDigest | atPath
	anyState = general | atSetting | inSetting | atInclude
)

// A lexer splits a file exactly as sudo does, since a line that only one of the two rejects could
// hide a grant.
type lexer struct {
	content string
	// line is the current line, ending in a newline, and column is the position in it.
	line   string
	column int
	// bounds is where the line lies in content, and number counts from 1.
	bounds span
	number int

	state     state
	continued bool
	digest    string
	// fuel is shared by all the files of a policy. Each token uses some.
	fuel *int
}

func (l *lexer) rest() string { return l.line[l.column:] }

func (l *lexer) offset() int {
	if l.column == len(l.line) {
		return l.bounds.end
	}
	return l.bounds.start + l.column
}

// fill moves to the next line if this one is used up, and reports whether anything is left.
func (l *lexer) fill() bool {
	if l.column < len(l.line) {
		return true
	}
	rest := l.content[l.bounds.end:]
	if rest == "" {
		return false
	}
	length := len(rest)
	if end := strings.IndexByte(rest, '\n'); end >= 0 {
		length = end + 1
	}
	// sudo drops what follows a NUL, and supplies a missing newline.
	l.line, _, _ = strings.Cut(rest[:length], "\x00")
	if !strings.HasSuffix(l.line, "\n") {
		l.line += "\n"
	}
	l.bounds = span{l.bounds.end, l.bounds.end + length}
	l.column = 0
	l.number++
	return true
}

func (l *lexer) next() token {
	for *l.fuel > 0 && l.fill() {
		*l.fuel -= 1 + len(l.rest())/1024
		rule, length := l.longestMatch()
		t := token{kind: rule.kind, text: l.rest()[:length], line: l.number, span: span{start: l.offset()}}
		l.column += length
		if rule.action != nil {
			rule.action(l, &t)
		}
		if t.end == 0 {
			t.end = l.offset()
		}
		if t.kind != skipped {
			return t
		}
	}
	return token{kind: endOfFile, span: span{len(l.content), len(l.content)}}
}

// longestMatch prefers the earlier of two rules that match equally far.
func (l *lexer) longestMatch() (best lexRule, length int) {
	for _, rule := range lexRules {
		if rule.states&l.state != 0 && (l.column == 0 || !rule.lineStart) {
			if n := rule.match(l.rest()); n > length {
				best = rule
				length = n
			}
		}
	}
	return best, length
}

// skip consumes what m matches, and reports whether that was anything.
func (l *lexer) skip(m scanner) bool {
	n := m(l.rest())
	l.column += n
	return n > 0
}

func (l *lexer) take(n int) string {
	l.column += n
	return l.line[l.column-n : l.column]
}

// quoted reads the rest of a string whose opening quote is consumed.
func (l *lexer) quoted(t *token) {
	var text strings.Builder
	t.kind = word
	for l.fill() {
		switch rest := l.rest(); {
		case l.skip(continuation):
			l.continued = true
			if l.fill() {
				l.skip(blanks)
			}
		case rest[0] == '"':
			l.column++
			t.text = text.String()
			l.classifyString(t)
			return
		case lineEnd(rest) > 0:
			l.state = initial
			t.kind = invalid
			return
		case rest[0] == '\r':
			l.column++
			t.kind = invalid
		case strings.HasPrefix(rest, `\"`):
			text.WriteString(l.take(2)[1:])
		default:
			text.WriteString(l.take(1))
		}
	}
	t.kind = invalid
}

func (l *lexer) classifyString(t *token) {
	if l.state == atInclude || l.state == atPath {
		l.state = initial
	}
	switch {
	case t.kind == invalid, t.text == "":
		t.kind = invalid
	case l.state == inSetting:
	case t.text == "%", t.text == "%:", t.text == "+":
		t.kind = invalid
	case t.text[0] == '%':
		t.kind = userGroup
	case t.text[0] == '+':
		t.kind = netgroup
	}
}

// arguments reads what follows the name of a command, up to the end of the command.
func (l *lexer) arguments(t *token) {
	var (
		args   strings.Builder
		spaced bool
	)
	add := func(text string) {
		if spaced && args.Len() > 0 {
			args.WriteByte(' ')
		}
		args.WriteString(text)
		spaced = false
		t.end = l.offset()
	}
	t.end = l.offset()
	for l.fill() {
		rest := l.rest()
		switch n := argument(rest); {
		case l.skip(continuation):
			spaced = true
			l.continued = true
		case l.skip(blanks):
			spaced = true
		case rest == "\r\n":
			// The rule for a line's end wins over the one that finishes the command, so the parser never sees it.
			t.kind = skipped
			return
		case n == 0 && rest[0] != '\\', n == 1 && rest[0] == '=':
			t.args = args.String()
			l.state = initial
			return
		case rest[0] == '^' && args.Len() == 0:
			l.regexArguments(t)
			return
		case n > 0:
			add(l.take(n))
		case strings.IndexByte(`*?[]!^`, rest[1]) >= 0:
			add(l.take(2))
		case strings.IndexByte(":\\,= \t#", rest[1]) >= 0:
			add(l.take(2)[1:])
		default:
			l.column++
			t.kind = invalid
		}
	}
	t.kind = invalid
}

func (l *lexer) regexArguments(t *token) {
	var args strings.Builder
	l.state = initial
	for l.fill() {
		switch rest := l.rest(); {
		case l.skip(continuation):
			if l.fill() {
				l.skip(blanks)
			}
		case rest[0] == '$':
			t.args = args.String() + l.take(1)
			t.end = l.offset()
			l.continued = false
			return
		case strings.IndexByte("#\r\n", rest[0]) >= 0:
			t.kind = invalid
			return
		case rest[0] == '\\':
			args.WriteString(l.take(2))
		default:
			args.WriteString(l.take(1))
		}
	}
	t.kind = invalid
}
