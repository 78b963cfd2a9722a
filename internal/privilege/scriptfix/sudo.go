package scriptfix

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

// FixedStep moves a call of sudo or doas into a script of root's that takes no input, so that a rule can
// allow that one step. Its arguments, its input and its directory must be known. With guarded it follows
// no link of the agent's. The result is empty if the call is not in a script that can be edited.
func (p *Planner) FixedStep(e shell.Elevation, guarded bool) (script string, edits []edit.Edit) {
	s, ok := p.stepAt(e.Site)
	if !ok || s.Stmt == nil || s.wordFor(e.Tool) == nil || s.wordFor(e.Tool).Lit() == "" {
		return "", nil
	}
	line := strings.Join(argv.Quote(argv.Texts(e.Argv)...), " ")
	if guarded {
		line = p.noFollow() + " " + line
		edits = p.install(shell.NoFollowPath, shell.NoFollow)
	}
	if e.Input.Known() && e.Input.Text != "" {
		line = "printf %s " + argv.Quote("", e.Input.Text)[1] + " | " + line
	} else {
		line = "exec " + line + " </dev/null"
	}
	body := "cd " + argv.Quote(DirOf(e))[0] + " && " + line + "\n"
	script = fmt.Sprintf("%s%s-%.3x", shell.HelperPrefix, path.Base(e.Argv[0].Text), sha256.Sum256([]byte(body)))
	text := "#!/bin/sh\n# One step of start-up, which takes no input. Installed by imgharden fix.\n" + body

	words := s.words()
	from := end(s.wordFor(e.Tool))
	to := end(words[len(words)-1])
	for _, r := range s.Redirs {
		if start(r) < to {
			return "", nil
		}
	}
	call := " " + script
	if e.Target != "root" {
		call = " -u " + argv.Quote(e.Target)[0] + call
	}
	edits = append(edits, edit.Splice{Path: s.path, Start: from, End: to, Text: call})
	return script, append(edits, p.install(script, text)...)
}

// DirOf returns the directory in which the fixed step of a call runs: the caller's only if it may name a file there.
func DirOf(e shell.Elevation) string {
	c := command.Read(program.Name(e.Argv[0].Text), e.Argv[1:])
	paths := c.Reads
	for _, w := range c.Writes {
		paths = append(paths, w.Path)
	}
	for _, change := range c.Changes {
		paths = append(paths, change.Path)
	}
	isRelative := func(name argv.Value) bool { return !path.IsAbs(name.Text) }
	if e.Cwd.Known() && (!c.Modelled || slices.ContainsFunc(paths, isRelative) || c.Copy != nil && slices.ContainsFunc(c.Operands, isRelative)) {
		return e.Cwd.Text
	}
	return "/"
}
