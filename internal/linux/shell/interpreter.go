package shell

import (
	"path"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

// interpreter notes where a script in another language comes from. What it does is not modelled.
func (p process) interpreter(call *Call) {
	script := argv.Values.Script(call.Name, call.Args)
	switch script.Source {
	case argv.Nowhere:
		call.Modelled = true
		return
	case argv.FromFile:
		for _, file := range p.locateCode(call.Name, script.Code, Named, "") {
			p.modulesBeside(file)
		}
	case argv.FromInput:
		// A prompt, as the default command of a language's image is, does what the operator types.
		call.Modelled = len(call.Args) == 0 && p.input == argv.Launched && p.last
		p.escape(call.Name, p.input)
	case argv.FromText:
		p.escape(call.Name, script.Code)
	}
	for _, module := range script.Preloads {
		if strings.Contains(module.Text, "/") || !module.Known() {
			p.locateCode(call.Name, module, Named, "")
		}
	}
	if call.Name == "python" && p.Tree != nil {
		p.pythonModules(call.Path, script.Source != argv.FromFile && !script.Options.Has("I P"), !script.Options.Has("I s"))
	}
}

// modulesBeside notes the files of its own language that lie beside a script.
func (p process) modulesBeside(script string) {
	if p.Tree == nil || path.Ext(script) == "" {
		return
	}
	for _, f := range p.Tree.ReadDir(path.Dir(p.Tree.Resolve(script))) {
		if (path.Ext(f.Name) == path.Ext(script) || f.Name == "node_modules") && p.step() {
			p.load(f.Path(), Importable, "")
		}
	}
}

// pythonModules notes the directories that Python imports from, whatever its script says.
func (p process) pythonModules(python string, fromCwd, fromHome bool) {
	if cwd := p.get(cwdVar).text(); fromCwd && cwd.Known() {
		p.load(cwd.Text, Importable, "")
	}
	if fromHome {
		p.obey("python", command.Source{Path: argv.Literal("~/.local/lib")})
	}
	for _, lib := range []string{path.Join(python, "../../lib"), "/usr/local/lib"} {
		for _, version := range p.Tree.ReadDir(lib) {
			if !strings.HasPrefix(version.Name, "python") {
				continue
			}
			for _, dir := range []string{version.Path() + "/site-packages", version.Path() + "/dist-packages"} {
				if p.Tree.Stat(dir) != nil {
					p.load(dir, Importable, "")
				}
			}
		}
	}
}
