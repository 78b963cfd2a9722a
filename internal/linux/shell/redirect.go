package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

// pipeFact is followed by the name that a process substitution has, and holds what is read from it.
const pipeFact = factMark + "pipe "

// inputs returns what the redirections may give a command as its input.
func (p process) inputs(redirects []*syntax.Redirect) options {
	input := one(p.input)
	for _, r := range redirects {
		var content options
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			content = p.hereDocument(r)
		case syntax.WordHdoc:
			content = p.word(r.Word).cross(one(newline), glue)
		case syntax.RdrIn, syntax.RdrInOut:
			names := p.word(r.Word)
			p.Inputs = append(p.Inputs, Input{p.site, p.absolute(names.text())})
			content = names.each(func(name []Value) options { return p.contentOf(name[0]) })
		case syntax.DplIn:
			content = one(argv.Blur(p.input, p.get(descriptorsVar).blur()))
		default:
			continue
		}
		if r.N == nil || r.N.Value == "0" {
			input = content
		} else {
			p.vars[descriptorsVar] = one(argv.Blur(content.blur(), p.get(descriptorsVar).blur()))
		}
	}
	return input
}

func isInput(r *syntax.Redirect) bool {
	return r.N == nil && (r.Op == syntax.RdrIn || r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc)
}

func (p process) hereDocument(r *syntax.Redirect) options {
	switch marker := r.Word.Lit(); {
	case r.Hdoc == nil:
		return one(Value{})
	case marker == "" || strings.Contains(marker, `\`): // a quoted marker turns expansion off
		return one(argv.Literal(r.Hdoc.Lit()))
	}
	return p.quoted(r.Hdoc.Parts).texts()
}

// redirectOutput follows a command, and records the files that its output goes to.
func (p process) redirectOutput(redirects []*syntax.Redirect, cmd syntax.Command) status {
	var targets []Write
	diverted := false
	for _, r := range redirects {
		switch r.Op {
		case syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.RdrInOut, syntax.DplOut:
			diverted = diverted || r.N == nil || r.N.Value == "1"
			targets = append(targets, p.targets(r, isBareExec(cmd))...)
		default:
		}
	}
	outer, captured := p.vars[outputVar]
	if diverted {
		p.vars[outputVar] = one(Value{})
	}
	result := p.command(cmd)
	texts := one(argv.Unknown)
	if diverted {
		texts = p.vars[outputVar].texts()
		p.vars[outputVar] = outer
		if !captured {
			delete(p.vars, outputVar)
		}
	}
	for _, target := range targets {
		for _, text := range texts.words() {
			step := target
			step.Text = target.Text.Plus(text)
			if p.write(&step) {
				p.store(step)
			}
		}
	}
	if len(targets) > 0 && result == success {
		return undecided // the file may refuse
	}
	return result
}

// descriptorFact is followed by the number of a descriptor, and holds the files that it was opened on.
const descriptorFact = factMark + "descriptor "

// targets returns the files that a redirection opens, which it does before the command runs.
// One that lasts goes on for the rest of the script.
func (p process) targets(r *syntax.Redirect, lasts bool) (targets []Write) {
	cleared := p.clearedPaths
	names := p.word(r.Word).words()
	w := Write{Site: p.here(), Spelt: true}
	w.NoFollow = p.clearedPaths > cleared && isSubstitution(r.Word.Parts) && !w.Racing
	if p.file != "" {
		w.Word = spanOf(r.Word)
	}
	if r.Op == syntax.AppOut || r.Op == syntax.AppAll {
		w.How = command.Append
	}
	if r.N != nil && r.Op != syntax.DplOut {
		p.vars[descriptorFact+r.N.Value] = anyOf(names...).eachText(p.absolute)
	} else if lasts && r.N == nil && p.Agent != nil { // any later step may print the agent's text
		w.Text = argv.Anything.Checked()
	}
	for _, w.Path = range names {
		if r.Op == syntax.DplOut && strings.Trim(w.Path.Text, "0123456789-") == "" {
			targets = append(targets, p.opened(w.Path.Text)...)
		} else if !isDevice(w.Path) {
			targets = append(targets, w)
		}
	}
	return targets
}

// opened returns the writes to a descriptor of the script's own. A link counted where that was opened.
func (p process) opened(descriptor string) (targets []Write) {
	if descriptor == "1" || descriptor == "2" {
		return nil
	}
	for _, name := range p.get(descriptorFact + descriptor).words() {
		w := Write{Site: p.here(), Path: name, How: command.Append, Spelt: true}
		w.NoFollow = true
		targets = append(targets, w)
	}
	return targets
}

func isBareExec(cmd syntax.Command) bool {
	call, ok := cmd.(*syntax.CallExpr)
	return ok && len(call.Args) == 1 && call.Args[0].Lit() == "exec"
}

// isSubstitution reports whether a word is "$(...)" and no more.
func isSubstitution(parts []syntax.WordPart) bool {
	if quoted, ok := parts[0].(*syntax.DblQuoted); ok && len(parts) == 1 && len(quoted.Parts) == 1 {
		inner, ok := quoted.Parts[0].(*syntax.CmdSubst)
		return ok && len(inner.Stmts) == 1
	}
	return false
}

func spanOf(node syntax.Node) Span { return Span{int(node.Pos().Offset()), int(node.End().Offset())} }
