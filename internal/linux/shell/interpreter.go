package shell

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// interpreter notes where a script in another language comes from.
func (p process) interpreter(call Call) {
	script := reader.Script(call.Name, call.Args)
	switch script.Source {
	case argv.Nowhere:
		return
	case argv.FromFile:
		for _, file := range p.candidates(call.Name, script.Code) {
			p.modulesBeside(file)
		}
	case argv.FromInput:
		script.Code = p.input
		fallthrough
	case argv.FromText:
		if script.Code.Choice != NotChosen {
			p.escape(call.Name, script.Code.Choice)
		}
	}
	for _, module := range script.Preloads {
		if strings.Contains(module.Text, "/") || !module.Known() {
			p.candidates(call.Name, module)
		}
	}
	if call.Name == "python" && p.Tree != nil {
		p.pythonModules(call, script.Source != argv.FromFile && !script.Options.Has("I P"))
	}
}

// modulesBeside notes the files of its own language that lie beside a script.
func (p process) modulesBeside(script string) {
	if p.Tree == nil || path.Ext(script) == "" {
		return
	}
	for _, f := range p.Tree.ReadDir(path.Dir(p.Tree.Resolve(script))) {
		if (path.Ext(f.Name) == path.Ext(script) || f.Name == "node_modules") && p.step() {
			p.load(f.Path(), Importable)
		}
	}
}

// pythonModules notes the directories that Python imports from, whatever its script says.
func (p process) pythonModules(call Call, fromCwd bool) {
	if fromCwd && call.Cwd.Known() {
		p.load(call.Cwd.Text, Importable)
	}
	for _, lib := range []string{path.Join(call.Path, "../../lib"), "/usr/local/lib"} {
		for _, version := range p.Tree.ReadDir(lib) {
			if !strings.HasPrefix(version.Name, "python") {
				continue
			}
			for _, dir := range []string{version.Path() + "/site-packages", version.Path() + "/dist-packages"} {
				if p.Tree.Stat(dir) != nil {
					p.load(dir, Importable)
				}
			}
		}
	}
}

// projectFiles hold the commands that a build tool runs.
var projectFiles = map[string]string{
	"make": "Makefile", "just": "justfile", "rake": "Rakefile", "bundle": "Gemfile", "cargo": "Cargo.toml", "go": "go.mod",
	"npm": "package.json", "npx": "package.json", "pnpm": "package.json", "yarn": "package.json",
	"poetry": "pyproject.toml", "uv": "pyproject.toml", "gradle": "build.gradle", "mvn": "pom.xml",
}

// builder notes the project that a build tool finds in its directory, or would if one were put there.
func (p process) builder(call Call) {
	flags, _ := reader.Mixed(call.Args, "C prefix directory")
	file, ok := projectFiles[call.Name]
	if !ok || flags.Has("g global v version") || nth(call.Args, 0).Text == "config" {
		return
	}
	dir := cmp.Or(flags.Value("C prefix directory"), Literal("."))
	if name := p.absolute(dir.Plus(Literal("/" + file))); name.Known() {
		how := Importable
		if obeysProject(call) {
			how = Named
		}
		p.load(name.Text, how)
	}
}

// obeysProject reports whether a build tool surely runs the commands of the project that it finds.
func obeysProject(call Call) bool {
	_, operands := reader.Mixed(call.Args, "C prefix directory")
	switch verb := nth(operands, 0).Text; call.Name {
	case "make", "just", "rake":
		return !call.HasFlag("f file justfile")
	case "npm", "pnpm", "yarn":
		installs := len(operands) < 2 && slices.Contains([]string{"install", "i", "ci"}, verb) ||
			call.Name == "yarn" && verb == ""
		return installs && !call.HasFlag("ignore-scripts") || slices.Contains([]string{"run", "start", "test"}, verb)
	}
	return false
}

// runsInput matches a script of awk or sed that can hand its input to a shell.
var runsInput = map[string]*regexp.Regexp{
	"awk": regexp.MustCompile(`\bsystem\s*\(|[^|]\|&?\s*(getline|["$])`),
	"sed": regexp.MustCompile(`(^|;|s[/|#].*[/|#][gpiI]*)e[gpiI]*($|[;\s}])`),
}

// filterScript notes input that becomes a command on its way through awk or sed.
func (p process) filterScript(call Call) {
	pattern := runsInput[call.Name]
	if pattern == nil || !slices.ContainsFunc(call.Args, func(v Value) bool { return pattern.MatchString(v.Text) }) {
		return
	}
	if choice := blur(p.outputOfCall(call)).Choice; choice != NotChosen {
		p.escape(call.Name, PerhapsChosen)
	}
}
