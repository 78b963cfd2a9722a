package sudoers

import (
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const pathMax = 4096

func (p *parser) userSpecification(e *entry) bool {
	e.users = p.list(p.user)
	if e.users == nil {
		return false
	}
	for {
		// After the first privilege, a broken one is dropped alone if nothing of it is left over.
		if priv := p.privilege(e); priv != nil {
			e.privileges = append(e.privileges, priv)
		}
		if e.privileges == nil || !p.accept(":") {
			return e.privileges != nil
		}
	}
}

func (p *parser) privilege(e *entry) *privilege {
	priv := &privilege{span: span{start: p.token.start}}
	priv.hosts = p.list(p.host)
	if priv.hosts == nil || !p.accept("=") {
		return nil
	}
	for previous := new(spec); ; {
		s := &spec{entry: e, span: span{start: p.token.start}, own: attributes{}, runAs: previous.runAs}
		if !p.spec(s) {
			return nil
		}
		s.inherited = previous.inherited
		if len(s.own) > 0 {
			s.inherited = attributes{}
			maps.Copy(s.inherited, previous.inherited)
			maps.Copy(s.inherited, s.own)
		}
		priv.specs = append(priv.specs, s)
		priv.end = s.end
		previous = s
		if !p.accept(",") {
			return priv
		}
	}
}

func (p *parser) spec(s *spec) (ok bool) {
	if p.accept("(") {
		s.runAs = p.runAs()
		if s.runAs == nil {
			return false
		}
		at := span{s.start, p.consumed}
		s.own[runAsList] = attribute{p.content[at.start:at.end], at}
	}
	s.optionsStart = p.token.start
	for p.atOption() {
		name := p.advance()
		if !p.accept("=") {
			return false
		}
		value, ok := p.expect(word)
		if !ok || !validOption(optionKinds[name.text], value.text) {
			return false
		}
		s.own[optionKinds[name.text]] = attribute{value.text, span{name.start, value.end}}
	}
	s.tagsStart = p.token.start
	for p.token.kind == tag {
		t := p.advance()
		s.own[tagKinds[strings.TrimPrefix(t.text, "NO")]] = attribute{t.text, span{t.start, p.token.start}}
	}
	s.commandStart = p.token.start
	s.command, ok = p.command()
	s.end = p.consumed
	return ok
}

// atOption also takes the words that only some builds reserve, where they can be nothing else.
func (p *parser) atOption() bool {
	_, known := optionKinds[p.token.text]
	return p.token.kind == option || known && p.token.kind == aliasName && strings.HasPrefix(strings.TrimLeft(p.rest(), " \t"), "=")
}

func (p *parser) runAs() *runAs {
	var r runAs
	if !p.at(":") && !p.at(")") {
		r.users = p.list(p.user)
		if r.users == nil {
			return nil
		}
	}
	if p.accept(":") && (r.users != nil || !p.at(")")) {
		r.groups = p.list(p.group)
		if r.groups == nil {
			return nil
		}
	}
	if !p.accept(")") {
		return nil
	}
	return &r
}

func (p *parser) command() (member, bool) {
	c := &command{}
	start := p.token.start
	for more := p.token.kind == digestName; more; more = p.accept(",") {
		name, ok := p.expect(digestName)
		if !ok || !p.accept(":") {
			return member{}, false
		}
		value, ok := p.expect(digestValue)
		if !ok {
			return member{}, false
		}
		c.Digests = append(c.Digests, name.text+":"+value.text)
		c.digestText = p.content[start:p.consumed] + " "
	}
	negated := p.accept("!")
	t, ok := p.expect(all, aliasName, commandName, word)
	switch {
	case !ok, t.kind == word && t.text != "list", len(t.text) >= pathMax:
		return member{}, false
	case t.kind == aliasName:
		return member{kind: aliasName, name: t.text, negated: negated}, c.Digests == nil
	case t.kind != all:
		c.Path = t.text
		c.Args = t.args
	}
	c.Kind = kindOf(c.Path)
	c.text = p.content[t.start:t.end]
	return member{kind: t.kind, negated: negated, command: c}, true
}

var (
	timeoutValue = regexp.MustCompile(`(?i)^(?:(\d+)d)*(?:(\d+)h)*(?:(\d+)m)*(?:(\d+)s)*(\d+)?$`)
	timeValue    = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)(?:\d\d){1,3}(?:[.,]\d)?(?:Z|[-+](?:\d\d){1,2})?$`)
)

func validOption(kind attributeKind, value string) bool {
	switch kind {
	case cwdOption, chrootOption:
		return len(value) < pathMax && (value == "*" || strings.HasPrefix(value, "/") || strings.HasPrefix(value, "~"))
	case notBeforeOption, notAfterOption:
		return timeValue.MatchString(value)
	case timeoutOption:
		parts := timeoutValue.FindStringSubmatch(value)
		var seconds float64
		for i, unit := range []float64{86400, 3600, 60, 1, 1}[:max(len(parts)-1, 0)] {
			amount, _ := strconv.ParseFloat(parts[i+1], 64)
			seconds += amount * unit
		}
		return parts != nil && seconds <= math.MaxInt32
	default:
		return true
	}
}

// longPast reports whether a time has passed in every time zone. It is false for "".
func longPast(value string) bool {
	parts := timeValue.FindStringSubmatch(value)
	if parts == nil {
		return false
	}
	year, _ := strconv.Atoi(parts[1])
	month, _ := strconv.Atoi(parts[2])
	day, _ := strconv.Atoi(parts[3])
	return time.Date(year, time.Month(month), day+2, 0, 0, 0, 0, time.UTC).Before(time.Now())
}
