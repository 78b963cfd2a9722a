package privilege

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/lint/edit"
)

// A permit is a grant of named commands, by sudo or by doas.
type permit struct {
	target account.Identity
	// commands holds the arguments of each command, starting with the program.
	commands [][]argv.Value
	// watched holds further paths that decide what runs, and edited the files of sudoedit.
	watched []string
	edited  []argv.Value
	// weaknesses are those of the rule itself.
	weaknesses []commandWeakness
	cwd        argv.Value
	// input is what the commands read, if the caller does not supply that.
	input *argv.Value

	// unfiltered says why the caller can set any variable, if it can.
	unfiltered string
	// passes reports whether the caller's value of a variable reaches the command.
	passes     func(variable string) bool
	searchPath string
	// seal returns the edits after which the caller can set neither any variable nor those named,
	// and after which PATH is searchPath, unless that is empty.
	seal func(variables []string, searchPath string) []edit.Edit
}

// A commandWeakness is a reason why a granted command is not closed.
type commandWeakness struct {
	why string
	// sure says that the weakness lets the caller run anything, and not only that it might.
	sure bool
	// file is set if giving that path to root fixes the weakness.
	file string
	// guardable says that the [shell.NoFollow] script would.
	guardable bool
}

// A judgement says whether a permit is closed.
type judgement struct {
	// worst is nil if it is.
	worst *commandWeakness
	// repair closes the permit, as far as can be seen before the next check. It is nil if nothing but
	// removal would.
	repair *Repair
	// guardable says that the [shell.NoFollow] script would close it.
	guardable bool
	// supplies holds the files that a closed permit fills with the caller's text.
	supplies []string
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

func (s *search) judgePermit(caller *node, p permit) judgement {
	asked := map[string]bool{}
	actual, use := s.inspect(caller, p, exposure{func(name string) bool {
		asked[name] = p.passes(name)
		return asked[name]
	}, p.searchPath, true})
	if p.unfiltered != "" {
		actual = append(actual, commandWeakness{why: p.unfiltered, sure: true})
	}
	if len(actual) == 0 {
		return judgement{supplies: use.supplies}
	}
	if !slices.ContainsFunc(actual, needsMoreThanGuard) {
		return judgement{worst: &actual[max(slices.IndexFunc(actual, isSure), 0)], guardable: true}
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
	if withFiles := (exposure{sealed.passes, sealed.searchPath, true}); worsens(withFiles) {
		weaknesses, seen := s.inspect(caller, p, withFiles)
		for _, w := range weaknesses {
			if w.file == "" {
				files = append(files, seen.reads...)
			} else {
				files = append(files, w.file)
			}
		}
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

func needsMoreThanGuard(w commandWeakness) bool { return !w.guardable }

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

// A fileUse holds the files of the caller's that a command reads, and those of root's that it fills with the caller's text.
type fileUse struct{ reads, supplies []string }

// inspect returns the weaknesses of a permit.
func (s *search) inspect(caller *node, p permit, e exposure) (weaknesses []commandWeakness, seen fileUse) {
	access := s.accessOf(caller.identities())
	scene := judge.Scene{Access: access, System: s, Counts: func(site shell.Site) bool {
		// What a script does after it has dropped to the caller's own account gives nothing.
		return site.User.Name == "" || site.User.UID != caller.UID || p.target.UID == caller.UID || s.keepsMore(caller, site)
	}}
	start := shell.Start{
		User: shell.UserOf(p.target), Cwd: p.cwd, Input: *cmp.Or(p.input, &argv.Anything), Env: e.environment(caller, p.target), Racing: true,
		Tree: s.Tree, Packages: s.Packages, Accounts: s.Accounts, Agent: access, Effort: &s.effort,
	}
	if !e.files {
		start.Agent = withoutFiles{access}
	}
	weaknesses = slices.Clone(p.weaknesses)
	collect := func(t *shell.Trace) {
		for _, f := range scene.Flaws(t) {
			if f.Kind == judge.Data {
				s.noteSupplied(f)
				seen.supplies = append(seen.supplies, f.Path)
			} else if w, ok := s.weaknessOf(caller, f); ok {
				weaknesses = append(weaknesses, w)
			}
		}
	}
	collect(p.ownSteps())
	for _, start.Argv = range p.commands {
		trace := shell.Follow(start)
		collect(trace)
		s.noteServers(trace.Calls)
		seen.reads = append(seen.reads, trace.ReadPaths()...)
		if slices.ContainsFunc(weaknesses, isIncurable) {
			break
		}
	}
	return weaknesses, seen
}

// withoutFiles is a caller who is taken to leave the content of its files as it is.
type withoutFiles struct{ *judge.Access }

func (withoutFiles) CanChange(string) bool { return false }

// ownSteps returns what sudo itself does for a permit.
func (p permit) ownSteps() *shell.Trace {
	t := &shell.Trace{}
	site := shell.Site{User: shell.UserOf(p.target), Racing: true}
	for _, name := range p.watched {
		t.Loads = append(t.Loads, shell.Load{Site: site, Path: name})
	}
	for _, name := range p.edited {
		t.Writes = append(t.Writes, shell.Write{Site: site, Path: name, Text: argv.Anything})
	}
	return t
}

func (s *search) weaknessOf(caller *node, f judge.Flaw) (commandWeakness, bool) {
	w := commandWeakness{why: cmp.Or(f.At.Place(), "it") + " " + f.Does, sure: f.Sure, guardable: f.IsGuardable()}
	if f.Kind == judge.Join {
		return w, s.mayEmpower(f.Call.Account)
	}
	if f.Kind != judge.Code {
		return w, true
	}
	switch how, sure, open := s.firstOpening(caller.identities(), f.Path); {
	case !open:
	case f.Sure:
		return commandWeakness{why: how, sure: sure, file: f.Path}, true
	default:
		w.why = how + ", and " + w.why
	}
	return w, true
}

// keepsMore reports whether a drop to the caller's account leaves it a group or a capability that it lacks.
func (s *search) keepsMore(caller *node, site shell.Site) bool {
	id, _ := s.startup.IdentityAt(site)
	gained := func(gid int) bool { return !slices.Contains(caller.GIDs, gid) }
	return site.Extra.Capabilities || site.Extra.RootsGroups || site.Extra.Groups != "" && slices.ContainsFunc(id.GIDs, gained)
}

func (e exposure) environment(caller *node, target account.Identity) func(string) argv.Value {
	own := map[string]string{
		"PATH": e.searchPath, "HOME": target.Home, "USER": target.Name, "LOGNAME": target.Name, "SHELL": target.Shell,
		"SUDO_USER": caller.Name, "DOAS_USER": caller.Name,
		"SUDO_UID": strconv.Itoa(caller.UID), "SUDO_GID": strconv.Itoa(caller.GID),
	}
	return func(name string) argv.Value {
		if name == "SUDO_COMMAND" || e.passes(name) {
			return argv.Anything
		}
		return argv.Literal(own[name])
	}
}
