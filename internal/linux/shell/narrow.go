package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A script often tests what its caller chose, and gives up on all but a few words. This file carries
// what such a test shows over to the variable, so that the branch behind it has only those words.

// narrow replaces the unknown values of the variable that a word consists of, if it does.
func (p process) narrow(word *syntax.Word, to func(Value) options) {
	name, ok := soleVariable(word.Parts)
	if !ok {
		return
	}
	if name == "1" {
		name = argsVar
	} else if !syntax.ValidName(name) {
		return
	}
	p.vars[name] = p.get(name).each(func(words []Value) options {
		if nth(words, 0).Known() {
			return one(words...)
		}
		return to(nth(words, 0)).cross(one(drop(words, 1)...), concat)
	})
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
		if part.Param != nil && defaults && part.Index == nil && part.Slice == nil && part.Repl == nil && !part.Length && !part.Excl {
			return part.Param.Value, true
		}
	}
	return "", false
}

// among returns the narrowing to some words.
func among(words []Value) func(Value) options {
	return func(Value) (all options) {
		for _, word := range words {
			all = all.or(one(word))
		}
		return all
	}
}

// A membership is a condition that has one result only if a variable is one of some words.
type membership struct {
	subject *syntax.Word
	words   []Value
	// result is that result. It is undecided if the condition is of another kind.
	result status
}

func (m membership) not() membership {
	m.result = m.result.not()
	return m
}

// joined returns the membership of two conditions that are joined by && or ||, either of which
// settles the whole by being decisive.
func (m membership) joined(other membership, decisive status) membership {
	switch {
	case m.result == decisive.not():
		return m
	case other.result == decisive.not():
		return other
	case m.result != decisive || other.result != decisive:
		return membership{}
	}
	name, _ := soleVariable(m.subject.Parts)
	if otherName, _ := soleVariable(other.subject.Parts); otherName != name {
		return membership{}
	}
	return membership{m.subject, slices.Concat(m.words, other.words), decisive}
}

// knowing returns a branch that is taken when a condition has had a result.
func knowing(condition []*syntax.Stmt, result status, branch func(process) status) func(process) status {
	return func(p process) status {
		if len(condition) > 0 {
			if m := p.membershipOf(condition[len(condition)-1]); m.result == result {
				p.narrow(m.subject, among(m.words))
			}
		}
		return branch(p)
	}
}

func (p process) membershipOf(stmt *syntax.Stmt) (m membership) {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.TestClause:
		m = testMembership(cmd.X)
	case *syntax.CallExpr:
		m = callMembership(cmd.Args)
	case *syntax.BinaryCmd:
		// Another command than a test may set the variable again.
		if (cmd.Op == syntax.AndStmt || cmd.Op == syntax.OrStmt) && isTest(cmd.Y) && p.step() {
			m = p.membershipOf(cmd.X).joined(p.membershipOf(cmd.Y), statusOf(cmd.Op == syntax.OrStmt))
		}
	}
	if stmt.Background {
		return membership{}
	}
	if stmt.Negated {
		return m.not()
	}
	return m
}

func isTest(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return len(cmd.Args) > 0 && (cmd.Args[0].Lit() == "[" || cmd.Args[0].Lit() == "test")
	case *syntax.TestClause:
		return true
	}
	return false
}

// callMembership reads [ "$name" = word ]. Without the quotes, the caller could add to the test.
func callMembership(args []*syntax.Word) membership {
	compares := len(args) == 4 && args[0].Lit() == "test" || len(args) == 5 && args[0].Lit() == "["
	if !compares || len(args[1].Parts) != 1 {
		return membership{}
	}
	if _, quoted := args[1].Parts[0].(*syntax.DblQuoted); !quoted {
		return membership{}
	}
	return equality(args[1], args[2].Lit(), args[3])
}

func testMembership(expr syntax.TestExpr) membership {
	switch expr := expr.(type) {
	case *syntax.ParenTest:
		return testMembership(expr.X)
	case *syntax.UnaryTest:
		if expr.Op == syntax.TsNot {
			return testMembership(expr.X).not()
		}
	case *syntax.BinaryTest:
		if expr.Op == syntax.AndTest || expr.Op == syntax.OrTest {
			return testMembership(expr.X).joined(testMembership(expr.Y), statusOf(expr.Op == syntax.OrTest))
		}
		left, isWord := expr.X.(*syntax.Word)
		if right, bothWords := expr.Y.(*syntax.Word); isWord && bothWords {
			return equality(left, expr.Op.String(), right)
		}
	}
	return membership{}
}

var (
	plainWord = regexp.MustCompile(`^[\w.,:/@+=-]+$`)
	// alternatives matches a regular expression that is no more than a list of words.
	alternatives = regexp.MustCompile(`^\^\(([\w-]+(?:\|[\w-]+)*)\)\$$`)
)

func equality(subject *syntax.Word, op string, other *syntax.Word) membership {
	var source strings.Builder
	if _, ok := soleVariable(subject.Parts); !ok || syntax.NewPrinter().Print(&source, other) != nil {
		return membership{}
	}
	if list := alternatives.FindStringSubmatch(source.String()); op == "=~" && list != nil {
		return membership{subject, Literals(strings.Split(list[1], "|")...), success}
	}
	word := strings.Trim(source.String(), `"'`)
	if op != "=" && op != "==" && op != "!=" || !plainWord.MatchString(word) {
		return membership{}
	}
	return membership{subject, Literals(word), statusOf(op != "!=")}
}

// A sieve watches a loop over "$@". If each round that comes to its end has tested the loop's
// variable, then after the loop all arguments have passed that test.
type sieve struct {
	name string
	// passed holds what the variable is at the end of a round.
	passed options
	// leaks says that the loop may stop early, or changes what it tests.
	leaks bool
}

// round follows the body once.
func (s *sieve) round(p process, body []*syntax.Stmt) {
	args, sets, jumps := p.get(argsVar), p.sets[s.name], len(*p.breaks)
	breaks := p.loopsLeft
	p.statements(body)
	s.leaks = s.leaks || p.sets[s.name] != sets || p.loopsLeft != breaks
	for _, end := range append(slices.Clone((*p.breaks)[jumps:]), p.state) {
		p.state = end
		if !end.ended {
			s.passed = s.passed.or(p.get(s.name))
			s.leaks = s.leaks || !slices.EqualFunc(args, p.get(argsVar), slices.Equal)
		}
	}
}

// apply narrows the arguments of which nothing was known.
func (s *sieve) apply(p process) {
	if s.leaks || len(s.passed) == 0 {
		return
	}
	passed := slices.Concat(s.passed...)
	p.vars[argsVar] = p.get(argsVar).each(func(words []Value) options {
		switch {
		case len(words) != 1 || !words[0].Many:
			return one(words...)
		case slices.ContainsFunc(passed, func(v Value) bool { return !v.Known() }):
			return one(Value{Text: hole, Choice: min(words[0].Choice, blur(passed...).Choice), Many: true})
		}
		// Each word may come first or later, and with any of the others.
		lists := one().or(one(passed...))
		for _, word := range passed {
			lists = lists.or(one(word, word))
		}
		return lists
	})
}

// overArguments reports whether a loop takes each argument as it is.
func overArguments(iteration *syntax.WordIter) bool {
	if !iteration.InPos.IsValid() {
		return true
	}
	if len(iteration.Items) != 1 {
		return false
	}
	name, _ := soleVariable(iteration.Items[0].Parts)
	_, quoted := iteration.Items[0].Parts[0].(*syntax.DblQuoted)
	return name == argsVar && quoted
}
