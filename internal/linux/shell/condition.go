package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// test decides test and [ where the words are known.
func (p process) test(args []Value) status {
	p.testedNames(args)
	switch {
	case slices.ContainsFunc(args, func(v Value) bool { return v.Many }):
	case len(args) > 1 && len(args) < 5 && args[0].Text == "!":
		return p.test(args[1:]).not()
	case len(args) == 1 && args[0].Text != hole:
		return statusOf(args[0].Text != "")
	case len(args) == 2 && args[0].Text == "-n":
		return p.test(args[1:])
	case len(args) == 2 && args[0].Text == "-z":
		return p.test(args[1:]).not()
	case len(args) == 2 && slices.Contains([]string{"-x", "-f", "-e"}, args[0].Text) && path.IsAbs(args[1].Text) && p.isAbsent(args[1]):
		return failure
	case len(args) == 2 && args[0].isOption():
		return p.testFile(args[0].Text, args[1])
	case len(args) == 3 && args[0].Known() && args[2].Known():
		return compare(args[0].Text, args[1].Text, args[2].Text)
	}
	return undecided
}

// isAbsent reports whether a program is not installed and will stay so. Other files come and go.
func (p process) isAbsent(name Value) bool {
	isProgram := !strings.Contains(name.Text, "/") && p.get("PATH").text().Known() || strings.HasSuffix(path.Dir(name.Text), "bin")
	return p.Tree != nil && p.Open == nil && name.Known() && isProgram &&
		p.Tree.LookPath(name.Text, p.get("PATH").text().Text, "/") == "" && p.Tree.Stat(name.Text) == nil
}

func compare(left, op, right string) status {
	switch op {
	case "=", "==":
		return statusOf(left == right)
	case "!=":
		return statusOf(left != right)
	}
	a, errA := strconv.Atoi(left)
	b, errB := strconv.Atoi(right)
	holds, ok := map[string]bool{"-eq": a == b, "-ne": a != b, "-lt": a < b, "-le": a <= b, "-gt": a > b, "-ge": a >= b}[op]
	if !ok || errA != nil || errB != nil {
		return undecided
	}
	return statusOf(holds)
}

// testExpression decides [[ ]].
func (p process) testExpression(expr syntax.TestExpr) status {
	var args options
	switch expr := expr.(type) {
	case *syntax.Word:
		args = p.word(expr)
	case *syntax.ParenTest:
		return p.testExpression(expr.X)
	case *syntax.UnaryTest:
		word, ok := expr.X.(*syntax.Word)
		if expr.Op == syntax.TsNot || !ok {
			return p.testExpression(expr.X).not()
		}
		args = one(Literal(expr.Op.String())).cross(p.word(word), concat)
	case *syntax.BinaryTest:
		left, isWord := expr.X.(*syntax.Word)
		right, bothWords := expr.Y.(*syntax.Word)
		if expr.Op == syntax.AndTest || expr.Op == syntax.OrTest || !isWord || !bothWords {
			return connect(p.testExpression(expr.X), p.testExpression(expr.Y), statusOf(expr.Op == syntax.OrTest))
		}
		args = p.comparison(left, expr.Op, right)
	}
	return p.forEach(args, process.test)
}

// connect joins two conditions, either of which settles the whole by being decisive.
func connect(a, b, decisive status) status {
	switch {
	case a == decisive || b == decisive:
		return decisive
	case a == b:
		return a
	}
	return undecided
}

func (p process) comparison(left *syntax.Word, op syntax.BinTestOperator, right *syntax.Word) options {
	values, patterns := p.word(left), p.word(right)
	switch op {
	case syntax.TsReMatch:
		p.vars["BASH_REMATCH"] = one(Value{Text: hole, Choice: min(values.blur().Choice, PerhapsChosen), Many: true})
		p.narrow(left, checked)
	case syntax.TsEql, syntax.TsNeq, syntax.TsLss, syntax.TsLeq, syntax.TsGtr, syntax.TsGeq:
		p.evaluated(blur(values.blur(), patterns.blur()).Choice)
	default:
		if slices.ContainsFunc(slices.Concat(patterns...), isPattern) {
			patterns = one(Unknown)
		}
	}
	return values.cross(one(Literal(op.String())), concat).cross(patterns, concat)
}

func isPattern(v Value) bool { return !v.Known() || strings.ContainsAny(v.Text, "*?[") }

// checked returns a value after a test whose effect on it is not modelled.
func checked(v Value) options {
	v.Choice = min(v.Choice, PerhapsChosen)
	return one(v)
}

func (p process) caseClause(clause *syntax.CaseClause) status {
	subjects := slices.Concat(p.word(clause.Word)...)
	var branches []func(process) status
	for i, item := range clause.Items {
		var patterns []Value
		for _, pattern := range item.Patterns {
			patterns = append(patterns, slices.Concat(p.word(pattern)...)...)
		}
		if slices.ContainsFunc(patterns, func(v Value) bool { return strings.Contains(v.Text, "[") }) {
			p.narrow(clause.Word, checked)
		}
		if !slices.ContainsFunc(subjects, func(v Value) bool { return matches(v, patterns) != failure }) {
			continue
		}
		branches = append(branches, func(p process) status {
			if !slices.ContainsFunc(patterns, isPattern) {
				p.narrow(clause.Word, among(patterns))
			}
			return p.caseItems(clause.Items[i:])
		})
		subjects = slices.DeleteFunc(subjects, func(v Value) bool { return matches(v, patterns) == success })
	}
	if len(subjects) > 0 {
		branches = append(branches, skip)
	}
	return p.either(branches...)
}

// caseItems follows the first item, and those that it falls through to.
func (p process) caseItems(items []*syntax.CaseItem) status {
	result := p.statements(items[0].Stmts)
	if items[0].Op != syntax.Break && len(items) > 1 && !p.ended {
		for i := 1; i < len(items) && p.step(); i++ {
			p.either(skip, func(p process) status { return p.statements(items[i].Stmts) })
		}
		return undecided
	}
	return result
}

func matches(subject Value, patterns []Value) status {
	result := failure
	for _, pattern := range patterns {
		// In a shell's case, unlike in a file name, * also matches a slash.
		slashless := strings.NewReplacer("/", separator, "[!", "[^")
		ok, err := path.Match(slashless.Replace(pattern.Text), strings.ReplaceAll(subject.Text, "/", separator))
		switch {
		case pattern.Text == "*":
			return success
		case err != nil, !subject.Known(), !pattern.Known(), strings.Contains(pattern.Text, "[:"):
			result = undecided
		case ok:
			return success
		}
	}
	return result
}
