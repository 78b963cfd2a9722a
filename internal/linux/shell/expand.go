package shell

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// separator stands between two words until an expansion is cut into them.
const separator = "\x01"

// fields expands the words of a command.
func (p process) fields(words []*syntax.Word) options {
	all := one()
	for _, word := range words {
		all = all.cross(p.parts(word.Parts, true).each(cutWords), concat)
	}
	return all
}

// cutWords splits at each separator. An empty word stays only if it was quoted, which an
// emptyQuotes mark shows.
func cutWords(words []Value) options {
	var cut []Value
	for _, word := range words {
		for text := range strings.SplitSeq(word.Text, separator) {
			if text != "" {
				cut = append(cut, word.part(strings.ReplaceAll(text, emptyQuotes, "")))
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
			next = one(Literal(part.Value))
			if part.Dollar {
				next = one(Literal(unescape(part.Value)))
			}
		case *syntax.DblQuoted:
			next = p.quoted(part.Parts)
		default:
			next = p.substitute(part)
			if split {
				next = next.each(splitWords)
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
	blanks        = strings.NewReplacer(" ", separator, "\t", separator, "\n", separator)
	quotedEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`")
	// literalSyntax matches an escaped character, a pattern or a brace expansion.
	literalSyntax = regexp.MustCompile(`(?s)\\.|[*?]+|\[[^\]]+\]|\{[^{}]*(,|\.\.)[^{}]*\}`)
)

func splitWords(words []Value) options {
	v := join(words, " ")
	v.Text = blanks.Replace(v.Text)
	v.Many = !v.Known()
	return one(v)
}

func (p process) literal(text string, first, glob bool) options {
	text = literalSyntax.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '\\' {
			return match[1:]
		} else if glob {
			return hole
		}
		return match
	})
	if first && strings.HasPrefix(text, hole) { // whoever can name a file here can pass an option
		return one(Value{Text: text, Choice: p.contentOf(Literal("./" + text)).Choice, Many: true})
	}
	if first && (text == "~" || strings.HasPrefix(text, "~/")) {
		return p.get("HOME").cross(one(Literal(text[1:])), glue)
	}
	if name, rest, _ := strings.Cut(text, "/"); first && strings.HasPrefix(name, "~") && p.Users != nil {
		if home := p.user(Literal(name[1:])).Home; home != "" {
			text = path.Join(home, rest)
		}
	}
	return one(Literal(text))
}

func (p process) quoted(parts []syntax.WordPart) options {
	if len(parts) == 0 {
		return one(Value{})
	}
	all := one()
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			all = all.cross(one(Literal(quotedEscapes.Replace(lit.Value))), glue)
		} else {
			all = all.cross(p.substitute(part), glue)
		}
	}
	return all
}

// unescape reads the backslash escapes of $'...' and echo -e.
func unescape(text string) string {
	plain, _, err := expand.Format(nil, strings.ReplaceAll(text, "%", "%%"), []string{})
	if err != nil {
		return hole
	}
	return plain
}

func (p process) substitute(part syntax.WordPart) options {
	switch part := part.(type) {
	case *syntax.ParamExp:
		return p.parameter(part)
	case *syntax.CmdSubst:
		return p.outputOf(part.Stmts).each(func(words []Value) options {
			return one(words[0].part(strings.TrimRight(words[0].Text, "\n")))
		})
	case *syntax.ProcSubst:
		return one(blur(p.outputOf(part.Stmts).blur()))
	case *syntax.ArithmExp:
		p.arithmetic(part.X)
		return one(Unknown)
	}
	return one(p.opaque(part))
}

func (p process) outputOf(stmts []*syntax.Stmt) options {
	output := p.capture(func(p process) status {
		if len(stmts) == 1 && stmts[0].Cmd == nil { // $(<file)
			p = p.redirect(stmts[0].Redirs)
			p.print(p.input)
			return undecided
		}
		return p.statements(stmts)
	})
	return output.texts()
}

// opaque follows the substitutions inside a node whose own meaning is not modelled.
func (p process) opaque(node syntax.Node) Value {
	v := Unknown
	syntax.Walk(node, func(inner syntax.Node) bool {
		word, ok := inner.(*syntax.Word)
		if ok {
			v = blur(v, p.word(word).blur())
		}
		return !ok
	})
	return v
}

func (p process) parameter(exp *syntax.ParamExp) options {
	if exp.Param == nil {
		return one(p.opaque(exp))
	}
	value := p.variable(exp.Param.Value, exp.Index)
	switch {
	case exp.Length:
		return one(Unknown)
	case exp.Excl: // the value of another variable, which may be an argument
		if exp.Index == nil && exp.Names == 0 {
			p.evaluated(value.blur().Choice)
		}
		return one(blur(value.blur(), Value{Choice: min(p.get(argsVar).blur().Choice, PerhapsChosen)}))
	case exp.Exp != nil:
		return p.operate(exp, value)
	case exp.Slice != nil:
		p.arithmetic(exp.Slice.Offset)
		p.arithmetic(exp.Slice.Length)
		return one(value.blur())
	case exp.Repl != nil:
		return one(value.blur().Plus(p.opaque(exp)))
	}
	return value
}

func (p process) variable(name string, index syntax.ArithmExpr) options {
	position, err := strconv.Atoi(name)
	switch word, _ := index.(*syntax.Word); {
	case name == "*":
		return p.get(argsVar).texts()
	case name == argsVar, word != nil && word.Lit() == "@":
		return p.get(name)
	case word != nil && word.Lit() == "*":
		return p.get(name).texts()
	case err == nil && position > 0:
		name, position = argsVar, position-1
	case index != nil && (word == nil || word.Lit() != "0"):
		return one(blur(p.get(name).blur(), Value{Choice: p.subscript(name, index)}))
	}
	return p.get(name).each(func(words []Value) options { return one(nth(words, position)) })
}

// operate applies the operator of ${name:-word} and its relatives. Unset and empty are not told apart.
func (p process) operate(exp *syntax.ParamExp, value options) options {
	op, operand := exp.Exp.Op, p.word(exp.Exp.Word)
	if op == syntax.OtherParamOps && operand.text().Text == "P" && value.blur().Choice != NotChosen {
		p.escape("the expansion of a prompt", value.blur().Choice)
	}
	result := value.each(func(words []Value) options {
		v := join(words, " ")
		ifSet, ifEmpty := one(words...), operand
		switch op {
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
			ifSet, ifEmpty = operand, one(Value{})
		case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
			return ifSet
		default:
			return one(trim(v, op, operand.text()))
		}
		switch v.Text {
		case "":
			return ifEmpty
		case hole:
			return ifSet.or(ifEmpty)
		}
		return ifSet
	})
	if op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull {
		p.set(exp.Param.Value, result)
	}
	return result
}

// trim knows the two idioms with which a script finds its own directory and name.
func trim(v Value, op syntax.ParExpOperator, pattern Value) Value {
	slash := strings.LastIndex(v.Text, "/")
	switch {
	case v.Text == "":
		return v
	case v.Known() && slash >= 0 && op == syntax.RemSmallSuffix && pattern.Text == "/*":
		return Literal(v.Text[:slash])
	case v.Known() && op == syntax.RemLargePrefix && pattern.Text == "*/":
		return Literal(v.Text[slash+1:])
	}
	return blur(v, pattern)
}
