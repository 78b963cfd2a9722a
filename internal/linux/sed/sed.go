// Package sed applies the sed scripts that builds and entrypoints use: s, d, a, i, c and p, with addresses.
// They edit sudoers, PAM files and the settings of services, so the result matters. Any other script is an
// error, and so are all that run a command or open a file.
package sed

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxOutput stops a script that multiplies its input.
const maxOutput = 8 << 20

var errUnsupported = errors.New("the sed script is not understood")

type command struct {
	// from and to are nil if they are not given.
	from, to address
	negated  bool
	inRange  bool

	verb    byte
	text    string
	pattern *regexp.Regexp
	global  bool
	// prints is the flag p of a substitution.
	prints bool
}

type address func(line string, number int, last bool) bool

// A Script is a list of commands that only change the text which passes through them.
type Script struct {
	commands []*command
	// Quiet is sed's option -n.
	Quiet bool
}

// Parse reads a script.
func Parse(script string, extended bool) (*Script, error) {
	p := parser{rest: script, extended: extended}
	commands, err := p.commands()
	return &Script{commands: commands}, err
}

// Insertions returns the text that the script may add.
func (s *Script) Insertions() (texts []string) {
	for _, c := range s.commands {
		texts = append(texts, reference.ReplaceAllString(c.text, ""))
	}
	return texts
}

var reference = regexp.MustCompile(`\$\{\d\}`)

// Apply returns what a script makes of input, or an error if that is not known.
func Apply(script string, extended bool, input string) (string, error) {
	s, err := Parse(script, extended)
	if err != nil {
		return "", err
	}
	return s.Apply(input)
}

// Apply returns what the script makes of input.
func (s *Script) Apply(input string) (string, error) {
	for _, c := range s.commands {
		c.inRange = false
	}
	var out strings.Builder
	lines := slices.Collect(strings.Lines(input))
	for i, line := range lines {
		text, err := s.cycle(line, i+1, i == len(lines)-1)
		out.WriteString(text)
		if err != nil || out.Len() > maxOutput {
			return "", errUnsupported
		}
	}
	return out.String(), nil
}

func (s *Script) cycle(line string, number int, last bool) (string, error) {
	line, terminated := strings.CutSuffix(line, "\n")
	var before, after string
	for _, c := range s.commands {
		if c.selects(line, number, last) == c.negated {
			continue
		}
		switch c.verb {
		case 's':
			if (len(line)+1)*(len(c.text)+1) > maxOutput {
				return "", errUnsupported
			}
			matched := c.pattern.MatchString(line)
			line = c.substitute(line)
			if matched && c.prints {
				before += line + "\n"
			}
		case 'p':
			before += line + "\n"
		case 'i':
			before += c.text + "\n"
		case 'a':
			after += c.text + "\n"
		case 'c':
			if !c.inRange {
				before += c.text + "\n"
			}
			return before + after, nil
		case 'd':
			return before + after, nil
		}
	}
	if s.Quiet {
		return before + after, nil
	}
	if terminated || after != "" {
		line += "\n"
	}
	return before + line + after, nil
}

func (c *command) selects(line string, number int, last bool) bool {
	switch {
	case c.from == nil:
		return true
	case c.inRange:
		c.inRange = !c.to(line, number, last)
		return true
	case !c.from(line, number, last):
		return false
	}
	c.inRange = c.to != nil && !c.to("\x00", number, last) // only a line number can end a range at its start
	return true
}

func (c *command) substitute(line string) string {
	if c.global {
		return c.pattern.ReplaceAllString(line, c.text)
	}
	match := c.pattern.FindStringSubmatchIndex(line)
	if match == nil {
		return line
	}
	return line[:match[0]] + string(c.pattern.ExpandString(nil, c.text, line, match)) + line[match[1]:]
}

type parser struct {
	rest     string
	extended bool
	// recent is what an empty expression stands for.
	recent *regexp.Regexp
	err    error
}

