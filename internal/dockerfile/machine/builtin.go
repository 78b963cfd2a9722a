package machine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

var builtins = map[string]program{
	": true sync sleep trap shopt hash wait": func(*process, string, []string) status { return succeeded },
	"false":                                  func(*process, string, []string) status { return failed },
	"cd pushd": func(p *process, _ string, args []string) status {
		p.dir = p.abs(cmp.Or(lastOf(args), p.vars["HOME"]))
		return succeeded
	},
	"umask": func(p *process, _ string, args []string) status {
		if mask, err := strconv.ParseUint(lastOf(args), 8, 9); err == nil {
			p.umask = uint32(mask)
		}
		return succeeded
	},
	"set": func(p *process, _ string, args []string) status {
		if i := slices.Index(args, "--"); i >= 0 {
			p.params = args[i+1:]
		}
		return succeeded
	},
	"shift": func(p *process, _ string, _ []string) status {
		p.params = p.params[min(1, len(p.params)):]
		return succeeded
	},
	"unset read": func(p *process, name string, args []string) status {
		for _, variable := range args {
			p.vars[variable] = map[string]string{"read": unknown.Output}[name]
		}
		return assumedOK
	},
	"exit return break continue": func(p *process, name string, args []string) status {
		p.leaving = map[string]jump{"exit": exiting, "return": returning, "break": breaking, "continue": continuing}[name]
		if len(args) == 0 {
			return p.last
		}
		return statusOf(args[0] == "0")
	},
	"eval": func(p *process, _ string, args []string) status { return p.evaluate(strings.Join(args, " "), nil) },
	". source": func(p *process, _ string, args []string) status {
		if len(args) == 0 {
			return failed
		}
		content, complete := p.Read(p.Stat(p.abs(args[0])))
		if !complete {
			return p.unknownProgram()
		}
		result := p.evaluate(content, nil)
		if p.leaving == returning {
			p.leaving = noJump
		}
		return result
	},
	"test [": func(p *process, name string, args []string) status {
		if name == "[" && len(args) > 0 {
			args = args[:len(args)-1]
		}
		return p.test(args)
	},
	"command which type": func(p *process, name string, args []string) status {
		o, operands := argv.Strings.Leading(args, "")
		if name == "command" && !o.Has("v V") {
			return p.execute(operands)
		}
		found := p.lookPath(lastOf(operands))
		p.print(cmp.Or(found, "/usr/bin/"+lastOf(operands)) + "\n")
		return p.exists(found != "")
	},
}

// wrapped plays the command that a wrapper such as sudo or timeout runs.
func (p *process) wrapped(name string, w argv.Wrapped[string]) status {
	child := p.fork()
	if w.User != nil && len(w.Command)+len(w.Shell) > 0 {
		child.become(*w.User)
		child.elevated = true
	}
	if w.Dir != nil {
		child.dir = p.abs(*w.Dir)
	}
	for _, assignment := range w.Assignments {
		variable, value, _ := strings.Cut(assignment, "=")
		child.vars[variable] = value
	}
	switch {
	case name == "xargs" && w.Options.Has("I i replace d delimiter a arg-file"):
		return p.unknownProgram()
	case name == "xargs":
		return child.execute(slices.Concat(w.Command, strings.Fields(p.stdin)))
	case len(w.Command) == 0:
		return child.execute(w.Shell)
	}
	return child.execute(w.Command)
}

func (p *process) shell(name string, args []string) status {
	script := argv.Strings.Script(name, args)
	child := p.newShell(name, script.Args)
	switch script.Source {
	case argv.FromInput:
		child.stdin = ""
		return child.evaluate(p.stdin, nil)
	case argv.FromText:
		if script.Code != p.script { // only the instruction's own text has lines in the Dockerfile
			return child.evaluate(script.Code, nil)
		}
		return child.evaluate(script.Code, p.lineAt)
	case argv.FromFile:
		return child.evaluate(p.content(script.Code), nil)
	default:
		return assumedOK
	}
}

func (p *process) test(args []string) status {
	if i := slices.Index(args, "-o"); i > 0 {
		return min(p.test(args[:i]), p.test(args[i+1:]))
	}
	if i := slices.Index(args, "-a"); i > 0 {
		return max(p.test(args[:i]), p.test(args[i+1:]))
	}
	switch {
	case len(args) == 0:
		return failed
	case len(args) > 1 && args[0] == "!":
		return p.test(args[1:]).not()
	case unknown.In(strings.Join(args, " ")):
		return undecided
	case len(args) == 1:
		return statusOf(args[0] != "")
	case len(args) == 2:
		return p.testOne(args[0], args[1])
	case len(args) == 3:
		return compare(args[0], args[1], args[2])
	}
	return undecided
}

func (p *process) testOne(operator, operand string) status {
	f := p.Stat(p.abs(operand))
	switch {
	case operator == "-z", operator == "-n":
		return statusOf(operand == "" == (operator == "-z"))
	case f == nil:
		return p.exists(false)
	case operator == "-e", operator == "-r":
		return succeeded
	case operator == "-d" && !f.Opaque, operator == "-f":
		return statusOf(f.IsDir() == (operator == "-d"))
	case operator == "-x":
		return statusOf(f.Mode&0o111 != 0)
	}
	return undecided
}

func compare(left, operator, right string) status {
	if operator == "=" || operator == "==" || operator == "!=" {
		return statusOf(left == right == (operator != "!="))
	}
	a, errA := strconv.Atoi(left)
	b, errB := strconv.Atoi(right)
	holds, known := map[string]bool{
		"-eq": a == b, "-ne": a != b, "-lt": a < b, "-le": a <= b, "-gt": a > b, "-ge": a >= b,
	}[operator]
	if errA != nil || errB != nil || !known {
		return undecided
	}
	return statusOf(holds)
}

// testExpression decides what stands in [[ ]].
func (p *process) testExpression(expression syntax.TestExpr) status {
	text := func(e syntax.TestExpr) string {
		if word, ok := e.(*syntax.Word); ok {
			return p.literal(word)
		}
		return unknown.Output
	}
	switch e := expression.(type) {
	case *syntax.ParenTest:
		return p.testExpression(e.X)
	case *syntax.UnaryTest:
		if e.Op == syntax.TsNot {
			return p.testExpression(e.X).not()
		}
		return p.test([]string{e.Op.String(), text(e.X)})
	case *syntax.BinaryTest:
		glob, isWord := e.Y.(*syntax.Word)
		switch {
		case e.Op == syntax.AndTest:
			return max(p.testExpression(e.X), p.testExpression(e.Y))
		case e.Op == syntax.OrTest:
			return min(p.testExpression(e.X), p.testExpression(e.Y))
		case isWord && (e.Op == syntax.TsMatch || e.Op == syntax.TsMatchShort):
			return p.matches(text(e.X), glob)
		case isWord && e.Op == syntax.TsNoMatch:
			return p.matches(text(e.X), glob).not()
		}
		return p.test([]string{text(e.X), e.Op.String(), text(e.Y)})
	}
	return p.test([]string{text(expression)})
}
