package shell

import (
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Site is where and as whom something happens.
type Site struct {
	At edit.Location
	// Command is the simple command in that file. It is zero if no file spells it.
	Command Span
	User    User
	// Extra is what the last change of account left beyond that account's own rights.
	Extra Extra
	// Guarded says that the script expects a failure here and carries on, as with "|| true".
	Guarded bool
	// Background says that the script does not wait for the result.
	Background bool
	// Racing says that the agent's code may run at the same time, so that no test of a file holds for long.
	Racing bool
	// Granted says that an ordinary account came here through sudo or doas.
	Granted bool
	// InProfile says that a shell came here through one of its own start-up files.
	InProfile bool
	// NoFollow says that the command runs under the [NoFollow] script.
	NoFollow bool
}

// A Span is the bytes [Start, End) of a file.
type Span struct{ Start, End int }

// A Branch identifies an if, a case or an &&.
type Branch struct {
	at   edit.Location
	span Span
}

// An Extra is what a process has that its account would not give it.
type Extra struct {
	// Groups holds the names or numbers of further groups, divided by blanks.
	Groups string
	// RootsGroups and Capabilities say that those were kept when root was given up.
	RootsGroups, Capabilities bool
}

// A Doubt is something that could not be followed. Its reason completes "the script ...".
type Doubt struct {
	Site
	Reason string
}

// An Input is a file that is opened for reading.
type Input struct {
	Site
	Path Value
}

// A Call is a run of a program that is not followed any further.
type Call struct {
	Site
	command.Command
	// Path is where the program was found. It is empty if the image lacks it.
	Path       string
	Cwd, Input Value
	// Unproven says that nothing shows the file to be the program of that name.
	Unproven bool
	// Absent says that the program is not there, and will not be when the call is made.
	Absent bool
}

// Kind says what the program can be made to do. An unproven name can only make it dangerous.
func (c Call) Kind() program.Kind {
	if kind := program.KindOf(c.Name); kind.Obeys() || !c.Unproven {
		return kind
	}
	return program.Unknown
}

// A Load is a path whose content is run or obeyed, or would be if it existed. A directory stands
// for any file that is added to it.
type Load struct {
	Site
	// Path may be a pattern.
	Path string
	How  Lookup
	// Variable names the one that led there, if any did.
	Variable string
}

// A Lookup says how a process comes to a path.
type Lookup uint8

// The lookups.
const (
	// Named paths stand in a script or a command.
	Named Lookup = iota
	// Sourced paths are read into the shell that names them.
	Sourced
	// Searched paths come from PATH.
	Searched
	// Settings are obeyed by a program.
	Settings
	// Importable paths lie where a program looks, and may or may not be used.
	Importable
)

// A Write changes a file, by a redirection or through a program such as tee.
type Write struct {
	Site
	Path Value
	How  command.How
	// Text is what is written, as far as it is known.
	Text Value
	// From is the file of the agent's that is copied or unpacked, if one is.
	From Value
	// By is the program that writes. It is nil for a redirection, whose target is spelt by Word.
	By   *Call
	Word Span
	// Enters says that the file goes inside Path if that is a directory, or a link to one.
	Enters bool
	// MayLink says that the result may be, or hold, a link.
	MayLink bool
	// NoLinks holds the paths on the way at which the script has made sure that the agent has no link.
	NoLinks []string
	// Spelt says that the command line shows the path, so that the [NoFollow] script can guard it.
	Spelt bool
}

// A Change gives a file another owner, group or mode.
type Change struct {
	Site
	command.Change
	By *Call
	// Owners holds the accounts that the new owner may be.
	Owners []User
	// NoLinks and Spelt are as in a [Write].
	NoLinks []string
	Spelt   bool
}

// A Drop is a step at which root runs a command as another account.
type Drop struct {
	Site
	// Program is the one that changes the account, as the script calls it. It is empty if a daemon does.
	Program string
	To      User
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
	Cwd, Input Value
	// Piped says that Input comes from the script, and not from whatever started it.
	Piped bool
	// Branch is the outermost condition on which the call depends, or zero.
	Branch Branch
	// Refused is what [Start.Refuses] said.
	Refused bool
}

// Name leaves the arguments out, since they may hold a password.
func (e Elevation) Name() string {
	if len(e.Argv) == 0 {
		return e.Tool
	}
	return e.Tool + " " + e.Argv[0].String()
}

// SameCall reports whether two calls run one program from one line.
func (e Elevation) SameCall(other Elevation) bool {
	return e.At == other.At && e.Name() == other.Name()
}

// An Escape is a place where text that is not known becomes code, or the name of code.
type Escape struct {
	Site
	// Sink names the place, such as "eval".
	Sink  string
	Value Value
	// Number names the variable that holds the text, if it is only meant to hold a number.
	Number string
}

// An Assignment gives a variable a value.
type Assignment struct {
	Site
	Name  string
	Value Value
}
