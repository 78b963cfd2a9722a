package sudoers

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
)

// covers reports whether outer matches however the caller spells a request that inner matches.
// When in doubt it does not, so that no grant is taken for hidden.
func (m *matcher) covers(outer, inner Command) bool {
	m.spend(1)
	if outer.Digests != nil && !slices.Equal(outer.Digests, inner.Digests) {
		return false
	}
	return outer.Kind == All || m.coversProgram(outer, inner) && m.coversArgs(outer, inner)
}

func (m *matcher) coversProgram(outer, inner Command) bool {
	if outer.Path == inner.Path {
		return true
	}
	if inner.Kind != Program || outer.Kind == Program && path.Base(outer.Path) != path.Base(inner.Path) {
		return false
	}
	m.spend(stepsPerFile)
	switch outer.Kind {
	case Program, Dir:
		return m.MayName(outer, inner.Path) && (outer.Kind == Dir && outer.Path+path.Base(inner.Path) == inner.Path ||
			m.settled(inner.Path) && m.settled(outer.Path))
	case Wildcard:
		re := m.fileGlob(outer)
		return re != nil && slices.ContainsFunc(m.spellings(inner.Path), func(other string) bool {
			return re.MatchString(other) && (other == inner.Path || m.settled(inner.Path) && m.settled(other))
		})
	default:
		return false
	}
}

// settled reports that the caller cannot change where a path leads. Otherwise two paths to one file can part ways.
func (m *matcher) settled(name string) bool { return len(m.tree.Openings(m.caller.process, name)) == 0 }

// fileGlob returns nil unless sudo matches a wildcard by file. Where it compares names, as it does
// for a regular expression, a link gets around that.
func (m *matcher) fileGlob(c Command) *regexp.Regexp {
	if m.globsByName {
		return nil
	}
	return m.programGlob(c)
}

// takesFrom reports whether a later command is sure to win for those programs of a pattern that it names.
func (m *matcher) takesFrom(later, earlier Command) bool {
	if _, meet := m.intersect(earlier, later); !meet || later.Digests != nil || earlier.Kind == Program {
		return false
	}
	m.spend(stepsPerFile)
	return (later.Kind == Program || later.Kind == Dir) && m.settled(later.Path) || later.Kind == Wildcard && m.fileGlob(later) != nil
}

func (m *matcher) coversArgs(outer, inner Command) bool {
	if outer.Args == "" || outer.Args == inner.Args || outer.Args == "*" && outer.Kind != Sudoedit {
		return true
	}
	args, fixed := inner.FixedArgs()
	if !fixed || outer.Args == NoArgs {
		return false
	}
	if !isRegex(outer.Args) && !hasWildcard(outer.Args) && !strings.Contains(outer.Args, `\`) {
		return outer.Args == strings.Join(args, " ")
	}
	var mode pattern.Mode
	if outer.Kind == Sudoedit {
		mode = pattern.Filenames
	}
	re := m.globs.compile(outer.Args, mode)
	return re != nil && re.MatchString(strings.Join(args, " "))
}

// intersect returns a command that holds every request that both a and b match, if there can be any.
func (m *matcher) intersect(a, b Command) (Command, bool) {
	m.spend(1)
	both := a
	switch special := a.Kind >= Sudoedit || b.Kind >= Sudoedit; {
	case b.Kind == All, a.Path == b.Path:
	case a.Kind == All:
		both.Kind = b.Kind
		both.Path = b.Path
	case special, a.Kind == Program && !m.MayName(b, a.Path), b.Kind == Program && !m.MayName(a, b.Path):
		return both, false
	case b.Kind == Program:
		both.Kind = b.Kind
		both.Path = b.Path
	}
	_, aFixed := a.FixedArgs()
	_, bFixed := b.FixedArgs()
	if aFixed && bFixed && a.Args != b.Args {
		return both, false
	}
	if a.Args == "" {
		both.Args = b.Args
	}
	return both, true
}
