package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

func (p process) parameter(exp *syntax.ParamExp) options {
	if exp.Param == nil {
		return one(p.opaque(exp))
	}
	value := p.variable(exp.Param.Value, exp.Index)
	switch {
	case exp.Length:
		if word, _ := exp.Index.(*syntax.Word); word != nil && word.Lit() == "@" || exp.Param.Value == argsVar {
			return value.each(count)
		}
		return one(argv.Fact)
	case exp.Excl: // the value of another variable, which may be an argument
		if exp.Index == nil && exp.Names == 0 {
			p.evaluated(value.blur())
			if name := value.text(); syntax.ValidName(name.Text) {
				return p.operate(exp, p.get(name.Text))
			}
		}
		return one(argv.Blur(argv.Unknown, value.blur(), p.get(argsVar).blur().Checked()))
	case exp.Exp != nil:
		return p.operate(exp, value)
	case exp.Slice != nil:
		p.arithmetic(exp.Slice.Offset)
		p.arithmetic(exp.Slice.Length)
		return one(value.blur())
	case exp.Repl != nil:
		return p.replace(exp.Repl, value)
	}
	return value
}

func (p process) variable(name string, index syntax.ArithmExpr) options {
	p.noteUse(name)
	position, err := strconv.Atoi(name)
	switch word, _ := index.(*syntax.Word); {
	case name == "*":
		return p.get(argsVar).texts()
	case name == argsVar, word != nil && word.Lit() == "@":
		return p.get(name)
	case word != nil && word.Lit() == "*":
		return p.get(name).texts()
	case err == nil && position > 0:
		name = argsVar
		position--
	case index != nil && (word == nil || word.Lit() != "0"):
		picked := p.subscript(name, index)
		if picked.Chosen() {
			return one(argv.Blur(p.get(name).blur(), picked))
		}
		return anyOf(append(p.get(name).words(), Value{})...).texts()
	}
	return p.get(name).each(func(words []Value) options { return one(argv.Nth(words, position)) })
}

func (p process) noteUse(variable string) {
	if p.site.User.IsRoot() && !p.inHelper && !slices.Contains(p.Expanded[variable], p.site.At.Path) {
		p.Expanded[variable] = append(p.Expanded[variable], p.site.At.Path)
	}
}

// operate applies the operator of ${name:-word} and its relatives. Unset and empty are not told apart.
func (p process) operate(exp *syntax.ParamExp, value options) options {
	if exp.Exp == nil {
		return value
	}
	op := exp.Exp.Op
	operand := p.word(exp.Exp.Word)
	if op == syntax.OtherParamOps && operand.text().Text == "P" {
		p.escape("the expansion of a prompt", value.blur())
	}
	result := value.each(func(words []Value) options {
		v := argv.Join(words, " ")
		ifSet := one(words...)
		ifEmpty := operand
		switch op {
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
			ifSet = operand
			ifEmpty = one(Value{})
		case syntax.ErrorUnset, syntax.ErrorUnsetOrNull: // every launch has to set it
			ifEmpty = one(argv.Launched)
		default:
			return one(trim(v, op, p.patternOf(exp.Exp.Word)))
		}
		switch v.Text {
		case "":
			return ifEmpty
		case hole:
			return ifSet.or(ifEmpty)
		}
		return ifSet
	})
	switch op {
	case syntax.AssignUnset, syntax.AssignUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		if syntax.ValidName(exp.Param.Value) && exp.Index == nil && !exp.Excl {
			p.set(exp.Param.Value, result)
		}
	default:
	}
	return result
}

// patternOf expands a word that is matched against a text. What is quoted in it matches only itself.
func (p process) patternOf(word *syntax.Word) (glob Value) {
	if word == nil {
		return glob
	}
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			glob = glob.Plus(argv.Literal(part.Value))
		case *syntax.SglQuoted, *syntax.DblQuoted:
			v := p.parts([]syntax.WordPart{part}, false).text()
			glob = glob.Plus(v.Part(pattern.QuoteMeta(v.Text, 0)))
		default:
			glob = glob.Plus(p.substitute(part).text())
		}
	}
	return glob
}

// compile returns the expression for a pattern, or nil if the pattern or the text that it is for is not known enough.
func compile(format string, glob, text Value, mode pattern.Mode) *regexp.Regexp {
	const maxLength = 1024
	if !glob.Known() || !text.Trusted() && text.Shape == argv.AnyText || text.Text == hole || len(text.Text) > maxLength {
		return nil
	}
	expression, err := pattern.Regexp(glob.Text, mode)
	if err != nil {
		return nil
	}
	re, _ := regexp.Compile(strings.Replace(format, "%", expression, 1))
	return re
}

// trim applies ${name#pattern} and its relatives.
func trim(v Value, op syntax.ParExpOperator, glob Value) Value {
	re := compile("^(?:%)$", glob, v, 0)
	fromStart := op == syntax.RemSmallPrefix || op == syntax.RemLargePrefix
	switch {
	case v.Text == "":
		return v
	case op == syntax.LowerAll && v.Known():
		return argv.Literal(strings.ToLower(v.Text))
	case op == syntax.UpperAll && v.Known():
		return argv.Literal(strings.ToUpper(v.Text))
	case re == nil, !fromStart && op != syntax.RemSmallSuffix && op != syntax.RemLargeSuffix:
		if glob.Chosen() {
			return argv.Blur(v, glob)
		}
		return argv.Blur(v)
	}
	for i := range len(v.Text) + 1 {
		cut := i
		if op == syntax.RemLargePrefix || op == syntax.RemSmallSuffix {
			cut = len(v.Text) - i
		}
		if fromStart && re.MatchString(v.Text[:cut]) {
			return v.Part(v.Text[cut:])
		}
		if !fromStart && re.MatchString(v.Text[cut:]) {
			return v.Part(v.Text[:cut])
		}
	}
	return v
}

// replace applies ${name/pattern/text}.
func (p process) replace(r *syntax.Replace, value options) options {
	glob := p.patternOf(r.Orig)
	by := p.word(r.With).text()
	return value.eachText(func(v Value) Value {
		if !v.Known() && r.All && by.Text == "" && leavesNumber.MatchString(glob.Text) {
			return number(v)
		}
		re := compile("%", glob, v, 0)
		if re == nil || !v.Known() || strings.IndexAny(glob.Text, "#%") == 0 {
			return argv.Blur(v, by)
		}
		count := 2
		if r.All {
			count = -1
		}
		return argv.Literal(strings.Join(re.Split(v.Text, count), marker))
	}).each(func(words []Value) options { return one(replaceMarker(words, marker, by)...) })
}

// marker keeps the place of a replacement.
const marker = "\x05"
