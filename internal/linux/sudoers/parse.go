package sudoers

import (
	"slices"
	"strings"
)

// A parser recovers from errors as sudo's does: it drops the line, but keeps the aliases and the
// privileges that were complete before the error.
type parser struct {
	lexer
	token token
	// consumed is where the last consumed token ends.
	consumed int
}

// parse returns nil if the fuel runs out.
func parse(path, content string, fuel *int) *source {
	s := &source{path: path, content: content}
	p := &parser{lexer: lexer{content: content, state: initial, fuel: fuel}}
	for p.advance(); p.token.kind != endOfFile; p.advance() {
		if p.token.kind == newline {
			continue
		}
		e := &entry{source: s, line: p.token.line, span: span{start: p.consumed}}
		valid := p.entry(e) && p.token.kind == newline
		for p.token.kind != newline && p.token.kind != endOfFile {
			p.advance()
		}
		e.end = p.token.end
		if !valid {
			s.rejected = append(s.rejected, e)
		}
		if valid || e.aliases != nil || e.include != nil && p.token.kind == newline {
			s.entries = append(s.entries, e)
		}
	}
	if *fuel <= 0 {
		return nil
	}
	s.unfinished = p.continued
	return s
}

func (p *parser) advance() token {
	t := p.token
	p.token = p.next()
	p.consumed = t.end
	return t
}

func (p *parser) at(mark string) bool { return p.token.kind == punctuation && p.token.text == mark }

func (p *parser) accept(mark string) bool {
	found := p.at(mark)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(kinds ...tokenKind) (token, bool) {
	if !slices.Contains(kinds, p.token.kind) {
		return token{}, false
	}
	return p.advance(), true
}

func (p *parser) entry(e *entry) bool {
	switch p.token.kind {
	case includeKeyword:
		dir := p.advance().text == "includedir"
		name, ok := p.expect(word)
		if ok {
			e.include = &include{name.text, dir}
		}
		return ok
	case aliasKeyword:
		return p.aliases(e)
	case defaultsKeyword:
		return p.defaults(e)
	default:
		return p.userSpecification(e)
	}
}

// list returns nil after an error.
func (p *parser) list(item func() (member, bool)) []member {
	var members []member
	for {
		m, ok := item()
		if !ok {
			return nil
		}
		members = append(members, m)
		if !p.accept(",") {
			return members
		}
	}
}

func (p *parser) name(kinds ...tokenKind) (member, bool) {
	negated := p.accept("!")
	t, ok := p.expect(kinds...)
	return member{kind: t.kind, name: t.text, negated: negated, at: span{t.start, t.end}}, ok
}

func (p *parser) user() (member, bool)  { return p.name(word, aliasName, all, netgroup, userGroup) }
func (p *parser) host() (member, bool)  { return p.name(word, aliasName, all, netgroup, address) }
func (p *parser) group() (member, bool) { return p.name(word, aliasName, all) }

func (p *parser) aliases(e *entry) bool {
	kind := aliasKind(strings.Replace(p.advance().text, "Cmd", "Cmnd", 1))
	item := map[aliasKind]func() (member, bool){userAlias: p.user, runAsAlias: p.user, hostAlias: p.host, commandAlias: p.command}[kind]
	for {
		name, ok := p.expect(aliasName)
		if !ok || !p.accept("=") {
			return false
		}
		members := p.list(item)
		if members == nil {
			return false
		}
		e.aliases = append(e.aliases, &alias{aliasKey{kind, name.text}, members, e})
		if !p.accept(":") {
			return true
		}
	}
}

func (p *parser) defaults(e *entry) bool {
	e.scope = p.advance().text
	if e.scope != "" {
		item := map[string]func() (member, bool){":": p.user, ">": p.user, "@": p.host, "!": p.command}[e.scope]
		e.binding = p.list(item)
		if e.binding == nil {
			return false
		}
	}
	for {
		s := &setting{entry: e, span: span{start: p.token.start}}
		if p.accept("!") {
			s.operator = "!"
		}
		name, ok := p.expect(settingName)
		if ok && s.operator == "" && (p.at("=") || p.at("+=") || p.at("-=")) {
			var value token
			s.operator = p.advance().text
			value, ok = p.expect(word)
			s.value = value.text
		}
		if !ok {
			return false
		}
		s.name = name.text
		s.end = p.consumed
		e.settings = append(e.settings, s)
		if !p.accept(",") {
			return true
		}
	}
}
