// Package shell follows a command through shell scripts, without running anything, and records
// what it would run, load and write.
//
// Where a condition cannot be decided, both branches are followed. So a trace holds everything that
// may happen, and says which values a hostile caller can choose.
package shell

import (
	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/internal/linux/program"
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
	// Users looks an account up by name or number.
	Users func(name string) (User, bool)
	// Open reports whether the hostile caller can change a file.
	Open func(path string) bool
	// Refuses reports whether sudo or doas would turn a call down.
	Refuses func(Elevation) bool
	// Plain follows only a first start with nothing mounted: a test of a file is decided by Tree.
	Plain bool
	// Effort is shared by traces that must end quickly together, however many they are.
	Effort *Effort
}

// An Effort counts the work that traces have done. The zero value is ready to use.
type Effort struct{ steps int }

// A User is the account that a process runs as.
type User struct {
	// Name is empty if the account is not known. Such an account is taken not to be root.
	Name string
	UID  int
	Home string
}

// IsRoot reports whether the account is known to have uid 0.
func (u User) IsRoot() bool { return u.Name != "" && u.UID == 0 }

// A Trace is what a process and its children may do.
type Trace struct {
	Calls []Call
	Loads []Load
	// Reads holds the files that are read although the caller can change them.
	Reads []string
	// Inputs holds the files that redirections read.
	Inputs []Input
	// Handovers holds where the process runs a command of its caller's, or ends in another program.
	Handovers  []Site
	Writes     []Write
	Elevations []Elevation
	Escapes    []Escape
	// Doubts holds the scripts that could not be followed to their end, and RootDoubts those that root runs.
	Doubts, RootDoubts doubt.List
}

// A Site is where and as whom something happens.
type Site struct {
	At   edit.Location
	User User
	// Extra is what the last change of account left beyond that account's own rights.
	Extra Extra
	// Guarded says that the script expects a failure here and carries on, as with "|| true".
	Guarded bool
	// Background says that the script does not wait for the result.
	Background bool
	// SkipsLinks says that find chose the operands, by a test that no link of the caller's passes.
	SkipsLinks bool
}

// An Extra is what a process has that its account would not give it.
type Extra struct {
	// Groups holds the names or numbers of further groups, divided by blanks.
	Groups string
	// RootsGroups and Capabilities say that those were kept when root was given up.
	RootsGroups, Capabilities bool
}

// An Input is a file that is opened for reading.
type Input struct {
	Site
	Path Value
}

// A Call is a run of a program that is not followed any further.
type Call struct {
	Site
	// Name is the program's [program.Name], and Path where it was found, if it was.
	Name, Path string
	// Args leaves out the program itself.
	Args       []Value
	Cwd, Input Value
	// Unproven says that no package's checksum bears the name out.
	Unproven bool
}

// Kind says what the program can be made to do. An unproven name can only make it dangerous.
func (c Call) Kind() program.Kind {
	if kind := program.KindOf(c.Name); kind.Obeys() || !c.Unproven {
		return kind
	}
	return program.Unknown
}

// A Load is a path whose content is run, or would be if it existed: a program, a script, or a place
// that a search of PATH tries first. A directory stands for any file that is added to it.
type Load struct {
	Site
	Path string
	How  Lookup
}

// A Lookup says how a process comes to a path.
type Lookup uint8

// The lookups.
const (
	// Named paths stand in a script or a command.
	Named Lookup = iota
	// Searched paths come from PATH.
	Searched
	// Importable paths lie where an interpreter or a build tool looks, and may or may not be used.
	Importable
)

// A Write changes a file, by a redirection or through a program such as tee.
type Write struct {
	Site
	Path Value
	// Content says whether the caller chooses what is written.
	Content Choice
	// Text is what is written, if a redirection or tee shows it. Otherwise it is [Unknown].
	Text Value
	// Appends says that the file's content stays, and Removes that the file is deleted.
	Appends, Removes bool
	// By is the program that writes. It is nil for a redirection.
	By *Call
	// From is the file of the caller's that is copied or unpacked, if one is.
	From Value
	// Replaces says that a link at the end of Path is replaced, and not followed.
	Replaces bool
}

// An Elevation is a call of sudo or doas.
type Elevation struct {
	Site
	// Tool is "sudo" or "doas", and Target the account that is asked for.
	Tool, Target string
	// Argv is empty if the call asks for a shell, or only asks what is allowed.
	Argv []Value
	// Probe says that the call only tests whether the tool works.
	Probe bool
	// Variables names what the call passes through the tool's filter. It holds "*" for sudo -E.
	Variables []string
	// SearchPath is the caller's PATH.
	SearchPath string
	Cwd        Value
	// Refused is what [Start.Refuses] said.
	Refused bool
}

// An Escape is a place where text that is not known becomes code.
type Escape struct {
	Site
	// Sink names the place, such as "eval".
	Sink   string
	Choice Choice
}

// SinkPath is the [Escape.Sink] of a search through a PATH that is not known.
const SinkPath = "the search for a command"

// Bounds for scripts that are hostile, or merely vast.
const (
	maxSteps       = 50_000
	maxSharedSteps = 4 * maxSteps
	maxDepth       = 48
)

type tracer struct {
	Start
	Trace
	steps int
	// exhausted says that the doubt about too many steps is recorded.
	exhausted bool
	loaded    map[Load]bool
	names     map[string]identity
	// downloads holds the files that were written with what came from the network.
	downloads map[string]bool
	// running holds the scripts and functions that are being followed, to end recursion.
	running map[activation]int
	// sets counts the assignments to each variable, and loopsLeft the jumps out of a loop.
	sets      map[string]int
	loopsLeft int
}

type activation struct {
	code any
	user User
}

// Follow traces a process.
func Follow(start Start) *Trace {
	if start.Env == nil {
		start.Env = func(string) Value { return Unknown }
	}
	if start.Cwd.Text == "" {
		start.Cwd = Unknown
	}
	t := &tracer{
		Start: start, loaded: map[Load]bool{}, names: map[string]identity{}, running: map[activation]int{},
		sets: map[string]int{}, downloads: map[string]bool{},
	}
	p := process{
		tracer: t, site: Site{At: start.At, User: start.User}, input: start.Input,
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
func Script(text string) []Value { return Literals("/bin/sh", "-c", text) }
