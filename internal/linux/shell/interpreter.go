package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// interpreter notes where a script in another language comes from.
func (p process) interpreter(call Call) {
	flags, operands := parseFlags(call.Args, "ceEmp", "eval", "jar")
	code, inline := flags.value("c", "e", "E", "p", "m", "eval")
	switch {
	case flags.has("version", "V", "v") && len(operands) == 0:
		return
	case inline:
		if code.Choice != NotChosen {
			p.escape(call.Name, code.Choice)
		}
	case len(operands) == 0 || operands[0].Text == "-":
		inline = true
		if p.input.Choice != NotChosen {
			p.escape(call.Name, p.input.Choice)
		}
	default:
		for _, script := range p.candidates(call.Name, operands[0]) {
			p.modulesBeside(script)
		}
	}
	if call.Name == "python" && p.Tree != nil {
		p.pythonModules(call, inline && !flags.has("I", "P"))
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
	flags, _ := parseMixed(call.Args, "C", "prefix", "directory")
	file, ok := projectFiles[call.Name]
	if !ok || flags.has("g", "global", "v", "version") || nth(call.Args, 0).Text == "config" {
		return
	}
	dir, ok := flags.value("C", "prefix", "directory")
	if !ok {
		dir = Literal(".")
	}
	if name := p.absolute(dir.Plus(Literal("/" + file))); name.Known() {
		p.load(name.Text, Importable)
	}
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
