package shell

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// execute follows a program, as execvp would start it.
func (p process) execute(argv []Value) status {
	if len(argv) == 0 || !p.step() {
		return undecided
	}
	p.depth++
	if p.depth > maxDepth {
		p.doubt("nests commands too deeply")
		return undecided
	}
	name := argv[0]
	var files []string
	switch {
	case strings.Contains(name.Text, "/") || !name.Known():
		files = p.candidates("a command's name", name)
	default:
		files = []string{p.search(name.Text)}
	}
	if len(files) == 0 {
		if p.last || blur(argv...).Choice != NotChosen {
			p.handOver()
		}
		p.print(blur(argv...))
		if name.Many && name.Text == hole { // an unset $PREFIX leaves the next word as the command
			p.execute(argv[1:])
		}
		return undecided
	}
	var branches []func(process) status
	for _, file := range files {
		branches = append(branches, func(p process) status {
			return p.subshell(func(p process) status { return p.start(file, argv) })
		})
	}
	return p.either(branches...)
}

// candidates returns the files that a path may stand for, and notes them as loaded.
func (p process) candidates(sink string, name Value) []string {
	name = p.absolute(name)
	p.doubtDownload(!name.Known() && (name.Downloaded || p.downloads[name.Text]))
	dir, pattern := path.Split(name.Text)
	switch {
	case name.Known():
		p.load(name.Text, Named)
		return []string{name.Text}
	case name.Choice != NotChosen, !path.IsAbs(dir), strings.Contains(dir, hole), p.Tree == nil:
		p.escape(sink, name.Choice)
		return nil
	}
	p.load(dir, Named)
	var files []string
	for _, f := range p.Tree.ReadDir(dir) {
		if ok, _ := path.Match(strings.ReplaceAll(pattern, hole, "*"), f.Name); ok && !f.IsDir() && p.step() {
			p.load(dir+f.Name, Named)
			files = append(files, dir+f.Name)
		}
	}
	return files
}

// search looks a name up in PATH, and notes each place that is tried. It returns "" if there is none.
func (p process) search(name string) (found string) {
	if p.Tree == nil {
		return ""
	}
	for _, words := range p.get("PATH").texts() {
		for dir := range strings.SplitSeq(words[0].Text, ":") {
			if dir == "" {
				dir = "."
			}
			candidate := p.absolute(words[0].part(dir)).Plus(Literal("/" + name))
			if !candidate.Known() {
				p.escape(SinkPath, candidate.Choice)
				continue
			}
			p.load(candidate.Text, Searched)
			if f := p.Tree.Stat(candidate.Text); f != nil && f.Mode.IsRegular() && f.Mode&0o111 != 0 {
				found = candidate.Text
				break
			}
		}
	}
	if found == "" && !p.get("PATH").text().Known() {
		return p.Tree.LookPath(name, rootfs.DefaultPath, "/")
	}
	return found
}

// locate follows command -v and which.
func (p process) locate(args []Value) status {
	name := nth(args, 0)
	switch {
	case p.isAbsent(name) && p.functions[name.Text] == nil:
		return failure
	case p.Tree == nil, !name.Known(), strings.Contains(name.Text, "/"):
		p.print(blur(args...))
	case p.Tree.LookPath(name.Text, p.get("PATH").text().Text, "/") != "":
		p.print(Literal(p.search(name.Text) + "\n"))
	default: // it may be installed later, and its name then stands for its path
		p.either(skip, func(p process) status {
			p.print(name.Plus(Literal("\n")))
			return undecided
		})
	}
	return undecided
}

func (p process) load(file string, how Lookup) {
	p.doubtDownload(p.downloads[rootfs.Join("/", file)])
	if load := (Load{p.site, rootfs.Join("/", file), how}); !p.loaded[load] {
		p.loaded[load], p.Loads = true, append(p.Loads, load)
	}
}

