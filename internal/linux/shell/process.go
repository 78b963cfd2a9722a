package shell

import (
	"maps"
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"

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
)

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
	// returns and breaks collect the states that jump out of the current function and loop.
	returns, breaks *[]*state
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
		return one(Literal(p.file))
	case descriptorsVar, "?", "$", "!", "#", "-", "_", "RANDOM", "SECONDS", "LINENO", "PPID", "OPTIND", "OLDPWD", "BASH", "BASH_VERSION", "OSTYPE", "PIPESTATUS":
		return one(Unknown)
	}
	return p.inherited(name)
}

func (p process) set(name string, value options) {
	if choice := value.blur().Choice; choice != NotChosen && name != "HOME" && slices.Contains(program.CodeVariables(), name) {
		p.escape(name, choice)
	}
	if p.declared(name, "in") {
		p.evaluated(value.blur().Choice)
	}
	p.vars[name] = value
	p.sets[name]++
}

func (p process) uid() Value {
	if p.site.User.Name == "" {
		return Unknown
	}
	return Literal(strconv.Itoa(p.site.User.UID))
}

// print adds to the standard output.
func (p process) print(v Value) {
	if output, ok := p.vars[outputVar]; ok {
		p.vars[outputVar] = output.cross(one(v), glue)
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
		statuses, ends = append(statuses, branch(child)), append(ends, child.state)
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
		live, merged.gaveUp = ends, !slices.ContainsFunc(ends, func(s *state) bool { return !s.gaveUp })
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

// subshell follows commands of which only the output reaches p.
func (p process) subshell(run func(process) status) status {
	child := p.fork()
	child.returns, child.breaks, child.shadowed = nil, nil, nil
	result := run(child)
	if output, ok := child.vars[outputVar]; ok {
		p.vars[outputVar] = output
	}
	return result
}

// capture returns what commands print.
func (p process) capture(run func(process) status) options {
	child := p.fork()
	child.vars[outputVar], child.position = one(Value{}), position{}
	child.subshell(run)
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
		p.doubt("is too long to follow")
	}
	return p.steps <= maxSteps
}

func (p process) escape(sink string, choice Choice) {
	p.Escapes = append(p.Escapes, Escape{p.site, sink, choice})
}

func (p process) doubt(reason string) {
	p.Doubts.Add(p.site.At, "%s", reason)
	if p.site.User.IsRoot() {
		p.RootDoubts.Add(p.site.At, "%s", reason)
	}
}
