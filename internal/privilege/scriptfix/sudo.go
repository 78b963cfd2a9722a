package scriptfix

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

// elevatedWords returns the statement of a call of sudo or doas, and the words that spell its command.
// There are none if the call is not written out in a script that can be edited.
func (p *Planner) elevatedWords(e shell.Elevation) (step, []*syntax.Word) {
	s, ok := p.stepAt(e.Site)
	words := s.words()
	first := len(words) - len(e.Argv)
	if !ok || first < 1 || words[first].Lit() != e.Argv[0].Text {
		return s, nil
	}
	return s, words[first:]
}

// GuardedCall has a call of sudo or doas run its command under the guard against links. It returns the
// command that a rule then has to allow, or none if the call cannot be edited.
func (p *Planner) GuardedCall(e shell.Elevation) (allowed []string, edits []edit.Edit) {
	s, words := p.elevatedWords(e)
	if len(words) == 0 {
		return nil, nil
	}
	allowed = append(strings.Fields(p.noFollow()), argv.Texts(e.Argv)...)
	return allowed, append(p.install(shell.NoFollowPath, shell.NoFollow), s.insert(start(words[0]), p.noFollow()+" "))
}

// A FixedStep is a call of sudo or doas as a script of root's that takes no arguments.
//
// What only the launch knows comes in as variables or on the standard input. The script keeps those of
// its first call, which is start-up's, so the agent changes nothing by calling it again.
type FixedStep struct {
	shell.Elevation
	// Guarded says that it follows no link of the agent's.
	Guarded bool
	// temporary is the position of the argument that names a temporary file, or 0.
	temporary int
}

// NewFixedStep reports false if the arguments of a call are not known.
func NewFixedStep(e shell.Elevation) (f FixedStep, ok bool) {
	f.Elevation = e
	cp := command.Read(program.Name(e.Argv[0].Text), e.Argv[1:]).Copy
	for i, arg := range e.Argv {
		isCopied := cp != nil && !cp.Recursive && !cp.Links && !cp.IntoDir && slices.Contains(cp.Sources, arg)
		switch {
		case !arg.Known():
			return f, false
		case !shell.HasRandomName(arg.Text):
		case !isCopied:
			return f, false
		default:
			f.temporary = i
		}
	}
	return f, true
}

// takesInput reports whether the caller has to hand over a text.
func (f FixedStep) takesInput() bool { return f.temporary > 0 || f.Piped && !f.hasFixedInput() }

func (f FixedStep) hasFixedInput() bool {
	return f.Input.Known() && !shell.HasRandomName(f.Input.Text)
}

// Command returns the step's command, given the file that holds the caller's text.
func (f FixedStep) Command(kept string) []argv.Value {
	words := slices.Clone(f.Argv)
	if f.temporary > 0 {
		words[f.temporary] = argv.Literal(kept)
	}
	return words
}

// Text returns what the command reads. The terminal counts as the agent's, so a step that reads it is not moved.
func (f FixedStep) Text() argv.Value {
	if f.hasFixedInput() && !f.takesInput() {
		return f.Input
	}
	return argv.Anything
}

// Dir returns the directory in which the step runs: the caller's only if it may name a file there.
func (f FixedStep) Dir() string {
	c := command.Read(program.Name(f.Argv[0].Text), f.Argv[1:])
	paths := c.Reads
	for _, w := range c.Writes {
		paths = append(paths, w.Path)
	}
	for _, change := range c.Changes {
		paths = append(paths, change.Path)
	}
	if c.Copy != nil {
		paths = append(paths, c.Operands...)
	}
	isRelative := func(name argv.Value) bool { return !path.IsAbs(name.Text) }
	if f.Cwd.Known() && (!c.Modelled || slices.ContainsFunc(paths, isRelative)) {
		return f.Cwd.Text
	}
	return "/"
}

// Install returns the path of the script, and the edits that have start-up call it. The path is empty
// if the call cannot be edited.
func (p *Planner) Install(f FixedStep) (script string, edits []edit.Edit) {
	s, words := p.elevatedWords(f.Elevation)
	if len(words) == 0 {
		return "", nil
	}
	from := start(words[0])
	to := end(words[len(words)-1])
	if slices.ContainsFunc(s.Redirs, func(r *syntax.Redirect) bool { return start(r) < to }) {
		return "", nil
	}
	identity := sha256.Sum256(fmt.Append(nil, f.Argv, f.Text(), f.Dir(), f.Variables))
	name := fmt.Sprintf("%s-%.3x", path.Base(f.Argv[0].Text), identity)
	script = shell.HelperPrefix + name
	call := script
	if f.temporary > 0 {
		call += " <" + s.text[start(words[f.temporary]):end(words[f.temporary])]
	}
	call += strings.Repeat(" \\\n", strings.Count(s.text[from:to], "\n"))
	edits = append(p.install(script, p.textOf(f, "/run/imgharden/"+name)), edit.Splice{Path: s.path, Start: from, End: to, Text: call})
	if f.Guarded {
		edits = append(edits, p.install(shell.NoFollowPath, shell.NoFollow)...)
	}
	return script, edits
}

// textOf returns the script, which keeps what it is first given in a directory.
func (p *Planner) textOf(f FixedStep, dir string) string {
	var keep, restore strings.Builder
	for _, name := range f.Variables {
		fmt.Fprintf(&keep, "\tprintf %%s \"${%s:-}\" >%s/%[1]s.txt\n", name, dir)
		fmt.Fprintf(&restore, "export %s=\"$(cat %s/%[1]s.txt)\"\n", name, dir)
	}
	line := strings.Join(argv.Quote(argv.Texts(f.Command(dir+"/input.txt"))...), " ")
	if f.Guarded {
		line = p.noFollow() + " " + line
	}
	switch {
	case f.takesInput():
		fmt.Fprintf(&keep, "\tcat >%s/input.txt\n", dir)
		line = "exec " + line + " <" + dir + "/input.txt"
	case f.hasFixedInput() && f.Input.Text != "":
		line = "printf %s " + argv.Quote("", f.Input.Text)[1] + " | " + line
	default:
		line = "exec " + line + " </dev/null"
	}
	text := "#!/bin/sh\n# One step of start-up, which the agent cannot change. Installed by imgharden fix.\n"
	if keep.Len() > 0 {
		text += fmt.Sprintf("[ -d %s ] || (\n\tumask 077\n\tmkdir -p %[1]s\n%s) || exit\n%s", dir, &keep, &restore)
	}
	return text + "cd " + argv.Quote(f.Dir())[0] + " && " + line + "\n"
}
