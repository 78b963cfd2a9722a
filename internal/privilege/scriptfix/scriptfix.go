// Package scriptfix repairs the flaws of start-up by editing its scripts.
//
// Each repair is safe by construction, whatever the rest of the script does: root gets an environment
// without the agent's directories, a guard runs before a step that a link could lead astray, the step runs
// as the agent, or an optional one is skipped. An edit only changes words within a line. So line numbers hold, edits of one file
// compose, and the next check judges the result as it would any script.
package scriptfix

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Repair closes a flaw.
type Repair struct {
	// Summary completes "fix ...", and Effect "the agent can no longer ...".
	Summary, Effect string
	Edits           []edit.Edit
}

// A Planner proposes the repairs of one container's start-up.
type Planner struct {
	startup.Container
	Agent  account.Identity
	Access *judge.Access
	// Runs holds the traces in which the flaws were found.
	Runs []startup.Run
	// Drops says that the entrypoint hands the container to the agent.
	Drops bool
	// ByRequest holds every place where it may do so, whatever the launch asks.
	ByRequest []shell.Site
	// Closable reports whether a path is root's, or can be given to root.
	Closable func(name string) bool

	scripts map[string]*script
	env     *environment
	// traces remembers the answers of [Planner.trace].
	traces map[string]*shell.Trace
}

// Repair returns the least change that ends a flaw, or nil if there is none that is sure to keep the step working.
func (p *Planner) Repair(r startup.Run, f judge.Flaw) *Repair {
	if r.Presumed || r.Exec || !f.User.IsRoot() {
		return nil
	}
	if repair := p.keeping(r, f); repair != nil || f.Kind == judge.Link {
		return repair
	}
	return p.skip(r, f)
}

// keeping returns a repair after which the step is still taken.
func (p *Planner) keeping(r startup.Run, f judge.Flaw) *Repair {
	switch {
	case f.Kind == judge.Code && f.Load.Variable != "" && !p.isAgentsProgram(r, f):
		return p.cleanEnvironment(r, f)
	case f.Number != "":
		return p.onlyDigits(f)
	case f.Kind == judge.Link:
		return p.guard(r, f)
	case f.Kind == judge.Content && judge.IsProfile(f.Path):
		return p.notForRoot(f)
	case f.Kind == judge.Code && f.Load.How == shell.Sourced:
		return p.unsource(r, f)
	case f.Kind == judge.Code, f.Kind == judge.Input, f.Kind == judge.Unproven && p.touchesAgentsFile(f.Call):
		return p.demote(r, f)
	}
	return nil
}

// trace follows a command once, however many flaws ask.
func (p *Planner) trace(c startup.Command, plain bool) *shell.Trace {
	key := fmt.Sprint(c.Argv, c.User.UID, plain)
	if p.traces == nil {
		p.traces = map[string]*shell.Trace{}
	}
	if p.traces[key] == nil {
		p.traces[key] = p.Follow(c, shell.Start{Plain: plain}).Trace
	}
	return p.traces[key]
}

// install returns the edit that puts a script of root's in place, unless it is there.
func (p *Planner) install(name, text string) []edit.Edit {
	if old, _ := p.Tree.ReadFile(name); string(old) == text {
		return nil
	}
	return []edit.Edit{edit.WriteFile{Path: name, Content: text, Mode: 0o755}}
}

// systemProgram returns the path of the first of the programs that lies where the agent cannot change it.
func (p *Planner) systemProgram(names ...string) string {
	for _, name := range names {
		if file := p.Tree.LookPath(name, rootfs.DefaultPath, "/"); file != "" && !p.Access.CanChange(file) {
			return file
		}
	}
	return ""
}

// started returns the runs that are seen to take place.
func (p *Planner) started() []startup.Run {
	return slices.DeleteFunc(slices.Clone(p.Runs), func(r startup.Run) bool { return r.Presumed || r.Exec })
}

func sameStep(a, b shell.Site) bool { return a.At == b.At && a.Command == b.Command }
