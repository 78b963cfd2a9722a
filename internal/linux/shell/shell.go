package shell

import (
	"maps"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/program"
)

// shell follows a new shell, from its start-up files to its traps.
func (p process) shell(call Call) status {
	flags, operands := parseFlags(call.Args, "oO", "rcfile", "init-file")
	if len(operands) > 0 && operands[0].Text == "-" {
		operands = operands[1:]
	}
	if flags.has("version", "help", "n") {
		return undecided
	}
	fromInput := !flags.has("c") && (len(operands) == 0 || flags.has("s"))
	p.newShell(call.Name)
	p.vars["0"], p.vars[argsVar] = one(Literal(call.Name)), one()
	p.startupFiles(flags, flags.has("i") || fromInput && call.Input == Unknown)

	var result status
	switch {
	case fromInput:
		p.vars[argsVar] = one(operands...)
		code := p.input
		p.input = blur(code)
		result = p.evaluate("a shell's input", code)
	case len(operands) == 0:
	case flags.has("c"):
		p.vars["0"], p.vars[argsVar] = one(nth(operands, 1)), one(drop(operands, 2)...)
		result = p.evaluate(call.Name+" -c", operands[0])
	default:
		p.vars["0"], p.vars[argsVar] = one(operands[0]), one(drop(operands, 1)...)
		result = p.runFile(operands[0])
	}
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

func (p process) startupFiles(flags flags, interactive bool) {
	var system, personal []string
	if flags.has("l", "login") && !flags.has("noprofile") {
		system, personal = []string{"/etc/profile"}, []string{"/.bash_profile", "/.profile"}
	}
	if interactive && p.bash && !flags.has("norc") {
		system, personal = append(system, "/etc/bash.bashrc"), append(personal, "/.bashrc")
	}
	files := Literals(system...)
	for _, name := range personal {
		files = append(files, p.get("HOME").text().Plus(Literal(name)))
	}
	if file := p.get("BASH_ENV").text(); p.bash && file.Text != "" && file != Unknown && !flags.has("p") {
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
