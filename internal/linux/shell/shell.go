package shell

import (
	"maps"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// shell follows a new shell, from its start-up files to its traps.
func (p process) shell(call Call) status {
	script := argv.Values.Script(call.Name, call.Args)
	if script.Source == argv.Nowhere {
		return undecided
	}
	fromInput := script.Source == argv.FromInput
	prompts := fromInput && call.Input == argv.Launched
	p.newShell(call.Name)
	p.main = p.last
	p.vars["0"] = one(argv.Literal(call.Name))
	p.vars[argsVar] = one()
	if script.Options.Has("e") {
		p.vars[errexitVar] = one(on)
	}
	interactive := script.Options.Has("i") || prompts
	p.vars["-"] = anyOf(argv.Literals("hB", "acefhuxBC")...) // only whether it is interactive is followed
	if interactive {
		p.vars["-"] = anyOf(argv.Literals("himBH", "acefhimsuxBCH")...)
	}
	if p.Tree != nil {
		p.startupFiles(call.Name, script.Options, interactive)
	}

	var result status
	ends := p.ends()
	calls := len(p.Calls)
	p.vars[argsVar] = one(script.Args...)
	switch {
	case fromInput:
		code := p.input
		p.input = argv.Blur(code)
		result = p.evaluate("a shell's input", code)
	case script.Source == argv.FromText:
		p.vars["0"] = one(script.Name)
		result = p.evaluate(call.Name+" -c", script.Code)
	default:
		p.vars["0"] = one(script.Name)
		result = p.runFile(script.Code, Named, "")
	}
	switch {
	case prompts:
		p.handOver()
	case p.last && p.ends() == ends:
		p.endsIn(p.Calls[calls:])
	}
	p.position = position{}
	for _, t := range *p.traps {
		handler := p.fork()
		handler.site = t.site
		handler.site.Racing = true // a signal can come at any time
		handler.evaluate("trap", t.code)
	}
	return result
}

// newShell turns the process into a shell that has inherited its variables.
func (p *process) newShell(name string) {
	parent := p.fork()
	p.inherited = func(name string) options {
		value, isSet := parent.vars[name]
		switch {
		case !isSet:
			return parent.inherited(name)
		case parent.exported == nil, parent.exported[name], name == "PATH", name == "HOME":
			return value
		}
		return value.or(parent.inherited(name)) // it may have been exported in a way that is not modelled
	}
	p.dropVariables()
	p.bash = name != "dash" && name != "ash" && name != "sh"
	p.file = ""
	p.tested = false
	p.piped = false
	p.exported = map[string]bool{}
	p.attributes = map[string]string{}
	p.functions = map[string][]function{}
	p.traps = new([]trap)
}

// dropVariables keeps only what is no variable of the shell's, but is stored among them.
func (p process) dropVariables() {
	maps.DeleteFunc(p.vars, func(name string, _ options) bool {
		return name != cwdVar && name != outputVar && name != umaskVar && !isFact(name)
	})
}

func (p process) startupFiles(name string, flags argv.Options[Value], interactive bool) {
	var files []string
	if flags.Has("l login") && !flags.Has("noprofile") {
		files = []string{"/etc/profile", "~/.bash_profile", "~/.bash_login", "~/.profile"}
	}
	switch {
	case name == "zsh":
		files = append(files, "/etc/zsh/zshenv", "~/.zshenv", "~/.zprofile", "~/.zshrc")
	case interactive && p.bash && !flags.Has("norc"):
		files = append(files, "/etc/bash.bashrc", "~/.bashrc")
	case interactive:
		p.sourceNamedBy("ENV")
	}
	for _, file := range append(argv.Literals(files...), flags.All("rcfile init-file")...) {
		paths, variable := p.inHome(file)
		p.maySource(paths, variable)
	}
	if p.bash && !flags.Has("p") {
		p.sourceNamedBy("BASH_ENV")
	}
}

func (p process) sourceNamedBy(variable string) {
	p.maySource(p.get(variable).texts().words(), variable)
}

func (p process) maySource(files []Value, variable string) {
	p.last = false
	p.site.InProfile = true
	for _, file := range files {
		if file.Text != "" {
			p.either(skip, func(p process) status { return p.source([]Value{file}, variable) })
		}
	}
}
