package shell

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// In bash, text such as a[$(command)] runs the command wherever a number or a variable's name is
// expected. This file follows a value to those places.

// evaluated notes that bash takes a value for a number or for a variable's name.
func (p process) evaluated(v Value) {
	if p.bash && v.Chosen() && v.Shape != argv.Plain {
		p.escape("bash's arithmetic", v)
	}
}

// evaluatedWord is like evaluated for a word of an expression, which may be a variable.
func (p process) evaluatedWord(word *syntax.Word, v Value) {
	first := len(p.Escapes)
	p.evaluated(v)
	name, _ := soleVariable(word.Parts)
	name = cmp.Or(name, word.Lit())
	if syntax.ValidName(name) && len(p.Escapes) > first {
		p.Escapes[first].Number = name
	}
}

// NotInNumber is the pattern with which a script takes all but a number out of a variable.
const NotInNumber = "[!0-9-]"

// leavesNumber matches the patterns of that kind.
var leavesNumber = regexp.MustCompile(`^\[[!^](\d(-\d)?|\[:digit:])+-?]$`)

// number returns the result of arithmetic on values.
func number(from ...Value) Value {
	v := argv.Blur(append(from, argv.Fact)...)
	v.Shape = argv.Plain
	return v
}

// arithmetic follows an expression, and returns its result.
func (p process) arithmetic(expr syntax.Node) Value {
	result := argv.Fact
	if expr == nil {
		return result
	}
	syntax.Walk(expr, func(node syntax.Node) bool {
		word, ok := node.(*syntax.Word)
		if !ok {
			return true
		}
		v := p.word(word).blur()
		if name := word.Lit(); syntax.ValidName(name) {
			v = p.get(name).blur()
			p.vars[name] = p.get(name).or(one(number(v))) // the expression may assign to it
		}
		p.evaluatedWord(word, v)
		result = number(result, v)
		return false
	})
	return result
}

// subscript follows the index of an array, and returns what picks the element.
func (p process) subscript(array string, index syntax.ArithmExpr) Value {
	if p.declared(array, "A") {
		return p.opaque(index)
	}
	p.arithmetic(index)
	return Value{}
}

// declared reports whether a variable was declared with one of the option letters.
func (p process) declared(name, letters string) bool {
	return strings.ContainsAny(p.attributes[name], letters)
}

// testedNames covers test -v, which the caller can also bring in through a word that falls apart.
func (p process) testedNames(args []Value) {
	for i, arg := range args {
		if arg.Many {
			p.evaluated(arg.Checked())
		} else if slices.Contains(args[max(i-1, 0):i], argv.Literal("-v")) {
			p.evaluated(arg)
		}
	}
}
