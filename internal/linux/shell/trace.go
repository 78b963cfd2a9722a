// Package shell follows a command through shell scripts, without running anything, and records
// what it would run, load and write.
//
// Where a condition cannot be decided, both branches are followed. So a trace holds everything that
// may happen, and says of each value who decides it. Whether that is safe is for a judge to say.
package shell

import (
	"maps"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Start is a process that is about to begin. Only Argv is required.
type Start struct {
	Argv []Value
	// At stands for whatever is not in a file, such as the text after sh -c.
	At   edit.Location
	User User
	// Cwd and Input are the current directory and standard input.
	Cwd, Input Value
	// Env returns the value of a variable.
	Env func(name string) Value

	// Tree holds the programs and scripts. Without it, only the text in Argv is followed.
	Tree     *rootfs.Tree
	Packages *pkgdb.Database
	Accounts *account.Database
	// Agent says what the agent can do to the files. It is nil for a first start, before which the agent has not run.
	Agent Agent
	// CodingAgents names the programs that start [Trace.Sessions].
	CodingAgents []string
	// Racing says that the agent's processes already run.
	Racing bool
	// Earlier is the trace of an earlier start, whose files and accounts are still there.
	Earlier *Trace
	// Refuses reports whether sudo or doas would turn a call down.
	Refuses func(Elevation) bool
	// Plain says that the launch adds nothing to Tree, so that a test of a file can be decided.
	Plain bool
	// Sketched says that Tree may lack what a build installs.
	Sketched bool
	// Effort is shared by traces that must end quickly together, however many they are.
	Effort *Effort
}

// An Agent is whoever may be hostile.
type Agent interface {
	// CanChange reports whether it can change or add a file that matches a pattern, which may end in [rootfs.Below].
	CanChange(pattern string) bool
	// CanReplace reports whether it can put a link in place of a path, or of a directory on the way.
	CanReplace(name string) bool
	// Is reports whether an account is the agent's.
	Is(User) bool
}

// An Effort counts the work that traces have done. The zero value is ready to use.
type Effort struct{ steps int }

// A Trace is what a process and its children may do.
type Trace struct {
	Calls   []Call
	Loads   []Load
	Writes  []Write
	Changes []Change
	Escapes []Escape
	// Reads holds the files that are read although the agent can change them.
	Reads []Input
	// Inputs holds the files that redirections read.
	Inputs []Input
	// Handovers holds where the process runs a command of its caller's, or ends in another program.
	Handovers []Site
	// Sessions holds where a coding agent starts, whether or not the process waits for it.
	Sessions []Site
	// Endings holds where a script ends that hands over nowhere, as one that ends in sleep does.
	Endings    []Site
	Drops      []Drop
	Elevations []Elevation
	// Doubts holds what could not be followed.
	Doubts []Doubt
	// Located holds the programs that a script of root's asks PATH for, without running them.
	Located []string
	// Expanded holds, for each variable, the scripts in which root uses it.
	Expanded map[string][]string
	// Assignments holds the values that root gives to variables which lead to code.
	Assignments []Assignment

	files    files
	accounts accounts
}

// LeavesState reports whether a later start finds other files or accounts than this one did.
func (t *Trace) LeavesState() bool { return len(t.files) > 0 || len(t.accounts.users) > 0 }

// ReadPaths returns the patterns of [Trace.Reads].
func (t *Trace) ReadPaths() (patterns []string) {
	for _, read := range t.Reads {
		patterns = append(patterns, read.Path.Pattern())
	}
	return patterns
}

// Reaches reports whether the process may come to a line that runs, reads or writes something.
func (t *Trace) Reaches(at edit.Location) bool {
	return len(t.Doubts) > 0 ||
		slices.ContainsFunc(t.Loads, func(l Load) bool { return l.At == at }) ||
		slices.ContainsFunc(t.Inputs, func(in Input) bool { return in.At == at }) ||
		slices.ContainsFunc(t.Escapes, func(e Escape) bool { return e.At == at }) ||
		slices.ContainsFunc(t.Writes, func(w Write) bool { return w.At == at })
}

// Bounds for scripts that are hostile, or merely vast.
const (
	maxSteps       = 50_000
	maxSharedSteps = 6 * maxSteps
	maxDepth       = 48
)

type tracer struct {
	Start
	Trace
	steps int
	// exhausted says that the doubt about too many steps is recorded.
	exhausted bool
	loaded    map[Load]bool
	// installs says that a package manager may have added programs.
	installs bool
	// running holds the scripts and functions that are being followed, to end recursion.
	running map[activation]int
	// sets counts the assignments to each variable, and loopsLeft the jumps out of a loop.
	sets      map[string]int
	loopsLeft int
	// captured is the status of the last command whose output was taken.
	captured status
	// clearedPaths counts the paths that the [NoFollow] script has printed.
	clearedPaths int
}

type activation struct {
	code any
	user User
}

// Follow traces a process.
func Follow(start Start) *Trace {
	if start.Env == nil {
		start.Env = func(string) Value { return argv.Unknown }
	}
	if start.Cwd.Text == "" {
		start.Cwd = argv.Unknown
	}
	t := &tracer{Start: start, loaded: map[Load]bool{}, running: map[activation]int{}, sets: map[string]int{}}
	t.Expanded = map[string][]string{}
	t.files = files{}
	t.accounts = newAccounts()
	if start.Earlier != nil {
		maps.Copy(t.files, start.Earlier.files)
		t.accounts.add(start.Earlier.accounts)
	}
	p := process{
		tracer: t, site: Site{At: start.At, User: start.User, Racing: start.Racing}, input: start.Input,
		position:  position{main: true, last: true},
		state:     &state{vars: map[string]options{cwdVar: one(start.Cwd)}},
		inherited: func(name string) options { return one(start.Env(name)) },
	}
	if start.Effort != nil {
		t.steps = max(0, start.Effort.steps-(maxSharedSteps-maxSteps))
		defer func(before int) { start.Effort.steps += t.steps - before }(t.steps)
	}
	p.execute(start.Argv)
	return &t.Trace
}

// Script returns the arguments that run text in a shell.
func Script(text string) []Value { return argv.Literals("/bin/sh", "-c", text) }
