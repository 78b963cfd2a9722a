package argv

import "github.com/imgharden/imgharden/internal/linux/program"

// A Source says where a shell or an interpreter gets its code.
type Source uint8

// The sources.
const (
	// Nowhere is the source of a call that runs no code, such as sh -n.
	Nowhere Source = iota
	FromInput
	FromText
	FromFile
)

// A Script is what a shell or an interpreter is asked to run.
type Script[W any] struct {
	Options Options[W]
	Source  Source
	// Code is the text or the name of the file, and Name what a shell calls $0. Neither is set for the input.
	Code, Name W
	Args       []W
	// Preloads holds the modules, and the places for them, that options have an interpreter load first.
	Preloads []W
}

// An interpreter lists the options whose value is code or a module's name, those that load more code
// first, and the others that take a value.
type interpreter struct{ inline, preload, valued, attached, final string }

var interpreters = map[string]interpreter{
	"python": {inline: "c m", final: "c m", valued: "W X check-hash-based-pycs"},
	"node":   {inline: "e eval p print", preload: "r require import loader", valued: "C conditions env-file"},
	"perl":   {inline: "e E", preload: "I", attached: "C D F M d i m x"},
	"ruby":   {inline: "e", preload: "I r", valued: "C E", attached: "F W i x"},
	"php":    {inline: "r B R E", preload: "c z", valued: "d"},
}

// Script reads the arguments of the shell or the interpreter that has a [program.Name].
func (r Reader[W]) Script(name string, args []W) (s Script[W]) {
	if program.KindOf(name) == program.Shell {
		return r.shellScript(args)
	}
	spec, known := interpreters[name]
	if !known {
		spec = interpreter{inline: "c e E m p eval", valued: "jar"}
	}
	g := grammar{valued: spec.inline + " " + spec.preload + " " + spec.valued, attached: spec.attached, final: spec.final}
	s.Options, s.Args = r.parse(args, g)
	s.Preloads = s.Options.All(spec.preload)
	if rest, verb := r.skip(s.Args, "run"); verb && (name == "bun" || name == "deno") {
		s.Options, s.Args = r.Leading(rest, "c config")
		spec.inline = ""
	}
	switch _, dash := r.skip(s.Args, "-"); {
	case s.Options.Has(spec.inline):
		s.Source = FromText
		s.Code = s.Options.Value(spec.inline)
	case len(s.Args) == 0 && s.Options.Has("version V v"):
	case len(s.Args) == 0, dash:
		s.Source = FromInput
	default:
		s.Source = FromFile
		s.Code = s.Args[0]
		s.Args = s.Args[1:]
	}
	return s
}

func (r Reader[W]) shellScript(args []W) (s Script[W]) {
	s.Options, s.Args = r.parse(args, grammar{valued: "o O rcfile init-file", shell: true})
	s.Args, _ = r.skip(s.Args, "-")
	switch inline := s.Options.Has("c +c"); {
	case s.Options.Has("version help n"), inline && len(s.Args) == 0:
	case inline:
		s.Source = FromText
		s.Code = s.Args[0]
		_, s.Args = r.Shift(s.Args)
		s.Name, s.Args = r.Shift(s.Args)
	case len(s.Args) == 0, s.Options.Has("s"):
		s.Source = FromInput
	default:
		s.Source = FromFile
		s.Code = s.Args[0]
		s.Name = s.Args[0]
		_, s.Args = r.Shift(s.Args)
	}
	return s
}
