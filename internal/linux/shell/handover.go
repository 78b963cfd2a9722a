package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// An entrypoint prepares the container, and then hands it over: it runs the command that it was
// given, or ends in a program of its own choice. This file notes where, and so as whom.

// A position says how a statement stands to the end of the traced process.
type position struct {
	// main says that an exec would replace that process, and last that nothing follows the statement.
	main, last bool
	// session says that the process is a coding agent's, in place of the traced one.
	session bool
}

// sessionStart is the position of a coding agent's program. That may be a script, which shows only
// in the end as whom the agent runs.
var sessionStart = position{last: true, session: true}

// upkeep lists the commands of coding agents that start no session.
var upkeep = strings.Fields("auth config install login mcp plugin update")

func (p process) startsSession(call Call) bool {
	name := call.Name
	args := call.Args
	if kind := call.Kind(); kind == program.Shell || kind == program.Interpreter {
		if script := argv.Values.Script(name, args); script.Source == argv.FromFile {
			name = path.Base(script.Code.Text)
			args = script.Args
		}
	}
	if !slices.Contains(p.CodingAgents, name) {
		return false
	}
	agent := command.Read(name, args)
	return !agent.Has("version v V help") && !slices.Contains(upkeep, agent.Verb())
}

func (p process) handOver() { p.note(&p.Handovers) }

// note adds the site to a list. Within a session, all such sites are the session's.
func (p process) note(list *[]Site) {
	if p.session {
		list = &p.Sessions
	}
	*list = append(*list, p.site)
}

// ends counts the places where a process was seen to hand over or end.
func (t *Trace) ends() int { return len(t.Handovers) + len(t.Sessions) + len(t.Endings) }

// endsIn notes one of the [Trace.Endings], given the calls of the script.
func (p process) endsIn(calls []Call) {
	if last := len(calls) - 1; last >= 0 && calls[last].User == p.site.User {
		p.site = calls[last].Site
	}
	p.note(&p.Endings)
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
