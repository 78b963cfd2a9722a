package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
)

func (p process) load(file string, how Lookup, variable string) {
	file = rootfs.Join("/", file)
	if how != Importable && p.isAgent() && p.isOpen(file) {
		p.yield()
	}
	if load := (Load{p.site, file, how, variable}); !p.loaded[load] {
		p.loaded[load] = true
		p.Loads = append(p.Loads, load)
	}
}

// locateCode notes that a path is run or obeyed, and returns the files that it may stand for.
func (p process) locateCode(sink string, name Value, how Lookup, variable string) (files []string) {
	name = p.absolute(name)
	switch {
	case name.Known():
		p.load(name.Text, how, variable)
		if p.Tree == nil || how <= Searched || !strings.Contains(name.Text, "*") {
			return []string{name.Text}
		}
	case !name.Trusted() && name.Shape == argv.AnyText, p.Tree == nil:
		p.escape(sink, name)
		return nil
	case name.Origin == argv.FromLaunch && name.Shape == argv.AnyText && name.Prefix() == "":
		return nil
	case !path.IsAbs(name.Text):
		p.escape(sink, p.get(cwdVar).text())
		return nil
	case name.Shape < argv.Plain && name.Origin == argv.FromUnknown: // too many files to list
		p.load(path.Dir(name.Prefix())+rootfs.Below, how, variable)
		p.escape(sink, name)
		return nil
	default:
		p.load(name.Pattern(), how, variable)
	}
	pattern := strings.TrimSuffix(name.Pattern(), rootfs.Below)
	for _, f := range p.Tree.Matching(pattern) {
		if !f.IsDir() && p.step() {
			files = append(files, f.Path())
		}
	}
	return append(files, p.WrittenFiles(pattern)...)
}

// search looks a name up in each value that PATH may have, and notes every place that is tried.
// It returns "" for a search that finds nothing.
func (p process) search(name string) (found []string) {
	if p.Tree == nil {
		return []string{""}
	}
	for _, searchPath := range p.get("PATH").texts().words() {
		file := p.searchIn(searchPath, name)
		if file == "" && !searchPath.Known() {
			file = p.Tree.LookPath(name, rootfs.DefaultPath, "/")
		}
		if !slices.Contains(found, file) {
			found = append(found, file)
		}
	}
	return found
}

func (p process) searchIn(searchPath Value, name string) string {
	for dir := range strings.SplitSeq(searchPath.Text, ":") {
		if dir == "" {
			dir = "."
		}
		candidate := p.absolute(searchPath.Part(dir)).Inside(argv.Literal(name))
		if !candidate.Known() {
			p.locateCode("the search for a command", candidate, Searched, "PATH")
			continue
		}
		p.load(candidate.Text, Searched, "PATH")
		f := p.Tree.Stat(candidate.Text)
		if f != nil && f.Mode.IsRegular() && f.Mode&0o111 != 0 || len(p.files[p.Tree.Resolve(candidate.Text)]) > 0 {
			return candidate.Text
		}
		if p.isOpen(candidate.Text) { // the agent needs no step of root's to put a program there
			continue
		}
		for _, text := range p.written(candidate.Text).words() { // a whole tree was put there
			p.escape("the search for a command", text)
		}
	}
	return ""
}

// places returns the paths at which a program may be found, or false if they are not known.
func (p process) places(name Value) (paths []string, known bool) {
	if strings.Contains(name.Text, "/") {
		name = p.absolute(name)
		return []string{name.Text}, name.Known()
	}
	for _, searchPath := range p.get("PATH").texts().words() {
		for dir := range strings.SplitSeq(searchPath.Text, ":") {
			if !path.IsAbs(dir) || !searchPath.Known() {
				return nil, false
			}
			paths = append(paths, path.Join(dir, name.Text))
		}
	}
	return paths, name.Known()
}

// isAbsent reports whether a program is not installed, and neither a step, a mount nor the agent can add it.
func (p process) isAbsent(name Value) bool {
	paths, known := p.places(name)
	return p.Tree != nil && known && !p.installs && !slices.ContainsFunc(paths, func(file string) bool {
		return p.Tree.Stat(file) != nil || p.isOpen(file) || len(p.written(file)) > 0 || p.Tree.IsMounted(file)
	})
}

// locate follows command -v and which.
func (p process) locate(args []Value) status {
	name := argv.Nth(args, 0)
	paths, known := p.places(name)
	switch {
	case p.functions[name.Text] != nil, p.isBuiltin(name.Text):
		p.print(name.Plus(newline))
		return undecided
	case p.isAbsent(name):
		return failure
	case p.Tree == nil, !known:
		p.print(argv.Blur(name, p.get("PATH").text()))
		return undecided
	}
	// What the agent can put first is the one that is printed.
	var found []Value
	for _, file := range paths {
		exists := p.Tree.Stat(file) != nil
		if exists || p.isOpen(file) {
			found = append(found, argv.Literal(file+"\n"))
		}
		if exists {
			p.Located = append(p.Located, file)
			p.printEach(anyOf(found...))
			return statusOf(true)
		}
	}
	// It may be installed later, as a rule among the system's programs.
	if !strings.Contains(name.Text, "/") {
		name = argv.Literal("/usr/bin").Inside(name)
	}
	p.printEach(anyOf(append(found, name.Plus(newline), Value{})...))
	return undecided
}

// loadVariables notes the files that the environment makes a program load.
func (p process) loadVariables(name string) {
	for _, variable := range program.Heeds(name) {
		for _, value := range p.get(variable).texts().words() {
			if !value.Trusted() {
				p.escape(variable, value)
			}
			if value.Text != "" && value.Trusted() {
				p.loadNamedIn(variable, value)
			}
		}
	}
}

func (p process) loadNamedIn(variable string, value Value) {
	for _, text := range program.PathsIn(variable, value.Text) {
		if name := p.absolute(value.Part(text)); name.Known() {
			p.load(path.Clean(name.Text)+rootfs.Below, Named, variable)
		}
	}
}
