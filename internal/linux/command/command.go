// Package command says what a command line does: which files it reads, obeys, writes and gives away,
// and which accounts it changes.
//
// The table lists what is known. A program, a verb or an option that it lacks makes the command one
// that is not modelled, and nothing may be concluded from the effects that were found. The package
// opens no file, so it serves a trace of start-up and a sketch of a build alike.
package command

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// A Command is a program with its arguments, and what it does with them. Paths are as they were
// given, so they may be relative.
type Command struct {
	// Name is the program's [program.Name].
	Name string
	// Args leaves out the program itself.
	Args     []argv.Value
	Options  argv.Options[argv.Value]
	Operands []argv.Value

	// Modelled says that the fields below hold all that the command does.
	Modelled bool
	// Gap names what is not modelled of a program that otherwise is, such as "the option -z".
	Gap string

	// Reads holds the files whose content is mere data.
	Reads []argv.Value
	// Obeys holds the files whose content decides what is run.
	Obeys []Source
	// Orders holds the arguments with which whoever chooses them can make it do anything.
	Orders []argv.Value
	Writes []Write
	// Copy is set for cp and its relatives, whose targets depend on what exists.
	Copy    *Copy
	Changes []Change
	Account *Account
	// OnlyKeys says that its further arguments only pick entries, whatever they are.
	OnlyKeys bool
	// Helpers says that it looks for further programs in PATH.
	Helpers bool
	// Installs says that it adds programs to the system.
	Installs bool
	Output   Output
}

// A Source is a file of settings or of code.
type Source struct {
	// Path may be a pattern. It starts with ~/ if it lies in HOME.
	Path argv.Value
	// Perhaps says that the program may well refuse or ignore the file.
	Perhaps bool
	// Alone says that the program uses none of the paths that the file names, unless it is written to attack.
	Alone bool
}

// A Write is a change to a file's content, or to whether it exists.
type Write struct {
	Path argv.Value
	How  How
	// From is the file that supplies the content, or "-" for the input. If it is empty, the program does.
	From argv.Value
	// Text is what the program adds, if its arguments show that.
	Text argv.Value
}

// A How is a way to write.
type How uint8

// The ways to write.
const (
	// Overwrite and Append follow a link at the path.
	Overwrite How = iota
	Append
	// Replace puts a new file in the place of whatever has the name.
	Replace
	// Seed writes only if nothing has the name.
	Seed
	// Touch and MakeDir make an empty file or directory, if there is none.
	Touch
	MakeDir
	Remove
)

// Follows reports whether a link at the path leads the write to a file that exists.
func (h How) Follows() bool { return h == Overwrite || h == Append }

// HasContent reports whether the write gives a file content.
func (h How) HasContent() bool { return h <= Seed }

// An Output says what a program prints.
type Output uint8

// The kinds of output.
const (
	// AnyOutput may be made from the arguments and all that is read.
	AnyOutput Output = iota
	// Selection is a part of what is read, in any order.
	Selection
	// Edited is what is read, with text from the arguments.
	Edited
	// Facts are numbers, addresses or names that the system gives.
	Facts
	// Download is what a server sends.
	Download
	Silence
)

// Read looks a command up in the table.
func Read(name string, args []argv.Value) Command {
	c := Command{Name: name, Args: args}
	r, listed := rowOf(name)
	c.Options, c.Operands = argv.Values.Attached(args, r.valuedOptions(), r.attached)
	if !listed {
		return c
	}
	c.Modelled = true
	if len(args) == 1 && (args[0].Text == "--version" || args[0].Text == "--help") {
		return c
	}
	r.apply(&c)
	return c
}

// ReadWords is like [Read] for words that are all known.
func ReadWords(name string, words []string) Command { return Read(name, argv.Literals(words...)) }

// Valued lists the options of a program that take a value.
func Valued(name string) string {
	r, _ := rowOf(name)
	return r.valuedOptions()
}

// Has reports whether any of the options in a list such as "u user" was given.
func (c *Command) Has(options string) bool { return c.Options.Has(options) }

// Verb returns the first operand.
func (c *Command) Verb() string { return argv.Nth(c.Operands, 0).Text }

