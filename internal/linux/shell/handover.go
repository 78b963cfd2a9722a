package shell

import (
	"slices"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// An entrypoint prepares the container, and then hands it over: it runs the command that it was
// given, or ends in a program of its own choice. This file notes where, and so as whom.

// A position says how a statement stands to the end of the traced process.
type position struct {
	// main says that an exec would replace that process, and last that nothing follows the statement.
	main, last bool
}

func (p process) handOver() {
	p.Handovers = append(p.Handovers, p.site)
}

// endsIn notes one of the [Trace.Endings], given the calls of the script.
func (p process) endsIn(calls []Call) {
	if last := len(calls) - 1; last >= 0 && calls[last].User == p.site.User {
		p.site = calls[last].Site
	}
	p.Endings = append(p.Endings, p.site)
}

// takesOver reports whether a program is the one that the process ends in, or gets the caller's command.
func (p process) takesOver(call Call) bool {
	kind := call.Kind()
	if kind != program.Unknown && kind < program.Runner {
		return p.last && !p.site.User.IsRoot() // root may tidy up after the command
	}
	return p.last || slices.ContainsFunc(call.Args, func(v Value) bool {
		return v.Chosen() && v.Shape == argv.AnyText && (v.Many || kind != program.Runner && kind != program.Builder)
	})
}
