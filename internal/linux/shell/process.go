package shell

import (
	"maps"
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// Variables that hold the rest of a shell's state, so that it forks and merges with them.
const (
	argsVar = "@"
	cwdVar  = "PWD"
	// outputVar is set only while something reads the standard output.
	outputVar = ">"
	// descriptorsVar is the content of all that is open for reading besides the standard input.
	descriptorsVar = "<"
	// errexitVar is on after set -e, and umaskVar holds a mask that lets others write.
	errexitVar = "-e"
	umaskVar   = "-umask"
)

var on = argv.Literal("on")

// A state is what differs between two branches of a script.
type state struct {
	vars map[string]options
	// ended says that no more statements run, and gaveUp that the cause was exit or a failing return.
	ended, gaveUp bool
}

// A process is the context of one statement. It is passed by value, so a change lasts only for
// the statements inside. Changes to the state last.
type process struct {
	*tracer
	*state
	position
	site  Site
	input Value
	// file is the script that is being read, or "" for text that has no lines of its own.
	file  string
	depth int

	bash      bool
	inherited func(name string) options
	exported  map[string]bool
	// attributes holds the options that each variable was declared with.
	attributes map[string]string
	functions  map[string][]function
	traps      *[]trap
	// shadowed holds the outer values of the current function's local variables.
	shadowed map[string]options
	// returns, breaks and exits collect the states that jump out of the current function, loop and subshell.
	returns, breaks, exits *[]*state
	// inHelper says that the script is one that a repair has installed.
	inHelper bool
	// piped says that the statement's own pipe or redirection supplies its input.
	piped bool
	// outerBranch is the outermost if or case around the statement.
	outerBranch Branch
	// tested says that the statement is a condition, whose failure ends no script.
	tested bool
	// lacking says that the branch is taken although a test failed, since every launch supplies what was missed.
	lacking bool
}

type function struct {
	body *syntax.Stmt
	file string
}

// A trap is a handler, which is followed once the script has set all its variables.
type trap struct {
	code Value
	site Site
}

// A status is how a command ends.
type status uint8

const (
	undecided status = iota
	success
	failure
)

func statusOf(ok bool) status {
	if ok {
		return success
	}
	return failure
}

func (s status) not() status {
	if s == undecided {
		return s
	}
	return statusOf(s == failure)
}

func (p process) get(name string) options {
	if value, ok := p.vars[name]; ok {
		return value
	}
	switch name {
	case "UID", "EUID":
		return one(p.uid())
	case "BASH_SOURCE":
		return one(argv.Literal(p.file))
	case "IFS":
		return one(argv.Literal(blanks))
	case "#":
		return p.get(argsVar).each(count)
	case descriptorsVar, "?", "$", "!", "RANDOM", "SECONDS", "LINENO", "PPID", "OPTIND", "BASH_VERSION", "OSTYPE", "PIPESTATUS":
		return one(argv.Fact)
	case "_", "BASH":
		return one(argv.Unknown)
	case errexitVar, "OLDPWD":
		return one(Value{})
	}
	if isFact(name) || name == umaskVar {
		return one(Value{})
	}
	return p.inherited(name)
}

func count(words []Value) options {
	if slices.ContainsFunc(words, func(v Value) bool { return v.Many || v.Shape == argv.FileName }) {
		return one(argv.Fact)
	}
	return one(argv.Literal(strconv.Itoa(len(words))))
}

func (p process) set(name string, value options) {
	if p.declared(name, "in") {
		p.evaluated(value.blur())
		value = one(argv.Blur(value.blur(), argv.Unknown))
	}
	p.vars[name] = value
	p.sets[name]++
	if p.site.User.IsRoot() && !p.inHelper && (name == "PATH" || slices.Contains(program.CodeVariables(), name)) {
		for _, v := range value.texts().words() {
			p.Assignments = append(p.Assignments, Assignment{p.site, name, v})
		}
	}
}

func (p process) uid() Value {
	if p.site.User.Name == "" {
		return Value{Text: hole, Shape: argv.Plain}
	}
	return argv.Literal(strconv.Itoa(p.site.User.UID))
}

// print adds to the standard output.
func (p process) print(v Value) { p.printEach(one(v)) }

func (p process) printEach(texts options) {
	if output, ok := p.vars[outputVar]; ok {
		p.vars[outputVar] = output.cross(texts, glue)
	}
}

// fork returns a process whose changes do not reach p.
func (p process) fork() process {
	p.state = &state{vars: maps.Clone(p.vars)}
	return p
}

// either follows each branch from the present state, and carries on from all their ends.
func (p process) either(branches ...func(process) status) status {
	if len(branches) == 1 {
		return branches[0](p)
	}
	var (
		ends     []*state
		statuses []status
	)
	for _, branch := range branches {
		child := p.fork()
		statuses = append(statuses, branch(child))
		ends = append(ends, child.state)
	}
	p.merge(ends)
	statuses = slices.Compact(statuses)
	if len(statuses) == 1 {
		return statuses[0]
	}
	return undecided
}

// forEach follows one branch for each option.
func (p process) forEach(o options, run func(process, []Value) status) status {
	var branches []func(process) status
	for _, words := range o {
		branches = append(branches, func(p process) status { return run(p, words) })
	}
	return p.either(branches...)
}

// merge makes the state one that covers all of ends.
func (p process) merge(ends []*state) {
	if len(ends) == 0 {
		return
	}
	live := slices.DeleteFunc(slices.Clone(ends), func(s *state) bool { return s.ended })
	merged := state{vars: map[string]options{}, ended: len(live) == 0}
	if merged.ended {
		live = ends
		merged.gaveUp = !slices.ContainsFunc(ends, func(s *state) bool { return !s.gaveUp })
	}
	for _, s := range live {
		maps.Copy(merged.vars, s.vars)
	}
	p.steps += len(merged.vars) / 32
	for name, value := range merged.vars {
		from := live
		if name == outputVar {
			from = ends // what a branch printed stays printed
		}
		for _, s := range from {
			branch := p
			branch.state = s
			value = value.or(branch.get(name))
		}
		if name == "PATH" {
			value = fewerPaths(value)
		}
		merged.vars[name] = value
	}
	*p.state = merged
}

// jump ends the current branch, and leaves its state for the function or loop that it jumps out of.
func (p process) jump(to *[]*state) {
	if to != nil {
		*to = append(*to, p.fork().state)
	}
	p.ended = true
}

// subshell follows commands of which only the output, and what they do to the container, reach p.
func (p process) subshell(run func(process) status) status {
	var exits []*state
	child := p.fork()
	child.returns = nil
	child.breaks = nil
	child.shadowed = nil
	child.exits = &exits
	result := run(child)
	output, captured := child.vars[outputVar]
	if len(exits) > 0 {
		child.merge(append(exits, child.state))
	}
	if captured {
		p.vars[outputVar] = output
	}
	p.adoptFacts(child)
	return result
}

// exit ends the current branch, and leaves its state for the end of the subshell.
func (p process) exit() { p.jump(p.exits) }

// capture returns what commands print.
func (p process) capture(run func(process) status) options {
	child := p.fork()
	child.vars[outputVar] = one(Value{})
	child.position = position{}
	p.captured = child.subshell(run)
	p.adoptFacts(child)
	return child.vars[outputVar]
}

// enter follows a script or a function, unless it is already being followed twice. The second time
// shows what recursion changes.
func (p process) enter(code any, run func(process) status) status {
	key := activation{code, p.site.User}
	if p.running[key] == 2 {
		return undecided
	}
	p.depth++
	if p.depth > maxDepth {
		p.doubt("nests commands too deeply")
		return undecided
	}
	p.running[key]++
	defer func() { p.running[key]-- }()
	return run(p)
}

// step counts one unit of work, and reports whether there is any left.
func (p process) step() bool {
	p.steps++
	if p.steps > maxSteps && !p.exhausted {
		p.exhausted = true
		p.site.User = p.User // what is left out may be anybody's
		p.site.Granted = false
		p.doubt("is too long to follow")
	}
	return p.steps <= maxSteps
}

// escape notes that a value becomes code, unless only the launch decides it.
func (p process) escape(sink string, v Value) {
	if !v.Trusted() {
		p.Escapes = append(p.Escapes, Escape{Site: p.site, Sink: sink, Value: v})
		p.yield()
	}
}

// maxDoubts keeps a script that is doubtful on every line from filling the report.
const maxDoubts = 100

func (p process) doubt(reason string) {
	d := Doubt{p.site, reason}
	byAccount := slices.DeleteFunc(slices.Clone(p.Doubts), func(other Doubt) bool { return other.User != d.User })
	if len(byAccount) < maxDoubts && !slices.Contains(byAccount, d) {
		p.Doubts = append(p.Doubts, d)
	}
	p.yield()
}
