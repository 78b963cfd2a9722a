package privilege

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

func (c Container) startup() startup.Container {
	return startup.Container{
		Tree: c.Tree, Accounts: c.Accounts, Packages: c.Packages, Starter: c.Starter, Commands: c.Commands,
		WorkDir: c.Territory.WorkDir, CodingAgents: c.CodingAgents, Getenv: c.Getenv, Sketched: c.Sketched,
	}
}

// HandoverOf follows an entrypoint that starts as root to where it hands the container on. It does not look at c.Agent.
func HandoverOf(c Container) startup.Handover { return c.startup().Handover() }

// Drops reports whether the container starts as root, and its entrypoint hands it to the agent.
func (a *Analysis) Drops() bool { return a.search.drops() }

// DropsSafely reports whether root hands the container to the agent, and the agent has no say in what root does.
func (a *Analysis) DropsSafely() bool {
	return a.Drops() && !slices.ContainsFunc(a.weaknesses, func(w Weakness) bool {
		return w.Risk > Closed && (w.Kind == KeepsRoot || w.Kind == RootRunsWritable || w.Kind == Unproven || w.Kind == WritableSystemFile)
	})
}

// DropAtHandovers returns the repair after which an entrypoint that keeps root gives its command to the agent, or nil.
func (a *Analysis) DropAtHandovers() *Repair {
	if a.search.Agent.UID == 0 {
		return nil
	}
	return (*Repair)(a.search.planner().DropAtHandovers())
}

// Startup returns the container as it is started.
func (a *Analysis) Startup() startup.Container { return a.search.startup }

// Agent returns the account from which the search began.
func (a *Analysis) Agent() account.Identity { return a.search.Agent }

// Started returns the runs that are seen to take place, whoever starts them.
func (a *Analysis) Started() []startup.Run { return a.search.started(true) }

func (s *search) drops() bool {
	return slices.ContainsFunc(s.Handover.Receivers, func(id account.Identity) bool { return id.UID == s.Agent.UID })
}

// accessOf returns what some identities, the first of which is the one that acts, can do to the files.
func (s *search) accessOf(identities []reachedIdentity) *judge.Access {
	a := &judge.Access{Tree: s.Tree, Accounts: s.Accounts, Supplied: slices.Sorted(maps.Keys(s.supplied))}
	for _, id := range identities {
		a.Identities = append(a.Identities, id.Identity)
	}
	a.Openings = func(name string) (all []rootfs.Opening) {
		for _, id := range identities {
			all = append(all, s.openingsOf(id.node, name)...)
		}
		return all
	}
	if s.access != nil {
		a.Opened = s.access.Opened
	}
	return a
}

// started returns the runs that are seen to take place, with or without those that the agent's own account starts.
func (s *search) started(withAgents bool) []startup.Run {
	runs := slices.DeleteFunc(slices.Clone(s.restart), func(r startup.Run) bool { return r.Presumed })
	if withAgents {
		runs = append(s.agentsRuns(), runs...)
	}
	return runs
}

func (s *search) followAgents() (runs []startup.Run) {
	for _, command := range s.Commands {
		if command.User.UID == s.Agent.UID {
			runs = append(runs, s.startup.Follow(command, shell.Start{Effort: &s.effort}))
		}
	}
	return runs
}

// StartUpLoads returns the paths that the container's commands run, or would if they existed.
func (a *Analysis) StartUpLoads() (paths []string) {
	for _, command := range a.search.Commands {
		for _, load := range a.search.startup.Follow(command, shell.Start{}).Loads {
			paths = append(paths, load.Path)
		}
	}
	return paths
}

// HookProject stands for the project in which a policy's command starts. All that is in it is the agent's.
const HookProject = "/$PROJECT"

// HookFlaws returns the steps through which the agent decides, or may decide, what code runs in a command
// of a policy's. The agent picks the PATH in any case, so the command is given an ordinary one.
func (a *Analysis) HookFlaws(words []string) []judge.Flaw {
	s := a.search
	bare := s.startup.Bare()
	container := bare
	container.WorkDir = HookProject
	container.Getenv = func(name string) string {
		if strings.HasSuffix(name, "_PROJECT_DIR") {
			return HookProject
		}
		return bare.Getenv(name)
	}
	r := container.Follow(startup.Command{Argv: words, User: s.Agent}, shell.Start{Agent: bystander{s.access}})
	scene := judge.Scene{Access: s.access, System: s, Counts: func(shell.Site) bool { return true }}
	flaws := slices.DeleteFunc(scene.Flaws(r.Trace), func(f judge.Flaw) bool {
		return f.Sink == "" && (f.Kind != judge.Code || !f.Sure)
	})
	for i, load := range r.Loads {
		// A checker is meant to read the project's settings.
		if rootfs.Within(load.Path, HookProject) && load.How != shell.Settings && load.How != shell.Importable {
			flaws = append(flaws, judge.Flaw{Kind: judge.Code, Site: load.Site, Sure: true, Path: load.Path, Load: &r.Loads[i]})
		}
	}
	return flaws
}

// A bystander is an agent whose own account is not taken to do its bidding, since it runs a hook of root's.
type bystander struct{ *judge.Access }

func (bystander) Is(shell.User) bool { return false }

// lookUp returns the account that sudo or doas is asked for.
func (s *search) lookUp(name string) (account.Identity, bool) {
	id, err := s.Accounts.Resolve(strings.TrimPrefix(name, "#"))
	return id, err == nil && name != ""
}

// Matters reports whether a path is, or holds, one that says who becomes root or that must be closed to the agent.
func (s *search) Matters(name argv.Value) bool {
	return s.HoldsAuthority(name) || s.guarding(s.Tree.Resolve(name.Text)) != ""
}

// HasNamesake reports whether a path that [search.Matters] has an element of some name.
func (s *search) HasNamesake(name string) bool {
	holds := func(file string) bool { return strings.Contains(file+"/", "/"+name+"/") }
	return slices.ContainsFunc(s.Guarded, holds) ||
		slices.ContainsFunc(s.systemFiles, func(f systemFile) bool { return path.Base(f.pattern) == name })
}