// start follows the program in a file, which may be missing.
func (p process) start(file string, argv []Value) status {
	call := Call{Site: p.site, Name: program.Name(argv[0].Text), Args: argv[1:], Cwd: p.get(cwdVar).text(), Input: p.input}
	if p.Tree == nil || file == "" || p.Tree.Stat(file) == nil {
		return p.run(call)
	}
	call.Path = file
	head, err := p.Tree.Head(file)
	switch {
	case err != nil:
		p.unreadable(file, err)
	case bytes.HasPrefix(head, []byte("\x7fELF")), p.isStockScript(call):
		id := p.identify(file)
		call.Name, call.Unproven = id.name, !id.proven
	default:
		return p.execute(slices.Concat(interpreterOf(head), []Value{Literal(file)}, call.Args))
	}
	return p.run(call)
}

// interpreterOf returns the command that a script is handed to.
func interpreterOf(head []byte) []Value {
	line, ok := bytes.CutPrefix(head, []byte("#!"))
	words := strings.FieldsFunc(string(line), func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
	if !ok || len(words) == 0 {
		return Literals("/bin/sh")
	}
	if len(words) > 1 && words[1] == "-S" {
		words = slices.Delete(words, 1, 2)
	}
	return Literals(words...)
}

// An identity is the name of a program, and whether a package bears it out.
type identity struct {
	name   string
	proven bool
}

// identify names the program in a file. A checksum may cost a second read of a layer, so it is
// taken only where a hostile caller is involved. Elsewhere the name is believed.
func (p process) identify(file string) identity {
	id, known := p.names[file]
	if known {
		return id
	}
	if p.Input.Choice != NotChosen && p.Packages != nil {
		id.name, id.proven = program.Identify(file, p.Tree.Resolve(file), p.Packages.Originals(file))
	} else {
		id.name, _ = program.Identify(file, p.Tree.Resolve(file), nil)
		id.proven = true
	}
	p.names[file] = id
	return id
}

// isStockScript reports whether the table knows a script, and so says more than its text shows.
func (p process) isStockScript(call Call) bool {
	return call.Kind() != program.Unknown && p.Packages != nil && p.Packages.Unchanged(call.Path) &&
		p.identify(call.Path).proven
}

// run follows a program that is known only by its name.
func (p process) run(call Call) status {
	p.loadVariables(call)
	if result, ok := p.unwrap(call); ok {
		return result
	}
	switch call.Kind() {
	case program.Shell:
		return p.shell(call)
	case program.Interpreter:
		p.interpreter(call)
	case program.Builder:
		p.builder(call)
	default:
		p.filterScript(call)
		p.noteWrites(call)
	}
	p.Calls = append(p.Calls, call)
	if p.takesOver(call) {
		p.handOver()
	}
	if call.Name == "which" {
		return p.locate(call.Files())
	}
	p.print(p.outputOfCall(call))
	if call.Name == "true" {
		return success
	}
	return undecided
}

// runFile follows a script in the current shell.
func (p process) runFile(name Value) status {
	if isStandardInput(name) {
		return p.evaluate("a shell's input", p.input)
	}
	if name.Choice != NotChosen {
		p.handOver()
	}
	var branches []func(process) status
	for _, file := range p.candidates("the name of a script", name) {
		branches = append(branches, func(p process) status {
			if p.Tree == nil {
				return undecided
			}
			text, err := p.Tree.ReadFile(file)
			if err != nil {
				p.unreadable(file, err)
				return undecided
			}
			p.file = p.Tree.Resolve(file)
			p.site.At.Path, p.site.At.Line = p.file, 0
			return p.enter(p.file, func(p process) status { return p.interpret(string(text)) })
		})
	}
	return p.either(branches...)
}

func (p process) unreadable(file string, err error) {
	if f := p.Tree.Stat(file); !errors.Is(err, fs.ErrNotExist) && f.Mode.IsRegular() {
		p.site.At.Path, p.site.At.Line = f.Path(), 0
		p.doubt("cannot be read")
	}
}
