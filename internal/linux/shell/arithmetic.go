package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// In bash, text such as a[$(command)] runs the command wherever a number or a variable's name is
// expected. This file follows a value to those places.

// evaluated notes that bash takes a value for a number or for a variable's name.
func (p process) evaluated(choice Choice) {
	if p.bash && choice != NotChosen {
		p.escape("bash's arithmetic", choice)
	}
}

// arithmetic follows an expression.
func (p process) arithmetic(expr syntax.Node) {
	if expr == nil {
		return
	}
	syntax.Walk(expr, func(node syntax.Node) bool {
		word, ok := node.(*syntax.Word)
		if !ok {
			return true
		}
		v := p.word(word).blur()
		if name := word.Lit(); syntax.ValidName(name) {
			v = p.get(name).blur()
			p.vars[name] = one(blur(v)) // the expression may assign to it
		}
		p.evaluated(v.Choice)
		return false
	})
}

// subscript follows the index of an array, and returns whether the caller chooses the element.
func (p process) subscript(array string, index syntax.ArithmExpr) Choice {
	if p.declared(array, "A") {
		return p.opaque(index).Choice
	}
	p.arithmetic(index)
	return NotChosen
}

// declared reports whether a variable was declared with one of the option letters.
func (p process) declared(name, letters string) bool {
	return strings.ContainsAny(p.attributes[name], letters)
}

// testedNames covers test -v, which the caller can also bring in through a word that falls apart.
func (p process) testedNames(args []Value) {
	for i, arg := range args {
		if arg.Many {
			p.evaluated(min(arg.Choice, PerhapsChosen))
		} else if slices.Contains(args[max(i-1, 0):i], Literal("-v")) {
			p.evaluated(arg.Choice)
		}
	}
}
