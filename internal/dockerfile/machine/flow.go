package machine

import (
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	known "github.com/imgharden/imgharden/internal/linux/program"
)

// A jump is a command that skips the ones after it.
type jump uint8

const (
	noJump jump = iota
	continuing
	breaking
	returning
	exiting
)

type functions map[string]*syntax.Stmt

// evaluate plays a script in this shell. lineAt is nil unless the script stands in the Dockerfile.
func (p *process) evaluate(script string, lineAt func(int) int) status {
	p.steps += len(script) >> 8
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil || unknown.Is(strings.TrimSpace(script)) {
		return p.unfollowed()
	}
	outer := p.lineAt
	defer func() { p.lineAt = outer }()
	p.lineAt = lineAt
	return p.list(file.Stmts)
}

// runScript plays a file as the kernel would start it.
func (p *process) runScript(name string, args []string) status {
	content, complete := p.Read(p.Stat(name))
	firstLine, _, _ := strings.Cut(content, "\n")
	interpreter := "sh"
	if rest, ok := strings.CutPrefix(firstLine, "#!"); ok {
		interpreter = Interpreter(rest)
	}
	if !complete || interpreter == "" {
		return p.unfollowed()
	}
	return p.newShell(interpreter, args).evaluate(content, nil)
}

// Interpreter returns the shell that the text after "#!" names, or "" for any other program.
func Interpreter(line string) string {
	for word := range strings.FieldsSeq(line) {
		if known.KindOf(path.Base(word)) == known.Shell {
			return path.Base(word)
		}
	}
	return ""
}

func (p *process) newShell(name string, params []string) *process {
	shell := p.fork()
	shell.params = params
	shell.functions = functions{}
	shell.leaving = noJump
	shell.bash = name == "bash" || name == "sh" && p.family == redHat
	return shell
}

func (p *process) list(statements []*syntax.Stmt) (result status) {
	for _, s := range statements {
		if p.leaving == noJump {
			result = p.statement(s)
		}
	}
	return result
}

func (p *process) statement(s *syntax.Stmt) status {
	p.steps++
	if p.Exhausted() {
		return undecided
	}
	p.locate(s)
	finish := p.redirect(s.Redirs)
	result := p.command(s.Cmd)
	p.locate(s)
	finish()
	if s.Negated {
		result = result.not()
	}
	p.last = result
	return result
}

func (p *process) locate(node syntax.Node) {
	if p.lineAt != nil {
		p.Now.Line = p.lineAt(int(node.Pos().Offset()))
	}
}

func (p *process) command(command syntax.Command) status {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		return p.call(c)
	case *syntax.BinaryCmd:
		return p.binary(c)
	case *syntax.Block:
		return p.list(c.Stmts)
	case *syntax.Subshell:
		return p.fork().list(c.Stmts)
	case *syntax.IfClause:
		return p.ifClause(c)
	case *syntax.CaseClause:
		p.caseClause(c)
	case *syntax.ForClause:
		p.forClause(c)
	case *syntax.WhileClause:
		p.list(c.Cond)
		p.perhaps(func() { p.iteration(c.Do) })
	case *syntax.FuncDecl:
		if c.Name != nil && p.functions != nil {
			p.functions[c.Name.Value] = c.Body
		}
	case *syntax.DeclClause:
		p.assign(p, c.Args)
	case *syntax.TestClause:
		return p.testExpression(c.X)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return p.statement(c.Stmt)
		}
	default:
		return undecided
	}
	return succeeded
}

func (p *process) call(c *syntax.CallExpr) status {
	if len(c.Args) == 0 {
		p.assign(p, c.Assigns)
		return assumedOK
	}
	argv := p.fields(c.Args...)
	callee := p
	if len(c.Assigns) > 0 {
		callee = p.fork()
		p.assign(callee, c.Assigns)
	}
	p.locate(c)
	lineAt := p.lineAt
	defer func() { p.lineAt = lineAt }()
	callee.lineAt = nil // what it runs is at this line
	return callee.execute(argv)
}

func (p *process) callFunction(body *syntax.Stmt, args []string) status {
	params := p.params
	p.params = args
	result := p.statement(body)
	p.params = params
	if p.leaving == returning {
		p.leaving = noJump
	}
	return result
}

// perhaps plays what may or may not run.
func (p *process) perhaps(play func()) {
	outer := p.Now.Doubtful
	p.Now.Doubtful = true
	play()
	p.Now.Doubtful = outer
	p.leaving = noJump
}

func (p *process) binary(c *syntax.BinaryCmd) status {
	if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
		left := p.fork()
		right := p.fork()
		left.stdout = &strings.Builder{}
		left.statement(c.X)
		right.stdin = left.stdout.String()
		return right.statement(c.Y)
	}
	left := p.statement(c.X)
	and := c.Op == syntax.AndStmt
	switch {
	case p.leaving != noJump, and && left == failed, !and && left == succeeded:
		return left
	case and && left != undecided:
		return max(left, p.statement(c.Y))
	case left == failed:
		return p.statement(c.Y)
	}
	var right status
	p.perhaps(func() { right = p.statement(c.Y) })
	if and {
		return max(left, right)
	}
	if right == undecided {
		return left
	}
	return assumedOK // one side has to succeed for the build to go on
}

func (p *process) ifClause(c *syntax.IfClause) status {
	if c == nil {
		return succeeded
	}
	switch p.list(c.Cond) {
	case succeeded:
		return p.list(c.Then)
	case failed:
		return p.ifClause(c.Else)
	default:
		p.perhaps(func() { p.list(c.Then) })
		p.perhaps(func() { p.ifClause(c.Else) })
		return assumedOK
	}
}

func (p *process) caseClause(c *syntax.CaseClause) {
	subject := p.literal(c.Word)
	certain := true
	for _, item := range c.Items {
		match := failed
		for _, word := range item.Patterns {
			match = min(match, p.matches(subject, word))
		}
		if match == succeeded && certain {
			p.list(item.Stmts)
			return
		}
		if match != failed {
			certain = false
			p.perhaps(func() { p.list(item.Stmts) })
		}
	}
}

func (p *process) matches(subject string, word *syntax.Word) status {
	glob, err := expand.Pattern(p.config(word), word)
	if err != nil || unknown.In(subject+glob) {
		return undecided
	}
	return globMatches(glob, subject)
}

func globMatches(glob, subject string) status {
	expression, err := pattern.Regexp(glob, pattern.EntireString)
	if err != nil {
		return undecided
	}
	matched, _ := regexp.MatchString(expression, subject)
	return statusOf(matched)
}

func (p *process) forClause(c *syntax.ForClause) {
	loop, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		p.perhaps(func() { p.iteration(c.Do) })
		return
	}
	items := p.params
	if loop.InPos.IsValid() {
		items = p.fields(loop.Items...)
	}
	for _, item := range items {
		p.vars[loop.Name.Value] = item
		if !p.iteration(c.Do) {
			return
		}
	}
}

// iteration plays the body of a loop, and reports whether the loop goes on.
func (p *process) iteration(body []*syntax.Stmt) bool {
	p.list(body)
	jumped := p.leaving
	if jumped <= breaking {
		p.leaving = noJump
	}
	return jumped <= continuing && !p.Exhausted()
}
