// Package machine plays the commands of a build against a file system in memory. It runs nothing.
//
// It knows the shell and the programs that bear on accounts, privileges and policies. Any other
// program is taken to succeed and to change nothing. Where a condition cannot be decided, every
// branch is played, and only what opens the image takes effect.
package machine

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	known "github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/lint/edit"
)

// Bounds for scripts that are hostile, or merely vast.
const (
	maxSteps = 200_000
	maxDepth = 32
)

// A Machine is the state of one build stage.
type Machine struct {
	*memfs.FS
	// Doubts holds the lines that run a script whose text is not known, or that do something
	// unknown to a file that rules read.
	Doubts doubt.List
	// NeededRoot says that a command which only root can run was given to the build's user.
	NeededRoot bool

	// standIn says that the base was not opened. exact holds while a file or an account that is
	// missing here is missing in the real build too.
	standIn, exact bool
	family         family
	// ids holds the numbers that were given to IDs that are not known.
	ids   map[string]int
	steps int
}

// New returns a machine whose files are those of base, or that has none if base is nil.
func New(base *rootfs.Tree) *Machine {
	m := &Machine{FS: memfs.New(base), exact: true, ids: map[string]int{}}
	m.family = m.detectFamily()
	return m
}

// Exhausted reports whether the machine gave up, since the build does too much.
func (m *Machine) Exhausted() bool { return m.steps > maxSteps || m.Full() }

// A Command is one RUN instruction.
type Command struct {
	Argv      []string
	Env       map[string]string
	User, Dir string
	// Line is that of the instruction. If the last argument is a script, LineAt maps a byte offset
	// in it to a line, and else it is nil.
	Line   int
	LineAt func(offset int) int
}

// Run plays a command.
func (m *Machine) Run(c Command) {
	m.Now = memfs.Origin{Line: c.Line}
	p := &process{
		Machine: m, dir: path.Join("/", c.Dir), umask: 0o022, vars: map[string]string{},
		stdout: &strings.Builder{}, script: lastOf(c.Argv), lineAt: c.LineAt,
	}
	p.become(c.User)
	maps.Copy(p.vars, c.Env)
	if p.execute(c.Argv) == failed { // a real build would stop, so the machine has it wrong
		m.Doubt()
	}
}

// Doubt records that the current line does something that is not followed.
func (m *Machine) Doubt() {
	m.exact = false
	m.Doubts.Add(edit.Location{Line: m.Now.Line}, "is not followed")
}

// A status is how a command ends.
type status uint8

const (
	succeeded status = iota
	// assumedOK is the status of a program that would fail the build if it failed.
	assumedOK
	undecided
	failed
)

func statusOf(ok bool) status {
	if ok {
		return succeeded
	}
	return failed
}

func (s status) not() status {
	return map[status]status{succeeded: failed, failed: succeeded, assumedOK: undecided, undecided: undecided}[s]
}

// exists is the status of a search for something that may lie in what the machine does not know.
func (m *Machine) exists(found bool) status {
	if !found && !m.exact {
		return undecided
	}
	return statusOf(found)
}

// A process is a shell or a program.
type process struct {
	*Machine
	owner     memfs.Owner
	elevated  bool
	dir       string
	umask     uint32
	vars      map[string]string
	params    []string
	functions functions
	bash      bool
	stdin     string
	stdout    *strings.Builder
	last      status
	leaving   jump
	depth     int
	// script is the last argument of the instruction, whose offsets lineAt maps.
	script string
	lineAt func(offset int) int
}

func (p *process) fork() *process {
	child := *p
	child.vars = maps.Clone(p.vars)
	child.functions = maps.Clone(p.functions)
	return &child
}

func (p *process) become(user string) {
	p.owner, p.vars["HOME"] = p.Identity(user)
}

func (p *process) abs(name string) string { return path.Clean(rootfs.Join(p.dir, name)) }

func (p *process) print(text string) {
	if p.stdout.Len() <= memfs.MaxFileSize {
		p.stdout.WriteString(text)
	}
}

// doubtful reports whether the current command may not run at all. It must then close nothing.
func (m *Machine) doubtful() bool { return m.Now.Doubtful }

// lookPath returns the path at which a search finds a program, or "".
func (p *process) lookPath(name string) string {
	if strings.Contains(name, "/") {
		return p.abs(name)
	}
	for dir := range strings.SplitSeq(p.vars["PATH"], ":") {
		if candidate := p.abs(path.Join(dir, name)); p.Stat(candidate) != nil && !p.Stat(candidate).IsDir() {
			return candidate
		}
	}
	return ""
}

// execute plays one simple command.
func (p *process) execute(words []string) status {
	for len(words) > 0 && unknown.Is(words[0]) { // such as $SUDO
		words = words[1:]
	}
	if len(words) == 0 {
		return assumedOK
	}
	p.steps++
	if p.depth > maxDepth || p.Exhausted() {
		return p.unfollowed()
	}
	p.depth++
	defer func() { p.depth-- }()
	name := path.Base(words[0])
	if body := p.functions[words[0]]; body != nil {
		return p.callFunction(body, words[1:])
	}
	if play := programs[name]; play != nil {
		return play(p, name, words[1:])
	}
	plain := known.Name(name)
	if known.KindOf(plain) == known.Shell {
		return p.shell(plain, words[1:])
	}
	if w, ok := argv.Strings.Unwrap(plain, words[1:]); ok {
		return p.wrapped(plain, w)
	}
	if file := p.lookPath(words[0]); strings.HasSuffix(name, ".sh") || file != "" && p.isOwnScript(file) {
		return p.runScript(file, words[1:])
	}
	return p.unplayed(command.ReadWords(plain, words[1:]))
}

// unplayed covers a command that the machine cannot play. It is in doubt if it may change a file that rules read.
func (p *process) unplayed(c command.Command) status {
	onlyReads := c.Modelled && len(c.Writes)+len(c.Changes) == 0 && c.Copy == nil
	if !onlyReads && slices.ContainsFunc(argv.Texts(c.Args), ruleFile.MatchString) {
		return p.unfollowed()
	}
	return p.unknownProgram()
}

// ruleFile matches the paths of the accounts, the grants and the policies.
var ruleFile = regexp.MustCompile(`/etc/(sudoers|doas|pam\.d|passwd|g?shadow|group)` + policyDirs())

func policyDirs() (alternatives string) {
	for _, a := range agent.All() {
		if a.Dir != "" {
			alternatives += "|" + regexp.QuoteMeta(a.Dir)
		}
	}
	return alternatives
}

func (p *process) isOwnScript(name string) bool {
	f := p.Stat(name)
	if f == nil || f.FromBase() {
		return false
	}
	content, _ := p.Read(f)
	return content != "" && !strings.Contains(content, "\x00")
}

func (p *process) unknownProgram() status {
	p.exact = false
	p.print(unknown.Output + "\n")
	return assumedOK
}

func (p *process) unfollowed() status {
	p.Doubt()
	return p.unknownProgram()
}

// A program plays a command. It gets the name that it was called by.
type program func(p *process, name string, args []string) status

// getopt reads the options of a command wherever they stand.
var getopt = argv.Strings.Mixed

func lastOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// programs is filled at start-up, since its entries refer to it.
var programs = map[string]program{}

func init() {
	for _, table := range []map[string]program{builtins, textPrograms, filePrograms, accountPrograms, installers} {
		for names, play := range table {
			for name := range strings.FieldsSeq(names) {
				programs[name] = play
			}
		}
	}
}
