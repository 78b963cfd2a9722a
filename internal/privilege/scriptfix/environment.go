package scriptfix

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// The image's variables stay as they are, since docker exec and a dev container's terminal give them to
// the agent. One script takes the agent's out of root's environment, and the other puts them back at a drop.
const (
	RootEnvPath  = shell.HelperPrefix + "root-env"
	AgentEnvPath = shell.HelperPrefix + "agent-env"
)

// An environment is what root has to do without.
type environment struct {
	// dirs are the agent's directories in PATH, and variables the others that lead to its files.
	dirs, variables []string
	// keepsDirs says that the directories only go last, since a script looks for a program in them.
	keepsDirs bool
	// repair is the same for every flaw that these cause, so it is worked out once.
	repair func() (repair *Repair, hasEdits bool)
}

// environment is worked out from what no repair changes, so that each round comes to the same scripts.
func (p *Planner) environment() *environment {
	if p.env != nil {
		return p.env
	}
	p.env = &environment{repair: sync.OnceValues(p.separate)}
	for _, dir := range p.agentsPaths("PATH", argv.Literal(p.Getenv("PATH"))) {
		p.env.add("PATH", dir)
	}
	for _, variable := range append([]string{"HOME"}, program.CodeVariables()...) {
		for _, name := range p.agentsPaths(variable, argv.Literal(p.Getenv(variable))) {
			p.env.add(variable, name)
		}
	}
	for _, r := range p.started() {
		for _, a := range r.Assignments {
			for _, name := range p.agentsPaths(a.Name, a.Value) {
				p.env.add(a.Name, name)
			}
		}
	}
	for _, r := range p.started() {
		p.env.keepsDirs = p.env.keepsDirs || slices.ContainsFunc(r.Located, func(file string) bool {
			return slices.Contains(p.env.dirs, path.Dir(file)) && p.inCleanPath(path.Base(file)) == ""
		})
	}
	// The loader's are read before any script can act, and one that root's script uses would then be missed.
	p.env.variables = slices.DeleteFunc(p.env.variables, func(variable string) bool {
		return slices.Contains(program.Heeds(""), variable) || p.isExpanded(variable)
	})
	slices.Sort(p.env.dirs)
	slices.Sort(p.env.variables)
	return p.env
}

func (e *environment) add(variable, name string) {
	if variable == "PATH" && !slices.Contains(e.dirs, name) {
		e.dirs = append(e.dirs, name)
	} else if variable != "PATH" && !slices.Contains(e.variables, variable) {
		e.variables = append(e.variables, variable)
	}
}

// agentsPaths returns the parts of a variable's value that lead to what the agent can change.
func (p *Planner) agentsPaths(variable string, value argv.Value) (names []string) {
	if value.Text == "" {
		return nil
	}
	for _, part := range program.PathsIn(variable, value.Text) {
		name := value.Part(part)
		if !path.IsAbs(part) && name.Known() || p.Access.CanChange(name.Pattern()) && path.IsAbs(part) {
			names = append(names, name.Pattern())
		}
	}
	return names
}

func (p *Planner) isExpanded(variable string) bool {
	return slices.ContainsFunc(p.started(), func(r startup.Run) bool { return len(r.Expanded[variable]) > 0 })
}

// inCleanPath returns where root finds a program without the agent's directories, or "".
func (p *Planner) inCleanPath(name string) string {
	dirs := slices.DeleteFunc(strings.Split(p.Getenv("PATH"), ":"), func(dir string) bool {
		return !path.IsAbs(dir) || slices.Contains(p.env.dirs, dir)
	})
	return p.Tree.LookPath(name, strings.Join(dirs, ":"), "/")
}

// isAgentsProgram reports whether root runs a program that only the agent's directories have, or may get.
func (p *Planner) isAgentsProgram(r startup.Run, f judge.Flaw) bool {
	p.environment()
	name := path.Base(f.Load.Path)
	return f.Load.Variable == "PATH" && p.inCleanPath(name) == "" && !slices.ContainsFunc(r.Calls, func(c shell.Call) bool {
		return sameStep(c.Site, f.Site) && c.Modelled && c.Name == program.Name(name) && c.Path == ""
	})
}

func (p *Planner) cleanEnvironment(r startup.Run, f judge.Flaw) *Repair {
	env := p.environment()
	variable := f.Load.Variable
	if variable == "HOME" && !slices.Contains(env.variables, "HOME") {
		return p.ownHome(r, f)
	}
	if !p.Drops || variable != "PATH" && !slices.Contains(env.variables, variable) || p.systemProgram("id") == "" {
		return p.demote(r, f)
	}
	repair, hasEdits := env.repair()
	if !hasEdits { // as where a variable is set for one command alone
		return p.byFullPath(f)
	}
	return repair
}

