package shell

import (
	"regexp"
	resyntax "regexp/syntax"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A script often tests a value, and acts only on some. This file carries what such a test shows over
// to the branch behind it.

// knowing returns a branch that is taken when a condition has had a result.
func knowing(condition []*syntax.Stmt, result status, branch func(process) status) func(process) status {
	return func(p process) status {
		if len(condition) > 0 {
			p.assume(condition[len(condition)-1], result)
		}
		p.lacking = false
		return branch(p)
	}
}

// assume narrows the state to the cases in which a statement ends with a result.
func (p process) assume(stmt *syntax.Stmt, result status) {
	if stmt.Background || !p.step() {
		return
	}
	if stmt.Negated {
		result = result.not()
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.TestClause:
		p.assumeTest(cmd.X, result, false)
	case *syntax.CallExpr:
		if expr := testOf(cmd); expr != nil {
			p.assumeTest(expr, result, true)
		}
	case *syntax.BinaryCmd:
		// Another command than a test may set the variable again.
		if (cmd.Op == syntax.AndStmt || cmd.Op == syntax.OrStmt) && isTest(cmd.Y) {
			p.assumeJoined(statusOf(cmd.Op == syntax.OrStmt), result,
				func(p process, s status) { p.assume(cmd.X, s) }, func(p process, s status) { p.assume(cmd.Y, s) })
		}
	}
}

// assumeJoined covers && and ||, either side of which settles the whole by being decisive.
func (p process) assumeJoined(decisive, result status, left, right func(process, status)) {
	if result != decisive {
		left(p, result)
		right(p, result)
		return
	}
	side := func(assume func(process, status)) func(process) status {
		return func(p process) status {
			assume(p, decisive)
			return undecided
		}
	}
	p.either(side(left), side(right))
}

func isTest(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return testOf(cmd) != nil
	case *syntax.TestClause:
		return true
	}
	return false
}

var (
	unaryTests = map[string]syntax.UnTestOperator{
		"-n": syntax.TsNempStr, "-z": syntax.TsEmpStr, "-L": syntax.TsSmbLink, "-h": syntax.TsSmbLink,
		"-e": syntax.TsExists, "-f": syntax.TsRegFile, "-d": syntax.TsDirect, "-x": syntax.TsExec, "-r": syntax.TsRead,
	}
	binaryTests = map[string]syntax.BinTestOperator{
		"=": syntax.TsMatch, "==": syntax.TsMatch, "!=": syntax.TsNoMatch, "-eq": syntax.TsEql, "-ne": syntax.TsNeq,
		"-gt": syntax.TsGtr, "-ge": syntax.TsGeq, "-lt": syntax.TsLss, "-le": syntax.TsLeq,
	}
)

// testOf reads a call of test or [ as the expression that [[ ]] would hold. It returns nil for any other call.
func testOf(call *syntax.CallExpr) syntax.TestExpr {
	words := call.Args
	switch {
	case len(words) > 2 && words[0].Lit() == "[":
		words = words[1 : len(words)-1]
	case len(words) > 1 && words[0].Lit() == "test":
		words = words[1:]
	default:
		return nil
	}
	negated := words[0].Lit() == "!"
	if negated {
		words = words[1:]
	}
	var expr syntax.TestExpr
	switch {
	case len(words) == 2 && unaryTests[words[0].Lit()] != 0:
		expr = &syntax.UnaryTest{Op: unaryTests[words[0].Lit()], X: words[1]}
	case len(words) == 3 && binaryTests[words[1].Lit()] != 0:
		expr = &syntax.BinaryTest{Op: binaryTests[words[1].Lit()], X: words[0], Y: words[2]}
	default:
		return nil
	}
	if negated {
		return &syntax.UnaryTest{Op: syntax.TsNot, X: expr}
	}
	return expr
}

// assumeTest covers one expression. In test and [ a word without quotes falls apart, which splits says.
func (p process) assumeTest(expr syntax.TestExpr, result status, splits bool) {
	switch e := expr.(type) {
	case *syntax.ParenTest:
		p.assumeTest(e.X, result, splits)
	case *syntax.UnaryTest:
		if e.Op == syntax.TsNot {
			p.assumeTest(e.X, result.not(), splits)
			return
		}
		subject, ok := e.X.(*syntax.Word)
		if !ok || runsCommands(e) {
			return
		}
		if e.Op == syntax.TsSmbLink && result == failure {
			p.assumeNoLink(subject)
		}
		p.keepOptions(subject, e, result)
	case *syntax.BinaryTest:
		if e.Op == syntax.AndTest || e.Op == syntax.OrTest {
			p.assumeJoined(statusOf(e.Op == syntax.OrTest), result,
				func(p process, s status) { p.assumeTest(e.X, s, splits) }, func(p process, s status) { p.assumeTest(e.Y, s, splits) })
			return
		}
		subject, isWord := e.X.(*syntax.Word)
		if other, ok := e.Y.(*syntax.Word); isWord && ok && !runsCommands(e) {
			p.assumeMatch(subject, e.Op, other, result, splits)
			p.keepOptions(subject, e, result)
		}
	}
}

func runsCommands(node syntax.Node) (runs bool) {
	syntax.Walk(node, func(inner syntax.Node) bool {
		switch inner.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp:
			runs = true
		}
		return !runs
	})
	return runs
}

func (p process) assumeNoLink(subject *syntax.Word) {
	p.narrow(subject, func(v Value) options {
		if strings.HasSuffix(v.Text, "/"+hole) && v.Shape == argv.FileName && strings.Count(v.Text, hole) == 1 {
			v.Shape = argv.RealFile
		}
		return one(v)
	})
	p.learnOf(p.word(subject).words(), noLink)
}

