package scriptfix

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// sourcePath is the script that reads, after the drop, the files that root was to read before it.
const sourcePath = shell.HelperPrefix + "source"

const sourceScript = `#!%s
# Reads the agent's own files as the agent, and then runs the command. Installed by imgharden fix.
imgharden_rest=${IMGHARDEN_SOURCE:-}
unset IMGHARDEN_SOURCE
while [ -n "$imgharden_rest" ]; do
	imgharden_file=${imgharden_rest%%%%:*} imgharden_rest=${imgharden_rest#*:}
	imgharden_read() { . "$imgharden_file"; }
	%simgharden_read
	set +a
done
exec "$@"
`

// unsource repairs a step that reads a file of the agent's into root's shell. Such a file is mostly there
// to set the agent's variables, and then it is read after the drop. If root relies on it, root reads a copy.
func (p *Planner) unsource(r startup.Run, f judge.Flaw) *Repair {
	s, ok := p.stepAt(f.Site)
	words := s.words()
	if !ok || len(words) != 2 || words[0].Lit() != "." && words[0].Lit() != "source" {
		return nil
	}
	if script := p.agentsScript(r, f.Site); script != "" && (p.needsRoot(p.follow(script), nil) || p.isReliedOn(r, script)) {
		return p.copyForRoot(s, script)
	}
	edits, ok := p.readAtHandovers()
	if !ok || !p.Drops || !r.Main {
		return nil
	}
	exports := ""
	if strings.Contains(s.text, "set -a") || strings.Contains(s.text, "allexport") {
		exports = "set -a; "
	}
	interpreter := "/bin/sh"
	if firstLine, _, _ := strings.Cut(s.text, "\n"); strings.Contains(firstLine, "bash") {
		interpreter = p.systemProgram("bash")
	}
	file := s.text[start(words[1]):end(words[1])]
	deferred := "{ imgharden_file=" + file + `; export IMGHARDEN_SOURCE="${IMGHARDEN_SOURCE:-}$imgharden_file:"; }`
	edits = append(edits, edit.Splice{Path: s.path, Start: start(s.Cmd), End: end(s.Cmd), Text: deferred})
	return &Repair{
		Summary: "has " + p.Agent.DisplayName() + " read the file, after the drop", Effect: codeEffect,
		Edits: append(edits, p.install(sourcePath, fmt.Sprintf(sourceScript, interpreter, exports))...),
	}
}

// isReliedOn reports whether a file defines a function, or a variable that another script of root's uses.
func (p *Planner) isReliedOn(r startup.Run, name string) (relied bool) {
	text, _ := p.Tree.ReadFile(name)
	isOther := func(file string) bool { return file != p.Tree.Resolve(name) }
	for _, stmt := range parse(name, string(text)).statements {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.FuncDecl:
				relied = relied || p.isCalled(node.Name.Value, name)
			case *syntax.Assign:
				relied = relied || node.Name != nil && node.Name.Value != "PATH" && slices.ContainsFunc(r.Expanded[node.Name.Value], isOther)
			}
			return true
		})
	}
	return relied
}

// isCalled reports whether another script that was read has a command of some name.
func (p *Planner) isCalled(function, definedIn string) bool {
	for name, s := range p.scripts {
		for _, stmt := range s.statements {
			if words := (step{script: s, Stmt: stmt}).words(); name != definedIn && len(words) > 0 && words[0].Lit() == function {
				return true
			}
		}
	}
	return false
}

// readAtHandovers puts [sourcePath] before the command, wherever the entrypoint drops in order to run it.
func (p *Planner) readAtHandovers() (edits []edit.Edit, ok bool) {
	for _, r := range p.started() {
		for _, d := range r.Drops {
			s, editable := p.stepAt(d.Site)
			words := s.words()
			if !editable || len(words) == 0 || s.text[start(words[len(words)-1]):end(words[len(words)-1])] != `"$@"` || d.Program == "su" {
				continue
			}
			ok = true
			if insertion := s.insert(start(words[len(words)-1]), sourcePath+" "); !s.has(sourcePath) && !slices.Contains(edits, insertion) {
				edits = append(edits, insertion)
			}
		}
	}
	return edits, ok
}

// notForRoot repairs a step that writes the agent's text into a profile. Other accounts' shells still read it.
func (p *Planner) notForRoot(f judge.Flaw) *Repair {
	s, ok := p.stepAt(f.Site)
	if !ok || s.Stmt == nil || f.Write.By != nil || f.Write.Word.Start < end(s.Cmd) {
		return nil
	}
	if text := s.text[start(s.Cmd):end(s.Cmd)]; text == "exec" || strings.Contains(text, judge.NotForRoot) {
		return nil
	}
	edits := s.around(s.Cmd, "{ echo '"+judge.NotForRoot+"'; ", "; }")
	return &Repair{"has root's shell stop before the agent's text in " + f.Path, codeEffect, edits}
}

// onlyDigits repairs a step that has bash take the agent's text for a number, in which it would run a command.
func (p *Planner) onlyDigits(f judge.Flaw) *Repair {
	s, ok := p.stepAt(f.Site)
	if !ok || s.Stmt == nil {
		return nil
	}
	cleaning := fmt.Sprintf("{ %s=${%[1]s//%s/}; ", f.Number, shell.NotInNumber)
	if strings.HasSuffix(s.text[:start(s.Cmd)], cleaning) {
		return nil
	}
	return &Repair{"leaves only digits in $" + f.Number, codeEffect, s.around(s.Cmd, cleaning, "; }")}
}