// separate returns the repair that gives root and the agent each their own environment, or nil if that would break a step.
func (p *Planner) separate() (repair *Repair, hasEdits bool) {
	edits, ok := p.restoreAtDrops()
	if !ok {
		return nil, true
	}
	edits = slices.Concat(edits, p.cleanAfterAssignments(), p.wrapCommands())
	if len(edits) == 0 {
		return nil, false
	}
	for _, other := range p.started() {
		for _, l := range other.Loads {
			flaw := judge.Flaw{Kind: judge.Code, Site: l.Site, Load: &l}
			if l.User.IsRoot() && !l.Granted && p.Tree.Stat(l.Path) != nil && p.Access.CanChange(l.Path) && p.isAgentsProgram(other, flaw) {
				if p.demote(other, flaw) == nil {
					return nil, true // root would no longer find the program
				}
			}
		}
	}
	edits = slices.Concat(edits, p.install(RootEnvPath, p.rootEnv()), p.installAgentEnv())
	const summary = "gives root an environment without the agent's paths, and the agent its own back at the drop"
	return &Repair{summary, codeEffect, edits}, true
}

// ownHome gives one step root's own home, where the script needs the agent's in HOME.
func (p *Planner) ownHome(r startup.Run, f judge.Flaw) *Repair {
	s, editable := p.stepAt(f.Site)
	if !editable || !p.needsRoot(r.Trace, &f.Site) {
		return p.demote(r, f)
	}
	insertion, ok := s.before("", p.systemProgram("env")+" HOME=/root")
	if !ok {
		return nil
	}
	return &Repair{"gives the step root's own HOME", codeEffect, []edit.Edit{insertion}}
}

// byFullPath names a program by its path, so that PATH has no say.
func (p *Planner) byFullPath(f judge.Flaw) *Repair {
	name := path.Base(f.Load.Path)
	s, ok := p.stepAt(f.Site)
	if !ok || f.Load.Variable != "PATH" || p.inCleanPath(name) == "" {
		return nil
	}
	word := s.wordFor(program.Name(name))
	if word == nil || word.Lit() != name {
		return nil
	}
	insertion := s.insert(start(word), path.Dir(p.inCleanPath(name))+"/")
	return &Repair{"names " + name + " by its path", codeEffect, []edit.Edit{insertion}}
}

// restoreAtDrops puts [AgentEnvPath] before each drop to the agent, and before a command that root keeps by request.
// It reports false if one of them is not in a script.
func (p *Planner) restoreAtDrops() (edits []edit.Edit, ok bool) {
	restore := func(site shell.Site, name, prefix string) bool {
		s, editable := p.stepAt(site)
		if editable && (s.has(AgentEnvPath) || s.has(AsAgentPath)) {
			return true
		}
		if !editable {
			return false
		}
		insertion, found := s.before(name, prefix)
		if found && !slices.Contains(edits, insertion) {
			edits = append(edits, insertion)
		}
		return found
	}
	for _, r := range p.started() {
		for _, d := range r.Drops {
			isOwn := d.At.Path == "" && r.Main && program.Name(r.Argv[0]) == d.Program ||
				d.At.Path == "" && (slices.Contains(r.Argv, AgentEnvPath) || slices.Contains(r.Argv, AsAgentPath))
			// A script that the agent keeps is dealt with where root runs it.
			if p.Access.Is(d.To) && !d.Granted && !restore(d.Site, d.Program, AgentEnvPath) && !isOwn && !p.Access.CanChange(d.At.Path) {
				return nil, false
			}
		}
	}
	for _, site := range p.ByRequest {
		if site.User.IsRoot() {
			restore(site, "", AgentEnvPath+" env") // which looks the command up as the launch expects
		}
	}
	return edits, true
}

// cleanAfterAssignments has root clean its environment again wherever a script adds a path of the agent's.
func (p *Planner) cleanAfterAssignments() (edits []edit.Edit) {
	const again = "; . " + RootEnvPath + "; }"
	for _, r := range p.started() {
		for _, a := range r.Assignments {
			s, ok := p.stepAt(a.Site)
			cleans := a.Name == "PATH" || slices.Contains(p.env.variables, a.Name)
			if !ok || s.Stmt == nil || !cleans || len(p.agentsPaths(a.Name, a.Value)) == 0 || strings.HasPrefix(s.text[end(s.Cmd):], again) {
				continue
			}
			if call, isCall := s.Cmd.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
				continue
			}
			if around := s.around(s.Cmd, "{ ", again); !slices.Contains(edits, around[0]) {
				edits = append(edits, around...)
			}
		}
	}
	return edits
}

