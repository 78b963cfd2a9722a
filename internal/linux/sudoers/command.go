package sudoers

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
)

// A Kind says how a command names programs.
type Kind int

// The kinds of command.
const (
	All      Kind = iota // any program
	Program              // one path
	Dir                  // any program directly in a directory, whose path ends in a slash
	Wildcard             // any program that a glob matches; if it ends in a slash, it matches directories
	Regex                // any program that a regular expression matches
	Sudoedit             // sudoedit, on the files in Args
	List                 // sudo -l for other accounts, which runs nothing
)

const (
	sudoedit = "sudoedit"
	// NoArgs is the value of [Command.Args] that forbids arguments.
	NoArgs = `""`
)

// A Command is what a rule lets someone run.
type Command struct {
	Kind Kind
	// Path is the path, glob or expression, "sudoedit" or "list". It is empty for [All].
	Path string
	// Args is empty if any are allowed. Otherwise it is [NoArgs], a regular expression from ^ to $,
	// or a glob that is matched against all the arguments joined by spaces.
	Args string
	// Digests, such as "sha256:...", are alternatives of which the program must have one.
	Digests []string
}

// A command is a Command with its source, to be written out where an alias is taken apart.
type command struct {
	Command
	digestText, text string
}

func kindOf(name string) Kind {
	switch {
	case name == "":
		return All
	case name == sudoedit:
		return Sudoedit
	case name == "list":
		return List
	case name[0] == '^':
		return Regex
	case hasWildcard(name):
		return Wildcard
	case strings.HasSuffix(name, "/"):
		return Dir
	}
	return Program
}

func hasWildcard(s string) bool { return strings.ContainsAny(s, `\?*[]`) }

func isRegex(s string) bool { return strings.HasPrefix(s, "^") && strings.HasSuffix(s, "$") }

func (c Command) String() string {
	if c.Kind == All {
		return "ALL"
	}
	return strings.TrimSpace(c.Path + " " + c.Args)
}

// FixedArgs returns the arguments if the caller has no say in them, beyond where one ends and the next starts.
func (c Command) FixedArgs() (args []string, fixed bool) {
	switch {
	case c.Args == NoArgs:
		return nil, true
	case c.Args == "" || isRegex(c.Args) || hasWildcard(c.Args):
		return nil, false
	}
	return strings.Fields(c.Args), true
}

// MayName reports whether the command can match a program, given by its absolute path.
// Digests and arguments are left aside, and a pattern that cannot be judged matches.
func (p *Policy) MayName(c Command, program string) bool {
	switch c.Kind {
	case All:
		return true
	case Program:
		return path.Base(c.Path) == path.Base(program) && (c.Path == program || p.sameFile(c.Path, program))
	case Dir:
		return p.tree.Resolve(c.Path) == p.tree.Resolve(path.Dir(program)) || p.sameFile(c.Path+path.Base(program), program)
	case Wildcard, Regex:
		re := p.programGlob(c)
		return re == nil || slices.ContainsFunc(p.spellings(program), re.MatchString)
	default:
		return false
	}
}

// spellings returns the usual paths of a program, all with the same last element.
func (p *Policy) spellings(program string) []string {
	resolved := path.Join(p.tree.Resolve(path.Dir(program)), path.Base(program))
	spellings := []string{program, resolved}
	if short, ok := strings.CutPrefix(resolved, "/usr"); ok && p.sameFile(short, resolved) {
		spellings = append(spellings, short)
	}
	return spellings
}

// MayRun is like [Policy.MayName], but holds the arguments against the command too.
func (p *Policy) MayRun(c Command, program string, args []string) bool {
	if !p.MayName(c, program) {
		return false
	}
	if c.Args == "" || c.Args == NoArgs {
		return c.Args == "" || len(args) == 0
	}
	re := p.globs.compile(c.Args, 0)
	return re == nil || re.MatchString(strings.Join(args, " "))
}

func (p *Policy) programGlob(c Command) *regexp.Regexp {
	mode := pattern.Filenames
	if p.globsByName {
		mode |= pattern.GlobLeadingDot
	}
	if strings.HasSuffix(c.Path, "/") {
		// sudo looks at every name in a directory that it has matched.
		return p.globs.compile(c.Path+"*", mode|pattern.GlobLeadingDot)
	}
	return p.globs.compile(c.Path, mode)
}

func (p *Policy) sameFile(a, b string) bool {
	first := p.tree.Stat(a)
	second := p.tree.Stat(b)
	return first != nil && second != nil && (first == second || first.Data == second.Data && first.Data.Layer >= 0)
}
