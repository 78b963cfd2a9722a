package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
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
	case len(args) == 2 && slices.Contains([]string{"-x", "-f", "-e"}, args[0].Text) && isProgramPath(args[1]) && p.isAbsent(args[1]):
		return failure
	case len(args) == 2 && args[0].IsOption():
		return p.testFile(args[0].Text, args[1])
	case len(args) == 3 && args[0].Known() && args[2].Known():
		return compare(args[0].Text, args[1].Text, args[2].Text)
	case len(args) == 3 && p.Plain && args[0] == argv.Launched && (args[2].Text == "0" || args[2].Text == "root"):
		return compareToRoot(args[1].Text)
	}
	return undecided
}

// isProgramPath tells the path of a program from those of other files, which a launch may mount.
func isProgramPath(name Value) bool {
	return path.IsAbs(name.Text) && strings.HasSuffix(path.Dir(name.Text), "bin")
}

// compareToRoot decides a test of a variable that every launch has to set. Only by request does that name root.
func compareToRoot(op string) status {
	switch op {
	case "=", "==", "-eq":
		return failure
	case "!=", "-ne":
		return success
	}
	return undecided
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
		args = one(argv.Literal(expr.Op.String())).cross(p.word(word), concat)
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
	values := p.word(left)
	patterns := p.word(right)
	switch op {
	case syntax.TsReMatch:
		groups := values.blur().Checked()
		groups.Many = true
		p.vars["BASH_REMATCH"] = one(groups)
		p.narrow(left, checked)
		patterns = one(argv.Unknown)
	case syntax.TsEql, syntax.TsNeq, syntax.TsLss, syntax.TsLeq, syntax.TsGtr, syntax.TsGeq:
		p.evaluatedWord(left, values.blur())
		p.evaluatedWord(right, patterns.blur())
	default:
		if slices.ContainsFunc(patterns.words(), isPattern) {
			patterns = one(argv.Unknown)
		}
	}
	return values.cross(one(argv.Literal(op.String())), concat).cross(patterns, concat)
}

func isPattern(v Value) bool { return !v.Known() || strings.ContainsAny(v.Text, "*?[") }

func (p process) caseClause(clause *syntax.CaseClause) status {
	subjects := p.word(clause.Word).words()
	var branches []func(process) status
	// rest narrows the subject for all that follows an item.
	rest := func(v Value) options { return one(v) }
	for i, item := range clause.Items {
		var patterns []Value
		for _, pattern := range item.Patterns {
			patterns = append(patterns, p.word(pattern).words()...)
		}
		if slices.ContainsFunc(patterns, func(v Value) bool { return strings.Contains(v.Text, "[") }) {
			p.narrow(clause.Word, checked)
		}
		if !slices.ContainsFunc(subjects, func(v Value) bool { return matches(v, patterns) != failure }) {
			continue
		}
		to := rest
		left := slices.Clone(subjects)
		if !slices.ContainsFunc(patterns, isPattern) {
			to = among(patterns)
		}
		branches = append(branches, func(p process) status {
			p.keepCases(clause.Word, func(v Value) bool { return slices.Contains(left, v) && matches(v, patterns) != failure })
			p.narrow(clause.Word, to)
			return p.caseItems(clause.Items[i:])
		})
		subjects = slices.DeleteFunc(subjects, func(v Value) bool { return matches(v, patterns) == success })
		if slices.ContainsFunc(patterns, func(v Value) bool { return v.Text == "*[!0-9]*" || v.Text == "*[^0-9]*" }) {
			rest = plain
		}
	}
	if len(subjects) > 0 {
		branches = append(branches, func(p process) status {
			p.keepCases(clause.Word, func(v Value) bool { return slices.Contains(subjects, v) })
			p.narrow(clause.Word, rest)
			return undecided
		})
	}
	return p.either(branches...)
}

// keepCases drops the known values of a variable that lead to another item of a case.
func (p process) keepCases(subject *syntax.Word, keep func(Value) bool) {
	if name, ok := variableOf(subject); ok {
		kept := slices.DeleteFunc(slices.Clone(p.get(name)), func(words []Value) bool {
			v := argv.Nth(words, 0)
			return v.Known() && v.Text != "" && !keep(v)
		})
		if len(kept) > 0 {
			p.vars[name] = kept
		}
	}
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
