package shell

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// separator stands between two words until an expansion is cut into them.
const separator = "\x01"

// fields expands the words of a command.
func (p process) fields(words []*syntax.Word) options {
	all := one()
	for _, word := range words {
		spelt, ok := braces(word)
		if !ok {
			all = all.cross(one(Value{Text: hole, Many: true}), concat)
		}
		for _, each := range spelt {
			all = all.cross(p.parts(each.Parts, true).each(p.cutWords), concat)
		}
	}
	return all
}

// cutWords splits at each separator. An empty word stays only if it was quoted, which an
// emptyQuotes mark shows.
func (p process) cutWords(words []Value) options {
	var cut []Value
	for _, word := range words {
		for text := range strings.SplitSeq(word.Text, separator) {
			if text != "" {
				piece := word
				if text != word.Text {
					piece = word.Part(strings.ReplaceAll(text, emptyQuotes, ""))
				}
				piece.Text = strings.ReplaceAll(piece.Text, emptyQuotes, "")
				cut = append(cut, p.glob(piece)...)
			}
		}
	}
	return one(cut...)
}

const emptyQuotes = "\x02"

// word expands to one word for each option, as the right side of an assignment does.
func (p process) word(word *syntax.Word) options {
	if word == nil {
		return one(Value{})
	}
	return p.parts(word.Parts, false).texts()
}

// parts expands the parts of one word. With split, it marks where the word falls apart.
func (p process) parts(parts []syntax.WordPart, split bool) options {
	all := one()
	for i, part := range parts {
		var next options
		switch part := part.(type) {
		case *syntax.Lit:
			next = p.literal(part.Value, i == 0, split)
		case *syntax.SglQuoted:
			next = one(argv.Literal(part.Value))
			if part.Dollar {
				next = one(argv.Literal(unescape(part.Value)))
			}
		case *syntax.DblQuoted:
			next = p.quoted(part.Parts)
		default:
			next = p.substitute(part)
			if split {
				next = next.each(p.splitWords)
			}
			all = all.cross(next, glue)
			continue
		}
		if split {
			next = next.each(keepEmpty)
		}
		all = all.cross(next, glue)
	}
	return all
}

func keepEmpty(words []Value) options {
	words = slices.Clone(words)
	for i := range words {
		if words[i].Text == "" {
			words[i].Text = emptyQuotes
		}
	}
	return one(words...)
}

var (
	quotedEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`")
	// literalSyntax matches an escaped character, or a pattern.
	literalSyntax = regexp.MustCompile(`(?s)\\.|\*+|\?|\[[^\]]+\]`)
)

// splitWords marks where the result of an expansion without quotes falls apart.
func (p process) splitWords(words []Value) options {
	v := argv.Join(words, separator)
	separators := p.separators()
	v.Text = strings.Map(func(r rune) rune {
		if strings.ContainsRune(separators, r) {
			return rune(separator[0])
		}
		return r
	}, unmarkedWildcard.ReplaceAllString(v.Text, wildcard+"$0"))
	if !v.Known() && !v.Trusted() && v.Shape != argv.Plain {
		v.Shape = argv.AnyText
		v.Many = true
	}
	return one(v)
}

func (p process) literal(text string, first, glob bool) options {
	text = literalSyntax.ReplaceAllStringFunc(text, func(match string) string {
		switch {
		case match[0] == '\\':
			return match[1:]
		case glob:
			return wildcard + match
		}
		return match
	})
	name, rest, _ := strings.Cut(text, "/")
	if !first || !strings.HasPrefix(name, "~") {
		return one(argv.Literal(text))
	}
	if name == "~" {
		return p.variable("HOME", nil).cross(one(argv.Literal(text[1:])), glue)
	}
	if users, _ := p.listed(name[1:]); len(users) > 0 {
		return one(argv.Launched.Part(path.Join(users[0].Home, rest)))
	}
	return one(argv.Literal(text))
}

func (p process) quoted(parts []syntax.WordPart) options {
	if len(parts) == 0 {
		return one(Value{})
	}
	all := one()
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			all = all.cross(one(argv.Literal(quotedEscapes.Replace(lit.Value))), glue)
		} else {
			all = all.cross(p.substitute(part), glue)
		}
	}
	return all
}

func (p process) substitute(part syntax.WordPart) options {
	switch part := part.(type) {
	case *syntax.ParamExp:
		return p.parameter(part)
	case *syntax.CmdSubst:
		return p.outputOf(part.Stmts).each(func(words []Value) options {
			return one(words[0].Part(strings.TrimRight(words[0].Text, "\n")))
		})
	case *syntax.ProcSubst:
		name := "/dev/fd/" + strconv.Itoa(63+int(part.Pos().Offset()))
		if part.Op == syntax.CmdOut {
			p.input = argv.Anything.Checked()
		}
		p.vars[pipeFact+name] = p.outputOf(part.Stmts)
		return one(argv.Literal(name))
	case *syntax.ArithmExp:
		return one(p.arithmetic(part.X))
	}
	return one(p.opaque(part))
}

func (p process) outputOf(stmts []*syntax.Stmt) options {
	output := p.capture(func(p process) status {
		if len(stmts) == 1 && stmts[0].Cmd == nil { // $(<file)
			p.printEach(p.inputs(stmts[0].Redirs))
			return undecided
		}
		return p.statements(stmts)
	})
	return output.texts()
}

// opaque follows the substitutions inside a node whose own meaning is not modelled.
func (p process) opaque(node syntax.Node) Value {
	v := argv.Unknown
	syntax.Walk(node, func(inner syntax.Node) bool {
		word, ok := inner.(*syntax.Word)
		if ok {
			v = argv.Blur(v, p.word(word).blur())
		}
		return !ok
	})
	return v
}
