package privilege

import (
	"maps"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

// A permit is a grant of named commands, by sudo or by doas.
type permit struct {
	target account.Identity
	// commands holds the arguments of each command, starting with the program.
	commands [][]shell.Value
	// watched holds further paths that decide what runs, and edited the files of sudoedit.
	watched []string
	edited  []shell.Value
	// weaknesses are those of the rule itself.
	weaknesses []commandWeakness
	cwd        shell.Value

	// unfiltered says why the caller can set any variable, if it can.
	unfiltered string
	// passes reports whether the caller's value of a variable reaches the command.
	passes     func(variable string) bool
	searchPath string
	// seal returns the edits after which the caller can set neither any variable nor those named,
	// and after which PATH is searchPath, unless that is empty.
	seal func(variables []string, searchPath string) []edit.Edit
}

// A judgement says whether a permit is closed.
type judgement struct {
	// worst is nil if it is.
	worst *commandWeakness
	// repair closes the permit, as far as can be seen before the next check. It is nil if nothing but
	// removal would.
	repair *Repair
}

// An exposure is how much of what the caller controls a command is shown. Showing it one part at a time
// tells which part is to blame.
type exposure struct {
	passes     func(variable string) bool
	searchPath string
	files      bool
}

// maxBlamed bounds the variables that are tried one by one.
const maxBlamed = 32

func (s *search) judge(caller *node, p permit) judgement {
	asked := map[string]bool{}
	actual, reads := s.inspect(caller, p, exposure{func(name string) bool {
		asked[name] = p.passes(name)
		return asked[name]
	}, p.searchPath, true})
	if p.unfiltered != "" {
		actual = append(actual, commandWeakness{why: p.unfiltered, sure: true})
	}
	if len(actual) == 0 {
		return judgement{}
	}
	j := judgement{worst: &actual[max(slices.IndexFunc(actual, isSure), 0)]}

	sealed := exposure{func(string) bool { return false }, s.safePath(caller, p.searchPath), false}
	inherent, _ := s.inspect(caller, p, sealed)
	if i := slices.IndexFunc(inherent, isIncurable); i >= 0 {
		return judgement{worst: &inherent[i]}
	}
	var files []string
	for _, f := range inherent {
		if f.file == "" {
			return j // no fix would leave it closed
		}
		files = append(files, f.file)
	}
	worsens := func(e exposure) bool {
		weaknesses, _ := s.inspect(caller, p, e)
		return len(weaknesses) > len(inherent) || slices.ContainsFunc(weaknesses, isIncurable)
	}
	if len(reads) > 0 && worsens(exposure{sealed.passes, sealed.searchPath, true}) {
		files = append(files, reads...)
	}
	var blamed []string
	for i, name := range slices.Sorted(maps.Keys(asked)) {
		if asked[name] && (i > maxBlamed || worsens(exposure{func(other string) bool { return other == name }, sealed.searchPath, false})) {
			blamed = append(blamed, name)
		}
	}
	newPath := ""
	if p.searchPath != "" && sealed.searchPath != p.searchPath {
		newPath = sealed.searchPath
	}
	j.repair = s.closeCommand(caller, files, p.seal(blamed, newPath))
	return j
}

func isSure(w commandWeakness) bool { return w.sure }

func isIncurable(w commandWeakness) bool { return w.sure && w.file == "" }

func (s *search) closeCommand(caller *node, files []string, sealing []edit.Edit) *Repair {
	closing, ok := s.closeAll(caller, files)
	var summary []string
	if len(sealing) > 0 {
		summary = append(summary, "keeps the caller's environment from the command")
	}
	if len(closing) > 0 {
		summary = append(summary, "gives what it runs to root")
	}
	if !ok || len(summary) == 0 {
		return nil
	}
	return &Repair{strings.Join(summary, " and "), "make the granted command run other code", append(sealing, closing...)}
}

// safePath returns a PATH without the directories that have to stay the agent's.
func (s *search) safePath(caller *node, searchPath string) string {
	dirs := slices.DeleteFunc(strings.Split(searchPath, ":"), func(dir string) bool {
		_, ok := s.closeAll(caller, []string{dir})
		return !ok || !strings.HasPrefix(dir, "/")
	})
	if len(dirs) == 0 {
		return rootfs.DefaultPath
	}
	return strings.Join(dirs, ":")
}

// inspect returns the weaknesses of a permit, and the files of the caller's that it reads.
func (s *search) inspect(caller *node, p permit, e exposure) (weaknesses []commandWeakness, reads []string) {
	in := &inspection{search: s, caller: caller, weaknesses: slices.Clone(p.weaknesses)}
	for _, name := range p.watched {
		in.file(name)
	}
	for _, name := range p.edited {
		in.write(shell.Write{Path: name, Content: shell.Chosen})
	}
	start := shell.Start{
		User: shellUser(p.target), Cwd: p.cwd, Input: shell.Anything, Env: e.environment(caller, p.target),
		Tree: s.Tree, Packages: s.Packages, Users: s.startup.lookUp, Effort: &s.effort,
		Open: func(pattern string) bool { return e.files && s.canChange(caller.identities(), pattern) },
	}
	for _, start.Argv = range p.commands {
		trace := shell.Follow(start)
		in.trace(trace)
		in.variables(trace, e)
		in.services(trace)
		reads = append(reads, trace.Reads...)
		if slices.ContainsFunc(in.weaknesses, isIncurable) {
			break
		}
	}
	return in.weaknesses, reads
}

func (e exposure) environment(caller *node, target account.Identity) func(string) shell.Value {
	own := map[string]string{
		"PATH": e.searchPath, "HOME": target.Home, "USER": target.Name, "LOGNAME": target.Name, "SHELL": target.Shell,
		"SUDO_USER": caller.Name, "DOAS_USER": caller.Name,
	}
	return func(name string) shell.Value {
		switch {
		case name == "SUDO_COMMAND", e.passes(name):
			return shell.Anything
		case name == "SUDO_UID", name == "SUDO_GID":
			return shell.Unknown
		}
		return shell.Literal(own[name])
	}
}

// variables covers the variables that programs heed without any script's doing.
func (in *inspection) variables(t *shell.Trace, e exposure) {
	var names []string
	for _, load := range t.Loads {
		if f := in.Tree.Stat(load.Path); f != nil {
			names = append(names, program.Name(f.Name), program.Name(load.Path))
		}
	}
	for _, variable := range program.CodeVariables() {
		if i := slices.IndexFunc(names, func(name string) bool { return program.Heeds(name, variable) }); i >= 0 && e.passes(variable) {
			in.weaknesses = slices.Insert(in.weaknesses, 0, commandWeakness{why: "the caller's " + variable + " reaches " + names[i], sure: true})
		}
	}
}

// services covers the daemons that a command starts, and which then act for others.
func (in *inspection) services(t *shell.Trace) {
	if slices.ContainsFunc(t.Calls, startsDaemon) {
		in.daemonStart = "a granted command"
	}
	in.noteServers(t.Calls)
	for _, sc := range schedulers {
		i := slices.IndexFunc(t.Calls, sc.isStartedBy)
		if i < 0 {
			continue
		}
		for _, r := range in.startup.scheduled(sc.configuredBy(t.Calls[i]), shell.Start{Effort: &in.effort}) {
			for _, load := range r.Loads {
				if load.User.IsRoot() {
					in.load(load)
				}
			}
			in.doubts(r.Trace)
		}
	}
}