// IsFilter reports whether the program prints what it makes of its files, or else of its input.
func (c *Command) IsFilter() bool { return c.Output == Selection || c.Output == Edited }

// gap records what is not modelled.
func (c *Command) gap(what string) {
	if c.Modelled {
		c.Modelled = false
		c.Gap = what
	}
}

func (c *Command) obey(paths ...argv.Value) {
	for _, name := range paths {
		c.Obeys = append(c.Obeys, Source{Path: name})
	}
}

func (c *Command) mayObey(paths ...argv.Value) {
	for _, name := range paths {
		c.Obeys = append(c.Obeys, Source{Path: name, Perhaps: true})
	}
}

func (c *Command) write(how How, from argv.Value, paths ...argv.Value) {
	for _, name := range paths {
		if name.Text != "" && name.Text != "-" {
			c.Writes = append(c.Writes, Write{Path: name, How: how, From: from})
		}
	}
}

// Input stands for the standard input among the files that a command reads.
var Input = argv.Literal("-")

// none is the source of content that a program makes itself.
var none argv.Value

// A row describes one program. Its lists of options are divided by blanks.
type row struct {
	// flags, valued and attached list the options that are known to be safe, by how they take a value.
	flags, valued, attached string
	// anyOption says that all options are safe, but for those in unsafe.
	anyOption bool
	unsafe    string
	// reads, obeys and writes list further safe options, by what is done to the file that they name.
	reads, obeys, writes string
	// verbs lists the first operands that are modelled. If it is empty, any is.
	verbs string
	// settings lists the files that it obeys whatever its arguments are.
	settings string
	helpers  bool
	output   Output
	// operands records what it does with its operands. If it is nil, they are mere data.
	operands func(*Command)
}

func (r row) valuedOptions() string {
	return r.valued + " " + r.reads + " " + r.obeys + " " + r.writes
}

func listed(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

func (r row) apply(c *Command) {
	c.Helpers = r.helpers
	c.Output = r.output
	for _, option := range c.Options {
		if !r.accepts(option.Name) {
			c.gap("the option " + dashed(option.Name))
		}
	}
	if r.verbs != "" && len(c.Operands) > 0 && !listed(r.verbs, c.Verb()) {
		c.gap(c.Name + " " + c.Operands[0].String())
	}
	if !r.anyOption || r.unsafe != "" {
		c.Orders = looseWords(c)
	}
	c.Reads = c.Options.All(r.reads)
	c.obey(c.Options.All(r.obeys)...)
	c.obey(argv.Literals(strings.Fields(r.settings)...)...)
	c.write(Overwrite, none, c.Options.All(r.writes)...)
	if r.operands != nil {
		r.operands(c)
	}
}

func (r row) accepts(option string) bool {
	if r.anyOption {
		abbreviates := func(full string) bool { return len(option) > 1 && strings.HasPrefix(full, option) }
		return !listed(r.unsafe, option) && !slices.ContainsFunc(strings.Fields(r.unsafe), abbreviates)
	}
	return listed(r.flags, option) || listed(r.valuedOptions(), option) || listed(r.attached, option)
}

func dashed(option string) string {
	if len(option) > 1 {
		return "--" + option
	}
	return "-" + option
}

// looseWords returns the arguments that may turn out to be any option.
func looseWords(c *Command) (loose []argv.Value) {
	for _, arg := range c.Args {
		if arg.Text == "--" {
			break
		}
		if !arg.Inert() && (arg.Many || slices.Contains(c.Operands, arg)) {
			loose = append(loose, arg)
		}
	}
	return loose
}

func rowOf(name string) (row, bool) {
	if r, ok := table[name]; ok {
		return r, true
	}
	switch program.KindOf(name) {
	case program.Harmless:
		return row{anyOption: true}, true
	case program.Reader:
		return row{anyOption: true, operands: readsAll}, true
	default:
		return row{}, false
	}
}

// table is filled at start-up, since some of its rows look others up.
var table = map[string]row{}

func init() {
	for _, part := range []map[string]row{textRows, fileRows, permissionRows, accountRows, networkRows, systemRows, toolRows} {
		for names, r := range part {
			for name := range strings.FieldsSeq(names) {
				table[name] = r
			}
		}
	}
}
