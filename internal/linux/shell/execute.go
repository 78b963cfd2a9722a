package shell

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/service"
	"github.com/imgharden/imgharden/lint/edit"
)

// execute follows a program, as execvp would start it.
func (p process) execute(cmdline []Value) status {
	if len(cmdline) == 0 || !p.step() {
		return undecided
	}
	p.depth++
	if p.depth > maxDepth {
		p.doubt("nests commands too deeply")
		return undecided
	}
	name := cmdline[0]
	var files []string
	if strings.Contains(name.Text, "/") || !name.Known() {
		files = p.locateCode("a command's name", name, Named, "")
	} else {
		files = p.search(name.Text)
	}
	if len(files) == 0 {
		if p.last || argv.Blur(cmdline...).Chosen() {
			p.handOver()
		}
		p.print(argv.Blur(cmdline...))
		if name.Many && name.Text == hole || name == argv.Launched { // a prefix such as $SUDO leaves the next word as the command
			p.execute(cmdline[1:])
		}
		return undecided
	}
	var branches []func(process) status
	for _, file := range files {
		branches = append(branches, func(p process) status {
			return p.subshell(func(p process) status { return p.start(file, cmdline) })
		})
	}
	return p.either(branches...)
}

// start follows the program in a file, which may be missing.
func (p process) start(file string, cmdline []Value) status {
	call := Call{Cwd: p.get(cwdVar).text(), Input: p.input}
	call.Name = program.Name(cmdline[0].Text)
	call.Args = cmdline[1:]
	if p.Tree == nil || file == "" {
		call.Absent = p.Tree != nil && p.isAbsent(cmdline[0])
		return p.run(call)
	}
	made := p.written(file)
	for _, text := range made.words() {
		p.either(skip, func(p process) status { return p.startMade(file, text, call.Args) })
	}
	if p.Tree.Stat(file) == nil {
		call.Absent = len(made) > 0 || p.isAbsent(argv.Literal(file))
		return p.run(call)
	}
	call.Path = file
	head, err := p.Tree.Head(file)
	interpreter := interpreterOf(head)
	script, summarised := service.Summary(p.Tree.ResolveParent(file))
	switch {
	case err != nil:
		p.unreadable(file, err)
	case p.isNoFollow(file):
		return p.noFollow(call.Args)
	case summarised && (bytes.HasPrefix(head, elf) || p.isStock(file)):
		return p.summary(script, call.Args)
	case bytes.HasPrefix(head, elf):
		p.identify(&call)
	case p.isKnownScript(call, interpreter):
		p.startsUnder(interpreter, file)
		call.Helpers = true
	default:
		return p.execute(slices.Concat(interpreter, argv.Literals(file), call.Args))
	}
	return p.run(call)
}

var elf = []byte("\x7fELF")

// startMade follows a program that an earlier step has written.
func (p process) startMade(file string, text Value, args []Value) status {
	if !text.Trusted() {
		p.escape("the program "+file, text)
		return undecided
	}
	firstLine, _, _ := strings.Cut(text.Text, "\n")
	return p.execute(slices.Concat(interpreterOf([]byte(firstLine)), argv.Literals(file), args))
}

