package shell

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// interpret parses and follows a script's text.
func (p process) interpret(text string) status {
	p.steps += len(text) / 256
	if !p.step() {
		return undecided
	}
	var stmts []*syntax.Stmt
	readable := true
	// A shell runs each statement as it reads it, so what precedes a syntax error counts.
	for stmt, err := range syntax.NewParser(syntax.Variant(syntax.LangBash)).StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			readable = false
			break
		}
		stmts = append(stmts, stmt)
	}
	result := p.statements(stmts)
	if !readable && !p.ended {
		p.doubt("has shell syntax that cannot be read")
		return undecided
	}
	return result
}

func (p process) statements(stmts []*syntax.Stmt) status {
	result := success
	last := p.last
	for i, stmt := range stmts {
		if p.ended {
			break
		}
		p.last = last && i == len(stmts)-1
		result = p.statement(stmt)
	}
	return result
}

func (p process) statement(stmt *syntax.Stmt) status {
	if p.ended || !p.step() {
		return undecided
	}
	if p.file != "" {
		p.site.At.Path = p.file
		p.site.At.Line = int(stmt.Pos().Line())
		p.site.Command = Span{}
		if stmt.Cmd != nil {
			p.site.Command = spanOf(stmt.Cmd)
		}
	}
	if _, simple := stmt.Cmd.(*syntax.CallExpr); (simple || len(stmt.Redirs) > 0) && len(p.get(cwdVar)) > 1 {
		// A relative path names another file in each directory that the script may be in.
		return p.forEach(p.get(cwdVar), func(p process, cwd []Value) status {
			p.vars[cwdVar] = one(cwd...)
			return p.statement(stmt)
		})
	}
	_, isSimple := stmt.Cmd.(*syntax.CallExpr)
	p.piped = isSimple && (p.piped || slices.ContainsFunc(stmt.Redirs, isInput))
	run := func(p process) status {
		return p.withInput(p.inputs(stmt.Redirs), func(p process) status { return p.redirectOutput(stmt.Redirs, stmt.Cmd) })
	}
	switch {
	case stmt.Background, stmt.Coprocess:
		p.site.Background = true
		p.position = position{}
		p.either(skip, func(p process) status {
			p.site.Racing = true // it may outlast the hand-over
			return p.subshell(run)
		})
		return success
	case stmt.Negated:
		return run(p).not()
	}
	return run(p)
}

func (p process) command(cmd syntax.Command) status {
	switch cmd := cmd.(type) {
	case *syntax.CallExpr:
		return p.simple(cmd)
	case *syntax.Block:
		return p.statements(cmd.Stmts)
	case *syntax.Subshell:
		return p.subshell(func(p process) status { return p.statements(cmd.Stmts) })
	case *syntax.BinaryCmd:
		return p.binary(cmd)
	case *syntax.IfClause:
		p.outerBranch = cmp.Or(p.outerBranch, Branch{p.site.At, spanOf(cmd)})
		return p.ifClause(cmd)
	case *syntax.CaseClause:
		p.outerBranch = cmp.Or(p.outerBranch, Branch{p.site.At, spanOf(cmd)})
		return p.caseClause(cmd)
	case *syntax.WhileClause:
		p.whileClause(cmd)
	case *syntax.ForClause:
		p.forClause(cmd)
	case *syntax.FuncDecl:
		// Which of two definitions holds may depend on a branch, so both do.
		if f := (function{cmd.Body, p.file}); cmd.Name != nil && !slices.Contains(p.functions[cmd.Name.Value], f) {
			p.functions[cmd.Name.Value] = append(p.functions[cmd.Name.Value], f)
		}
	case *syntax.DeclClause:
		p.declare(cmd)
	case *syntax.TestClause:
		return p.testExpression(cmd.X)
	case *syntax.ArithmCmd, *syntax.LetClause:
		p.arithmetic(cmd)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			return p.statement(cmd.Stmt)
		}
	case *syntax.CoprocClause:
		p.subshell(func(p process) status { return p.statement(cmd.Stmt) })
	}
	return undecided
}

func skip(process) status { return undecided }

func (p process) binary(cmd *syntax.BinaryCmd) status {
	left := func(p process) status {
		p.last = false
		p.tested = true
		return p.statement(cmd.X)
	}
	right := func(p process) status { return p.statement(cmd.Y) }
	switch condition := []*syntax.Stmt{cmd.X}; cmd.Op {
	case syntax.OrStmt:
		done := func(process) status { return success }
		return p.decide(left, knowing(condition, success, done), knowing(condition, failure, right))
	case syntax.AndStmt:
		p.outerBranch = cmp.Or(p.outerBranch, Branch{p.site.At, spanOf(cmd)})
		first := len(p.Elevations)
		result := left(p)
		for i := first; i < len(p.Elevations); i++ {
			p.Elevations[i].Guarded = p.Elevations[i].Guarded || p.Elevations[i].Probe
		}
		done := func(process) status { return failure }
		return p.branch(result, knowing(condition, success, right), knowing(condition, failure, done))
	default: // a pipe
		input := p.capture(left).texts()
		p.piped = true
		return p.withInput(input, func(p process) status { return p.subshell(right) })
	}
}

// withInput follows a command once for each of a few inputs, so that a variable's default is not lost.
func (p process) withInput(inputs options, run func(process) status) status {
	const maxInputs = 6
	if len(inputs) > maxInputs {
		inputs = one(inputs.text())
	}
	return p.forEach(inputs, func(p process, input []Value) status {
		p.input = input[0]
		return run(p)
	})
}

func (p process) ifClause(clause *syntax.IfClause) status {
	if clause == nil {
		return success
	}
	then := func(p process) status { return p.statements(clause.Then) }
	if len(clause.Cond) == 0 {
		return then(p)
	}
	otherwise := func(p process) status { return p.ifClause(clause.Else) }
	return p.decide(func(p process) status { return p.statements(clause.Cond) },
		knowing(clause.Cond, success, then), knowing(clause.Cond, failure, otherwise))
}

// decide follows a condition whose failure the script expects. That guards the condition, unless
// all that the script does about a refusal is to give up.
func (p process) decide(condition, then, otherwise func(process) status) status {
	guarded := p
	guarded.site.Guarded = true
	guarded.tested = true
	guarded.last = false
	first := len(p.Elevations)
	result := condition(guarded)
	last := len(p.Elevations)
	result = p.branch(result, then, otherwise)
	for i := first; i < last && p.gaveUp; i++ {
		p.Elevations[i].Guarded = p.site.Guarded
	}
	return result
}

func (p process) branch(condition status, then, otherwise func(process) status) status {
	switch {
	case p.ended:
		return undecided
	case condition == success:
		return p.take(then, otherwise)
	case condition == failure:
		return p.take(otherwise, then)
	}
	return p.either(then, otherwise)
}

// call follows a function or a sourced file, either of which a return leaves.
func (p process) call(args []Value, run func(process) status) status {
	var returns []*state
	p.returns = &returns
	outer := p.get(argsVar)
	if args != nil {
		p.vars[argsVar] = one(args...)
	}
	result := run(p)
	if len(returns) > 1 || len(returns) == 1 && !p.ended {
		result = undecided
	}
	p.merge(append(returns, p.state))
	if args != nil {
		p.vars[argsVar] = outer
	}
	return result
}

func (p process) callFunction(f function, args []Value) status {
	p.file = f.file
	p.shadowed = map[string]options{}
	defer func() { maps.Copy(p.vars, p.shadowed) }()
	return p.enter(f.body, func(p process) status {
		return p.call(append([]Value{}, args...), func(p process) status { return p.statement(f.body) })
	})
}
