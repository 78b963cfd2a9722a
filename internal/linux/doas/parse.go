package doas

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

type span struct{ start, end int }

// A rule is a line that permits or denies.
type rule struct {
	Rule
	span
	permit bool
	// identity is a user, or a colon and a group.
	identity string
	// target is nil if the rule names none.
	target     *string
	hasCommand bool
	keepEnv    []span
	setEnv     []token
	effective  bool
}

// A token is a word, a keyword or a brace. Its span includes the blanks before it.
type token struct {
	text    string
	keyword bool
	span
}

var keywords = []string{"permit", "deny", "as", "cmd", "args", "nopass", "nolog", "persist", "keepenv", "setenv"}

// parse returns up to limit rules, and the first line with an error, or 0.
func parse(path, content string, limit int) (rules []*rule, badLine int) {
	l := &lexer{content: content}
	for number := 1; l.offset < len(content) && len(rules) < limit; {
		start := l.offset
		tokens, ok := l.line()
		text := content[start:l.offset]
		if len(tokens) > 0 {
			r := &rule{span: span{start, l.offset}}
			r.At = edit.Location{Path: path, Line: number}
			r.source = r
			if r.parse(tokens) {
				r.Text = strings.Join(strings.Fields(strings.ReplaceAll(content[start:tokens[len(tokens)-1].end], "\\\n", "")), " ")
				rules = append(rules, r)
			} else {
				ok = false
			}
		}
		if !ok && badLine == 0 {
			badLine = number
		}
		number += strings.Count(text, "\n")
	}
	return rules, badLine
}

type lexer struct {
	content string
	offset  int
}

// line consumes one logical line. A rule that lacks its final newline is an error to doas.
func (l *lexer) line() (tokens []token, ok bool) {
	const maxTokens = 1 << 16
	ok = true
	continued := false // OpenDoas takes no word after a continuation for a keyword
	for start := l.offset; l.offset < len(l.content); {
		switch c := l.content[l.offset]; c {
		case ' ', '\t':
			l.offset++
		case '\n':
			l.offset++
			return tokens, ok
		case '#':
			comment, _, _ := strings.Cut(l.content[l.offset:], "\n")
			l.offset += len(comment)
		default:
			t, present, valid := l.token()
			t.keyword = t.keyword && (!continued || c == '{' || c == '}')
			continued = !present
			t.span = (span{start, l.offset})
			ok = ok && valid
			if present && len(tokens) < maxTokens {
				tokens = append(tokens, t)
				start = l.offset
			}
		}
	}
	return tokens, ok && tokens == nil
}

// token reports that none is present after a continuation that stands alone.
func (l *lexer) token() (t token, present, valid bool) {
	const maxWord = 1024
	if c := l.content[l.offset]; c == '{' || c == '}' {
		l.offset++
		return token{text: string(c), keyword: true}, true, true
	}
	var (
		word                           []byte
		inQuotes, escaped, quoted, cut bool
	)
	valid = true
scan:
	for ; l.offset < len(l.content); l.offset++ {
		switch c := l.content[l.offset]; {
		case c == 0:
			valid = false
			escaped = false
		case c == '\n' && escaped:
			valid = valid && !inQuotes
			escaped = false
			cut = true
		case escaped:
			word = append(word, c)
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			inQuotes = !inQuotes
			quoted = true
		case c == '\n', !inQuotes && strings.IndexByte("{}# \t", c) >= 0:
			break scan
		default:
			word = append(word, c)
		}
	}
	t = token{text: string(word), keyword: !quoted && !cut && slices.Contains(keywords, string(word))}
	return t, len(word) > 0 || quoted, valid && !inQuotes && !escaped && len(word) < maxWord
}

type cursor []token

func (c *cursor) keyword(name string) bool {
	found := len(*c) > 0 && (*c)[0].keyword && (*c)[0].text == name
	if found {
		*c = (*c)[1:]
	}
	return found
}

func (c *cursor) word() (string, bool) {
	if len(*c) == 0 || (*c)[0].keyword {
		return "", false
	}
	text := (*c)[0].text
	*c = (*c)[1:]
	return text, true
}

func (r *rule) parse(c cursor) (ok bool) {
	r.permit = c.keyword("permit")
	if r.permit && !r.parseOptions(&c) || !r.permit && !c.keyword("deny") {
		return false
	}
	r.identity, ok = c.word()
	if ok && c.keyword("as") {
		r.target = new(string)
		*r.target, ok = c.word()
	}
	r.hasCommand = ok && c.keyword("cmd")
	if r.hasCommand {
		r.Command, ok = c.word()
		if ok && c.keyword("args") {
			r.Args = []string{}
			for arg, more := c.word(); more; arg, more = c.word() {
				r.Args = append(r.Args, arg)
			}
		}
	}
	return ok && len(c) == 0
}

func (r *rule) parseOptions(c *cursor) bool {
	var persist, hasSetEnv bool
	for len(*c) > 0 {
		switch at := (*c)[0].span; {
		case c.keyword("nopass"):
			r.NoPassword = true
		case c.keyword("persist"):
			persist = true
		case c.keyword("nolog"):
		case c.keyword("keepenv"):
			r.KeepEnv = true
			r.keepEnv = append(r.keepEnv, at)
		case c.keyword("setenv"):
			if hasSetEnv || !c.keyword("{") {
				return false
			}
			for len(*c) > 0 && !(*c)[0].keyword {
				r.setEnv = append(r.setEnv, (*c)[0])
				*c = (*c)[1:]
			}
			hasSetEnv = true
			if !c.keyword("}") {
				return false
			}
		default:
			return !persist || !r.NoPassword
		}
	}
	return false
}
