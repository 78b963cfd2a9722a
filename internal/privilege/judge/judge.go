// Package judge says which steps of a trace are known to be safe from the agent.
//
// Start-up, a script behind a sudo rule and a policy's hook differ only in who runs them and in what the
// agent may choose, and their traces hold both. A step passes if its program is modelled, and if nothing
// that it obeys, runs or writes through can be the agent's. Every other step is a [Flaw]: a sure one if
// the way to use it is known, and else one that is merely not proved safe.
package judge

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// A Kind is a class of flaw.
type Kind uint8

// The kinds.
const (
	// Unproven steps are not modelled, or act on something that is not known.
	Unproven Kind = iota
	// Code is a file of the agent's that is run or obeyed.
	Code
	// Input is text of the agent's that becomes code, a path or an option.
	Input
	// Link is a write or a change of owner or mode that the agent can lead to any file.
	Link
	// Content is a file that is closed to the agent, and whose content it decides all the same.
	Content
	// Data is like Content, for a file that matters only if something of root's is seen to obey it.
	Data
	// Rules is a write to the rules of sudo or doas.
	Rules
	// Password is a change of an account's password, and Join one of its groups.
	Password
	Join
)

// A Flaw is a step that is not known to be safe.
type Flaw struct {
	Kind Kind
	shell.Site
	// Sure says that the agent can use the step, and not only that it might.
	Sure bool
	// Does completes "the script ...". Stored fingerprints are made from it, so its wording is fixed.
	Does string
	// Path is the agent's file for [Code], and the file that is written for [Content] and [Data].
	Path string

	// The step is one of these, unless it is a place where text becomes code or that cannot be followed.
	Load   *shell.Load
	Write  *shell.Write
	Change *shell.Change
	// Call is also set for the program that writes or changes.
	Call *shell.Call
	// Sink names the place where text becomes code.
	Sink string
	// Number is as in a [shell.Escape].
	Number string
}

// Target returns the path that a step writes or changes.
func (f Flaw) Target() argv.Value {
	switch {
	case f.Write != nil:
		return f.Write.Path
	case f.Change != nil:
		return f.Change.Path
	}
	return argv.Value{}
}

// IsGuardable reports whether the step would be safe under the [shell.NoFollow] script.
func (f Flaw) IsGuardable() bool {
	return f.Kind == Link && (f.Write != nil && f.Write.Spelt || f.Change != nil && f.Change.Spelt)
}

// A Scene is what a trace is judged against.
type Scene struct {
	*Access
	// Counts reports whether a step runs with rights that the agent lacks.
	Counts func(shell.Site) bool
	System System
	// AtStart says that the trace is of start-up, whose first run comes before the agent's.
	AtStart bool
}

// A System knows the files that say who becomes root.
type System interface {
	// IsAuthority reports whether a path is, or may be, such a file. HoldsAuthority is also true of the directories above.
	IsAuthority(argv.Value) bool
	HoldsAuthority(argv.Value) bool
	// HoldsRules reports whether sudo or doas may read a path.
	HoldsRules(argv.Value) bool
	// Matters is like HoldsAuthority, but also true of a policy or a protected path.
	Matters(argv.Value) bool
	// IsProtected reports whether a path is one of a policy, or lies below one that the user protects.
	IsProtected(name string) bool
	// HasNamesake reports whether such a path has an element of some name.
	HasNamesake(name string) bool
}

type judge struct {
	Scene
	trace *shell.Trace
	flaws []Flaw
}

// Flaws judges a trace.
func (s Scene) Flaws(t *shell.Trace) []Flaw {
	j := &judge{Scene: s, trace: t}
	for i := range t.Loads {
		if load := &t.Loads[i]; s.Counts(load.Site) {
			j.load(load)
		}
	}
	for _, e := range t.Escapes {
		if s.Counts(e.Site) {
			j.escape(e)
		}
	}
	for i := range t.Writes {
		if w := &t.Writes[i]; s.Counts(w.Site) {
			j.write(w)
		}
	}
	for i := range t.Changes {
		if c := &t.Changes[i]; s.Counts(c.Site) {
			j.change(c)
		}
	}
	for i := range t.Calls {
		if c := &t.Calls[i]; s.Counts(c.Site) {
			j.call(c)
		}
	}
	for _, d := range t.Doubts {
		if s.Counts(d.Site) {
			j.add(Flaw{Site: d.Site}, "runs as %s and %s", nameOf(d.User), d.Reason)
		}
	}
	return j.flaws
}

func (j *judge) add(f Flaw, format string, args ...any) {
	f.Does = fmt.Sprintf(format, args...)
	f.Sure = f.Sure && f.User.Name != ""
	repeated := slices.ContainsFunc(j.flaws, func(other Flaw) bool { return other.Site == f.Site && other.Does == f.Does })
	if !repeated {
		j.flaws = append(j.flaws, f)
	}
}

func nameOf(u shell.User) string {
	if u.Name == "" {
		return "an account that may be root"
	}
	return u.Name
}

// as completes the verb of a step with who takes it, and when.
func (j *judge) as(site shell.Site) string {
	if j.AtStart {
		return "as " + nameOf(site.User) + " at start-up"
	}
	return "as " + nameOf(site.User)
}

func (j *judge) agent() string { return j.Identities[0].DisplayName() }

func (j *judge) load(l *shell.Load) {
	for _, name := range j.Open(l.Path) {
		f := Flaw{Kind: Code, Site: l.Site, Sure: l.How != shell.Importable, Path: name, Load: l}
		j.add(f, "%s %s as %s", j.verb(l, name), name, nameOf(l.User))
	}
}

func (j *judge) verb(l *shell.Load, name string) string {
	switch {
	case l.How == shell.Importable:
		return "may take code from"
	case l.How == shell.Settings:
		return "takes its settings from"
	case l.How == shell.Searched && j.Tree.Stat(name) == nil:
		return "searches PATH for"
	}
	return "runs"
}

func (j *judge) escape(e shell.Escape) {
	f := Flaw{Site: e.Site, Sink: e.Sink, Number: e.Number}
	switch v := e.Value; {
	case v.Chosen():
		f.Kind = Input
		f.Sure = v.Origin == argv.FromAgent
		j.add(f, "runs as %s, and text that %s chooses reaches %s", nameOf(e.User), j.agent(), e.Sink)
	case v.Downloaded:
		j.add(f, "runs as %s and runs code that it has downloaded", nameOf(e.User))
	default:
		j.add(f, "runs as %s, and text that is not known reaches %s", nameOf(e.User), e.Sink)
	}
}