// wrapCommands has [RootEnvPath] start the commands that get the image's variables as root.
func (p *Planner) wrapCommands() (edits []edit.Edit) {
	inImage := len(p.agentsPaths("PATH", argv.Literal(p.Getenv("PATH")))) > 0 ||
		slices.ContainsFunc(p.env.variables, func(variable string) bool { return p.Getenv(variable) != "" })
	for _, c := range p.Commands {
		switch {
		case !inImage || c.User.UID != 0 || slices.Contains(c.Argv, RootEnvPath) || slices.Contains(c.Argv, AsAgentPath):
		case c.Name == startup.HealthCheck:
			edits = append(edits, edit.WrapHealthCheck{Program: RootEnvPath})
		case c.Main && p.dropsAtOnce(c):
			edits = append(edits, edit.WrapEntrypoint{Program: AgentEnvPath}, edit.WrapEntrypoint{Program: RootEnvPath})
		case c.Main:
			edits = append(edits, edit.WrapEntrypoint{Program: RootEnvPath})
		}
	}
	return edits
}

// dropsAtOnce reports whether an entrypoint is itself the program that changes the account.
func (p *Planner) dropsAtOnce(c startup.Command) bool {
	w, ok := argv.Strings.Unwrap(program.Name(c.Argv[0]), c.Argv[1:])
	return ok && w.User != nil
}

// mergePath sets a variable to PATH as the agent would have it: what root's has gained since it was cleaned, around the agent's own.
const mergePath = `case $PATH in
*"${IMGHARDEN_ROOT_PATH:-//}"*) %s=${PATH%%%%"$IMGHARDEN_ROOT_PATH"*}$IMGHARDEN_AGENT_PATH${PATH#*"$IMGHARDEN_ROOT_PATH"} ;;
*) %[1]s=$PATH ;;
esac
`

func (p *Planner) rootEnv() string {
	var text strings.Builder
	fmt.Fprintf(&text, mergePath, "IMGHARDEN_AGENT_PATH")
	patterns := []string{"''"}
	for _, dir := range p.env.dirs {
		parts := strings.Split(dir, "*")
		patterns = append(patterns, strings.Join(argv.Quote(parts...), "*"))
	}
	fmt.Fprintf(&text, `PATH=$(IFS=:; set -f; for dir in $PATH; do case $dir in (%s) ;; (/*) printf '%%s:' "$dir" ;; esac; done)`+"\n",
		strings.Join(patterns, " | "))
	last := ""
	if p.env.keepsDirs {
		last = argv.Quote(":" + strings.Join(p.env.dirs, ":"))[0]
	}
	fmt.Fprintf(&text, "PATH=${PATH%%:}%s\nexport IMGHARDEN_AGENT_PATH IMGHARDEN_ROOT_PATH=\"$PATH\"\n", last)
	for _, variable := range p.env.variables {
		if variable == "HOME" {
			text.WriteString(`[ "$HOME" = /root ] || export IMGHARDEN_AGENT_HOME="$HOME" HOME=/root` + "\n")
		} else {
			fmt.Fprintf(&text, "[ -z \"${%s:-}\" ] || export IMGHARDEN_AGENT_%[1]s=\"$%[1]s\"\nunset %[1]s\n", variable)
		}
	}
	return fmt.Sprintf(`#!/bin/sh
# Takes the agent's paths out of root's environment. %s puts them back. Installed by imgharden fix.
# It runs a command, or is read by a script that has just added such a path.
if [ "$(%s -u)" = 0 ]; then
	%s
fi
case $0 in %s) exec "$@" ;; esac
`, path.Base(AgentEnvPath), p.systemProgram("id"), strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", "\n\t"), RootEnvPath)
}

func (p *Planner) installAgentEnv() []edit.Edit {
	var text strings.Builder
	text.WriteString(`#!/bin/sh
# Gives a drop the agent's own environment back. Root's PATH still finds the program. Installed by imgharden fix.
program=$(PATH=${IMGHARDEN_ROOT_PATH:-$PATH}; command -v "$1") || program=/usr/bin/$1
shift
`)
	fmt.Fprintf(&text, mergePath, "PATH")
	saved := []string{"IMGHARDEN_AGENT_PATH", "IMGHARDEN_ROOT_PATH"}
	for _, variable := range p.environment().variables {
		if variable == "HOME" {
			text.WriteString(`[ "$HOME" != /root ] || export HOME="${IMGHARDEN_AGENT_HOME:-$HOME}"` + "\n")
		} else {
			fmt.Fprintf(&text, "[ -z \"${IMGHARDEN_AGENT_%s:-}\" ] || export %[1]s=\"${%[1]s:-$IMGHARDEN_AGENT_%[1]s}\"\n", variable)
		}
		saved = append(saved, "IMGHARDEN_AGENT_"+variable)
	}
	fmt.Fprintf(&text, "unset %s\nexec \"$program\" \"$@\"\n", strings.Join(saved, " "))
	return p.install(AgentEnvPath, text.String())
}