// keepOptions drops the values of a variable with which a test would have had the other result.
func (p process) keepOptions(subject *syntax.Word, test syntax.TestExpr, result status) {
	name, ok := variableOf(subject)
	if !ok || p.ended {
		return
	}
	kept := slices.DeleteFunc(slices.Clone(p.get(name)), func(words []Value) bool {
		trial := p.fork()
		trial.vars[name] = one(words...)
		return trial.testExpression(test) == result.not()
	})
	switch {
	case len(kept) > 0:
		p.vars[name] = kept
	case p.lacking && name != argsVar:
		p.vars[name] = one(argv.Launched)
	case !p.lacking:
		p.ended = true
	}
}

// alternatives matches a regular expression that is no more than a list of words.
var alternatives = regexp.MustCompile(`^\^\(([\w-]+(?:\|[\w-]+)*)\)\$$`)

func (p process) assumeMatch(subject *syntax.Word, op syntax.BinTestOperator, other *syntax.Word, result status, splits bool) {
	if _, quoted := subject.Parts[0].(*syntax.DblQuoted); splits && !quoted { // the agent could add to the test
		return
	}
	switch {
	case op == syntax.TsReMatch && result == success:
		expression := p.expression(other)
		if list := alternatives.FindStringSubmatch(expression); list != nil {
			p.narrow(subject, among(argv.Literals(strings.Split(list[1], "|")...)))
		} else if isNumeric(expression) {
			p.narrow(subject, plain)
		}
	case (op == syntax.TsMatch || op == syntax.TsMatchShort) && result == success, op == syntax.TsNoMatch && result == failure:
		if words := p.word(other).words(); !slices.ContainsFunc(words, isPattern) {
			p.narrow(subject, among(words))
		}
	}
}

// expression returns the regular expression after =~, or "" if it is not known.
func (p process) expression(word *syntax.Word) string {
	if text := word.Lit(); text != "" {
		return text
	}
	if _, isVariable := word.Parts[0].(*syntax.ParamExp); isVariable && len(word.Parts) == 1 {
		if v := p.word(word).text(); v.Known() {
			return v.Text
		}
	}
	return ""
}

// isNumeric reports whether all that an expression matches is a number, an address or a range of them.
func isNumeric(expression string) bool {
	re, err := resyntax.Parse(expression, resyntax.POSIX|resyntax.OneLine)
	if err != nil || re.Op != resyntax.OpConcat || len(re.Sub) < 3 {
		return false
	}
	if re.Sub[0].Op != resyntax.OpBeginText || re.Sub[len(re.Sub)-1].Op != resyntax.OpEndText {
		return false
	}
	first := re.Sub[1]
	for len(first.Sub) > 0 && (first.Op == resyntax.OpCapture || first.Op == resyntax.OpConcat || first.Op == resyntax.OpPlus || first.Min > 0) {
		first = first.Sub[0]
	}
	return len(first.Sub) == 0 && matchesOnly(first, "0123456789.") && matchesOnly(re, "0123456789.:,/-")
}

func matchesOnly(re *resyntax.Regexp, set string) bool {
	runes := re.Rune
	switch re.Op {
	case resyntax.OpAnyChar, resyntax.OpAnyCharNotNL:
		return false
	case resyntax.OpCharClass:
		runes = nil
		for bounds := range slices.Chunk(re.Rune, 2) {
			for r := bounds[0]; r <= min(bounds[1], bounds[0]+rune(len(set))); r++ {
				runes = append(runes, r)
			}
		}
	default:
	}
	return strings.Trim(string(runes), set) == "" &&
		!slices.ContainsFunc(re.Sub, func(sub *resyntax.Regexp) bool { return !matchesOnly(sub, set) })
}

// narrow replaces the unknown values of the variable that a word consists of, if it does.
func (p process) narrow(word *syntax.Word, to func(Value) options) {
	name, ok := variableOf(word)
	if !ok {
		return
	}
	p.vars[name] = p.get(name).each(func(words []Value) options {
		if argv.Nth(words, 0).Known() {
			return one(words...)
		}
		return to(argv.Nth(words, 0)).cross(one(argv.Drop(words, 1)...), concat)
	})
}

// variableOf returns the variable whose first word a word consists of.
func variableOf(word *syntax.Word) (string, bool) {
	name, ok := soleVariable(word.Parts)
	if name == "1" {
		return argsVar, true
	}
	return name, ok && syntax.ValidName(name)
}

func soleVariable(parts []syntax.WordPart) (string, bool) {
	if len(parts) != 1 {
		return "", false
	}
	switch part := parts[0].(type) {
	case *syntax.DblQuoted:
		return soleVariable(part.Parts)
	case *syntax.ParamExp:
		defaults := part.Exp == nil || part.Exp.Op == syntax.DefaultUnsetOrNull || part.Exp.Op == syntax.DefaultUnset
		whole := part.Index == nil && part.Slice == nil && part.Repl == nil && !part.Length && !part.Excl
		if part.Param != nil && defaults && whole {
			return part.Param.Value, true
		}
	}
	return "", false
}

// among returns the narrowing to some words.
func among(words []Value) func(Value) options {
	return func(Value) options { return anyOf(words...) }
}

// checked narrows a value after a test whose effect on it is not modelled.
func checked(v Value) options { return one(v.Checked()) }

// plain narrows a value to a number or an address.
func plain(v Value) options {
	v = argv.Blur(v)
	v.Shape = argv.Plain
	return one(v)
}
