package scriptfix

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

// skip repairs an optional step that needs root and takes its input from the agent's files. No form of
// that is safe, so root takes the step only if the launch mounts the files read-only.
func (p *Planner) skip(r startup.Run, f judge.Flaw) *Repair {
	s, ok := p.stepAt(f.Site)
	inputs := p.agentsInputs(r, f)
	isMissing := func(name string) bool {
		return path.IsAbs(name) && !strings.Contains(name, "*") && p.Tree.Lstat(name) == nil
	}
	if !ok || s.Stmt == nil || len(inputs) == 0 || !all(inputs, isMissing) || !p.isOptional(r, f.Site) {
		return nil
	}
	last := end(s.Cmd)
	for _, redirect := range s.Redirs {
		if start(redirect) < start(s.Cmd) {
			return nil
		}
		last = max(last, end(redirect.Word))
	}
	guard := "{ " + p.noFollow() + " --refuse " + strings.Join(argv.Quote(inputs...), " ") + " || "
	return &Repair{
		Summary: "has root skip the step, unless the launch mounts " + strings.Join(inputs, " and ") + " read-only",
		Effect:  "hand root a file that it obeys",
		Edits:   append(p.install(shell.NoFollowPath, shell.NoFollow), s.insert(start(s.Cmd), guard), s.insert(last, "; }")),
	}
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// agentsInputs returns the agent's files that are read on a step's line. If there are none, and the
// agent has a say all the same, that comes from one of those that the run reads elsewhere.
func (p *Planner) agentsInputs(r startup.Run, f judge.Flaw) (names []string) {
	for _, l := range r.Loads {
		if l.At == f.At && l.Variable == "" && p.Access.CanChange(l.Path) {
			names = append(names, l.Path)
		}
	}
	for _, read := range r.Reads {
		if read.At == f.At {
			names = append(names, path.Clean(read.Path.Pattern()))
		}
	}
	if len(names) == 0 && (f.Kind == judge.Input || f.Kind == judge.Content) {
		names = r.ReadPaths()
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isOptional reports whether a first start leaves a step out, unless the launch adds something.
func (p *Planner) isOptional(r startup.Run, site shell.Site) bool {
	return !p.trace(r.Command, true).Reaches(site.At)
}