func (p *parser) commands() (commands []*command, err error) {
	for p.skip("; \t\n"); p.rest != "" && p.err == nil; p.skip("; \t\n") {
		c := &command{from: p.address()}
		if c.from != nil && p.accept(",") {
			c.to = p.address()
			if c.to == nil {
				return nil, errUnsupported
			}
		}
		p.skip(" ")
		c.negated = p.accept("!")
		p.skip(" ")
		if p.rest == "" {
			return nil, errUnsupported
		}
		c.verb = p.rest[0]
		p.rest = p.rest[1:]
		switch c.verb {
		case 'd', 'p':
		case 's':
			p.substitution(c)
		case 'a', 'i', 'c':
			p.skip(" ")
			_ = p.accept("\\\n") || p.accept(`\`)
			c.text = unescape(p.until('\n', false), func(escaped string) string { return escaped })
		default:
			return nil, errUnsupported
		}
		commands = append(commands, c)
	}
	return commands, p.err
}

func (p *parser) skip(set string) (skipped string) {
	rest := strings.TrimLeft(p.rest, set)
	skipped = p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return skipped
}

func (p *parser) accept(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

func (p *parser) address() address {
	if digits := p.skip("0123456789"); digits != "" {
		wanted, err := strconv.Atoi(digits)
		if err != nil || wanted == 0 {
			p.err = errUnsupported
		}
		return func(_ string, number int, _ bool) bool { return number == wanted }
	}
	if p.accept("$") {
		return func(_ string, _ int, last bool) bool { return last }
	}
	if !strings.HasPrefix(p.rest, "/") && (len(p.rest) < 2 || !p.accept(`\`)) {
		return nil
	}
	delimiter := p.rest[0]
	p.rest = p.rest[1:]
	pattern := p.compile(p.until(delimiter, true), p.accept("I"))
	return func(line string, _ int, _ bool) bool { return line != "\x00" && pattern.MatchString(line) }
}

func (p *parser) substitution(c *command) {
	if p.rest == "" {
		p.err = errUnsupported
		return
	}
	delimiter := p.rest[0]
	p.rest = p.rest[1:]
	pattern := p.until(delimiter, true)
	replacement := p.until(delimiter, false)
	flags := p.skip("gIip")
	c.pattern = p.compile(pattern, strings.ContainsAny(flags, "Ii"))
	c.global = strings.Contains(flags, "g")
	c.text = template(replacement)
	c.prints = strings.Contains(flags, "p")
	p.skip(" ")
	if p.rest != "" && p.rest[0] != ';' && p.rest[0] != '\n' {
		p.err = errUnsupported
	}
}

// until consumes the text up to a delimiter, and the delimiter.
func (p *parser) until(delimiter byte, isPattern bool) string {
	var text strings.Builder
	for p.rest != "" {
		token := nextToken(p.rest)
		if token[0] == '[' && !isPattern {
			token = "["
		}
		p.rest = p.rest[len(token):]
		switch {
		case len(token) == 1 && token[0] == delimiter:
			return text.String()
		case isPattern && token == `\|` && delimiter == '|' && !p.extended:
			token = "|"
		}
		text.WriteString(token)
	}
	if delimiter != '\n' {
		p.err = errUnsupported
	}
	return text.String()
}

func (p *parser) compile(pattern string, ignoreCase bool) *regexp.Regexp {
	if pattern != "" {
		p.recent, _ = Compile(pattern, p.extended, ignoreCase)
	}
	if p.recent == nil {
		p.err = errUnsupported
	}
	return p.recent
}

var escape = regexp.MustCompile(`(?s)\\.`)

func unescape(text string, other func(escaped string) string) string {
	return escape.ReplaceAllStringFunc(text, func(token string) string {
		if control, ok := map[string]string{`\n`: "\n", `\t`: "\t"}[token]; ok {
			return control
		}
		return other(token[1:])
	})
}

var replacementToken = regexp.MustCompile(`(?s)\\.|[&$]`)

// template turns a replacement into the form of [regexp.Regexp.Expand].
func template(replacement string) string {
	return replacementToken.ReplaceAllStringFunc(replacement, func(token string) string {
		switch {
		case token == "&":
			return "${0}"
		case strings.HasSuffix(token, "$"):
			return "$$"
		}
		return unescape(token, func(escaped string) string {
			if escaped >= "0" && escaped <= "9" {
				return "${" + escaped + "}"
			}
			return escaped
		})
	})
}
