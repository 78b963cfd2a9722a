package shell

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirect returns the process with the input that the redirections give it.
func (p process) redirect(redirects []*syntax.Redirect) process {
	for _, r := range redirects {
		var content Value
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			if r.Hdoc != nil {
				content = p.quoted(r.Hdoc.Parts).text()
			}
		case syntax.WordHdoc:
			content = p.word(r.Word).text().Plus(Literal("\n"))
		case syntax.RdrIn, syntax.RdrInOut:
			names := p.word(r.Word)
			p.Inputs = append(p.Inputs, Input{p.site, p.absolute(names.text())})
			content = names.each(func(name []Value) options { return one(p.contentOf(name[0])) }).text()
		case syntax.DplIn:
			content = blur(p.input, p.get(descriptorsVar).blur())
		default:
			continue
		}
		if r.N == nil || r.N.Value == "0" {
			p.input = content
		} else {
			p.vars[descriptorsVar] = one(blur(content, p.get(descriptorsVar).blur()))
		}
	}
	return p
}

// redirectOutput follows a command, and records the files that its output goes to.
func (p process) redirectOutput(redirects []*syntax.Redirect, cmd syntax.Command) status {
	var targets []Write
	diverted := false
	for _, r := range redirects {
		switch r.Op {
		case syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.RdrInOut, syntax.DplOut:
			diverted = diverted || r.N == nil || r.N.Value == "1"
			for _, words := range p.word(r.Word) {
				if !isDescriptor(words[0], r.Op) {
					targets = append(targets, Write{Path: words[0], Appends: r.Op == syntax.AppOut || r.Op == syntax.AppAll})
				}
			}
		default:
		}
	}
	outer, captured := p.vars[outputVar]
	if diverted {
		p.vars[outputVar] = one(Value{})
	}
	result := p.command(cmd)
	texts := one(Unknown)
	if diverted {
		texts = p.vars[outputVar].texts()
		p.vars[outputVar] = outer
		if !captured {
			delete(p.vars, outputVar)
		}
	}
	for _, target := range targets {
		for _, text := range texts {
			target.Content, target.Text = texts.blur().Choice, text[0]
			p.write(target)
		}
	}
	if len(targets) > 0 && result == success {
		return undecided // the file may refuse
	}
	return result
}

func isDescriptor(target Value, op syntax.RedirOperator) bool {
	return op == syntax.DplOut && strings.Trim(target.Text, "0123456789-") == ""
}

func (p process) write(w Write) {
	if w.Path.Text != "" && (!strings.HasPrefix(w.Path.Text, "/dev/") || w.Path.Choice != NotChosen) {
		w.Site, w.Path = p.site, p.absolute(w.Path)
		p.Writes = append(p.Writes, w)
		if w.Text.Downloaded || w.By != nil && w.By.Downloads() {
			p.downloads[path.Clean(w.Path.Text)] = true
		}
	}
}

// contentOf returns what reading a file gives.
func (p process) contentOf(name Value) Value {
	if name.Text == "-" || isStandardInput(name) {
		return p.input
	}
	name = p.absolute(name)
	if p.isOpen(name) {
		p.Reads = append(p.Reads, strings.ReplaceAll(name.Text, hole, "*"))
		return Anything
	}
	return blur(name, Value{Downloaded: p.downloads[name.Text]})
}

func isStandardInput(name Value) bool {
	return name.Text == "/dev/stdin" || name.Text == "/dev/tty" || name.Text == "/dev/fd/0" || name.Text == "/proc/self/fd/0"
}

// isOpen reports whether the caller can change a file, or any that a name with holes may stand for.
func (p process) isOpen(name Value) bool {
	return p.Open != nil && strings.HasPrefix(name.Text, "/") && p.Open(strings.ReplaceAll(name.Text, hole, "*"))
}

// absolute returns a path as seen from the current directory. One that starts with a hole may be absolute.
func (p process) absolute(name Value) Value {
	if strings.HasPrefix(name.Text, "/") || strings.HasPrefix(name.Text, hole) {
		return name
	}
	cwd := p.get(cwdVar).text()
	return cwd.part(strings.TrimSuffix(cwd.Text, "/")).Plus(Literal("/")).Plus(name.part(strings.TrimPrefix(name.Text, "./")))
}