// interpreterOf returns the command that a script is handed to.
func interpreterOf(head []byte) []Value {
	line, ok := bytes.CutPrefix(head, []byte("#!"))
	words := strings.FieldsFunc(string(line), func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
	if !ok || len(words) == 0 {
		return argv.Literals("/bin/sh")
	}
	if len(words) > 1 && words[1] == "-S" {
		words = slices.Delete(words, 1, 2)
	}
	return argv.Literals(words...)
}

// identify names the program in a call's file. A checksum may cost a second read of a layer, so the
// name of one in the system's directories is believed, unless the agent decides how it is called.
func (p process) identify(call *Call) {
	file := p.Tree.Resolve(call.Path)
	direct := p.site.At.Path == "" || argv.Blur(append(call.Args, Value{})...).Chosen()
	strict := p.Input.Chosen() && direct || !isSystemDir(path.Dir(call.Path))
	if !strict || p.Packages == nil {
		call.Name, _ = program.Identify(call.Path, file, nil)
		return
	}
	name, proven := program.Identify(call.Path, file, p.Packages.Originals(call.Path))
	call.Name = name
	call.Unproven = !proven
}

func isSystemDir(dir string) bool {
	return slices.Contains(strings.Split(rootfs.DefaultPath, ":"), dir)
}

// isKnownScript reports whether a model knows a script, and so says more than its text shows.
// supervisord and its client are often installed by pip, which leaves no checksum.
func (p process) isKnownScript(call Call, interpreter []Value) bool {
	if strings.HasPrefix(call.Name, "supervisor") && strings.Contains(argv.Join(interpreter, " ").Text, "python") {
		return true
	}
	return call.Kind() != program.Unknown && p.isStock(call.Path)
}

// startsUnder notes what the interpreter of a known script takes from its surroundings.
func (p process) startsUnder(interpreter []Value, script string) {
	name := interpreter[0]
	p.load(name.Text, Named, "")
	found := name.Text
	if path.Base(name.Text) == "env" && len(interpreter) > 1 {
		name = interpreter[1]
		found = p.search(name.Text)[0]
	}
	language := program.Name(name.Text)
	p.loadVariables(language)
	switch language {
	case "python":
		p.pythonModules(found, false, !strings.ContainsAny(argv.Join(interpreter[1:], "").Text, "Is"))
		p.load(path.Dir(p.Tree.Resolve(script)), Importable, "")
	case "bash":
		p.subshell(func(p process) status {
			p.newShell(language)
			p.sourceNamedBy("BASH_ENV")
			return undecided
		})
	}
}

// run follows a program that is known only by its name.
func (p process) run(call Call) status {
	helpers := call.Helpers
	call.Command = command.Read(call.Name, call.Args)
	call.Helpers = call.Helpers || helpers
	call.Site = p.here()
	p.loadVariables(call.Name)
	if result, ok := p.unwrap(&call); ok {
		return result
	}
	if p.startsSession(call) {
		p.position = sessionStart
	}
	switch {
	case call.Kind() == program.Shell:
		return p.shell(call)
	case call.Kind() == program.Interpreter:
		p.interpreter(&call)
	case call.Name == "find":
		p.find(&call)
	case service.Knows(call.Name):
		p.daemon(&call)
	case call.Kind() == program.Unknown && call.Unproven:
		call.Modelled = false
	}
	p.effects(&call)
	p.Calls = append(p.Calls, call)
	if p.takesOver(call) {
		p.handOver()
	}
	if !call.Modelled && !call.Absent {
		p.yield()
	}
	switch {
	case call.Name == "which":
		return p.locate(call.Operands)
	case call.Name == "find" && call.Modelled:
		return undecided
	}
	text, result := p.output(&call)
	p.printEach(text)
	return result
}

// runFile follows a script in the current shell.
func (p process) runFile(name Value, how Lookup, variable string) status {
	if isStandardInput(name) {
		return p.evaluate("a shell's input", p.input)
	}
	if content, isPipe := p.vars[pipeFact+name.Text]; isPipe {
		return p.evaluate("a shell's input", content.text())
	}
	if name.Chosen() {
		p.handOver()
	}
	var branches []func(process) status
	for _, file := range p.locateCode("the name of a script", name, how, variable) {
		branches = append(branches, func(p process) status { return p.runStored(file) })
		for _, text := range p.written(file).words() {
			branches = append(branches, func(p process) status { return p.evaluate("the script "+file, text) })
		}
	}
	return p.either(branches...)
}

func (p process) runStored(file string) status {
	if p.Tree == nil {
		return undecided
	}
	text, err := p.Tree.ReadFile(file)
	if err != nil {
		p.unreadable(file, err)
		return undecided
	}
	file = p.Tree.Resolve(file)
	p.inHelper = IsHelper(file)
	p.file = ""
	if !p.inHelper {
		p.file = file
		p.site.At = edit.Location{Path: file}
		p.site.Command = Span{}
	}
	return p.enter(file, func(p process) status { return p.interpret(string(text)) })
}

func (p process) unreadable(file string, err error) {
	if f := p.Tree.Stat(file); !errors.Is(err, fs.ErrNotExist) && f != nil && f.Mode.IsRegular() {
		p.site.At.Path = f.Path()
		p.site.At.Line = 0
		p.doubt("cannot be read")
	}
}
