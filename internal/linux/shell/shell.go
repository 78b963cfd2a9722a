package shell

import (
	"maps"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// shell follows a new shell, from its start-up files to its traps.
func (p process) shell(call Call) status {
	script := reader.Script(call.Name, call.Args)
	if script.Source == argv.Nowhere {
		return undecided
	}
	fromInput := script.Source == argv.FromInput
	p.newShell(call.Name)
	p.main = p.last
	p.vars["0"], p.vars[argsVar] = one(Literal(call.Name)), one()
	if p.Tree != nil {
		p.startupFiles(script.Options, script.Options.Has("i") || fromInput && call.Input == Unknown)
	}

	var result status
	handovers := len(p.Handovers)
	p.vars[argsVar] = one(script.Args...)
	switch {
	case fromInput:
		code := p.input
		p.input = blur(code)
		result = p.evaluate("a shell's input", code)
	case script.Source == argv.FromText:
		p.vars["0"] = one(script.Name)
		result = p.evaluate(call.Name+" -c", script.Code)
	default:
		p.vars["0"] = one(script.Name)
		result = p.runFile(script.Code)
	}
	if p.last && len(p.Handovers) == handovers || fromInput && call.Input == Unknown {
		p.handOver()
	}
	p.position = position{}
	for _, t := range *p.traps {
		handler := p.fork()
		handler.site = t.site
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
	maps.DeleteFunc(p.vars, func(name string, _ options) bool { return name != cwdVar && name != outputVar })
	p.bash, p.file = name != "dash" && name != "ash" && name != "sh", ""
	p.exported, p.attributes, p.functions, p.traps = map[string]bool{}, map[string]string{}, map[string][]function{}, new([]trap)
}

func (p process) startupFiles(flags argv.Options[Value], interactive bool) {
	var system, personal []string
	p.last = false
	if flags.Has("l login") && !flags.Has("noprofile") {
		system, personal = []string{"/etc/profile"}, []string{"/.bash_profile", "/.profile"}
	}
	if interactive && p.bash && !flags.Has("norc") {
		system, personal = append(system, "/etc/bash.bashrc"), append(personal, "/.bashrc")
	}
	files := Literals(system...)
	for _, name := range personal {
		files = append(files, p.get("HOME").text().Plus(Literal(name)))
	}
	if file := p.get("BASH_ENV").text(); p.bash && file.Text != "" && file != Unknown && !flags.Has("p") {
		files = append(files, file)
	}
	for _, file := range files {
		p.either(skip, func(p process) status { return p.source([]Value{file}) })
	}
}

// loadVariables notes the files that the environment makes every program load.
func (p process) loadVariables(call Call) {
	names := []string{"LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH"}
	if call.Kind() == program.Interpreter {
		names = append(names, map[string]string{"python": "PYTHONPATH", "perl": "PERL5LIB", "ruby": "RUBYLIB", "node": "NODE_PATH"}[call.Name])
	}
	for _, name := range names {
		for file := range strings.FieldsFuncSeq(p.get(name).text().Text, func(r rune) bool { return r == ':' || r == ' ' }) {
			if strings.HasPrefix(file, "/") && Literal(file).Known() {
				p.load(file, Named)
			}
		}
	}
}
