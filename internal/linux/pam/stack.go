package pam

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/lint/edit"
)

const (
	singleFile = "/etc/pam.conf"
	fallback   = "other"
	// maxLines bounds the lines that one service goes through, with its includes.
	maxLines = 2000
	// maxModules bounds the modules of one stack. Stock ones have about ten.
	maxModules = 100
	// maxSubstacks bounds their nesting, each level of which multiplies the work.
	maxSubstacks = 3
)

// directories are searched in this order. If none exists, PAM reads singleFile.
var dirs = []string{"/etc/pam.d", "/usr/lib/pam.d", "/usr/etc/pam.d"}

type service struct {
	auth, account stack
	// own says that the service is configured under its own name.
	own    bool
	doubts doubt.List
}

type stack []*step

// A step is one module, or one substack.
type step struct {
	*line
	// head is the line up to the control field.
	head     []string
	kind     string
	control  control
	module   string
	args     []string
	substack stack
}

// An assembly builds one stack from the files.
type assembly struct {
	*Config
	doubts                    *doubt.List
	kind                      string
	open                      []string
	lines, modules, substacks int
	err                       error
}

func (c *Config) service(name string) (*service, error) {
	if s, ok := c.services[name]; ok {
		return s, nil
	}
	s := &service{}
	for _, part := range []struct {
		kind  string
		stack *stack
	}{{"auth", &s.auth}, {"account", &s.account}} {
		a := &assembly{Config: c, doubts: &s.doubts, kind: part.kind}
		var found bool
		*part.stack, found = a.service(strings.ToLower(path.Base(name)))
		if *part.stack == nil {
			*part.stack, _ = a.service(fallback)
		}
		s.own = found
		if a.err != nil {
			return nil, a.err
		}
	}
	c.services[name] = s
	return s, nil
}

func (a *assembly) service(name string) (steps stack, found bool) {
	if slices.ContainsFunc(dirs, func(dir string) bool { return a.tree.Stat(dir) != nil }) {
		return a.include(name)
	}
	a.addPath(path.Join(dirs[0], name))
	a.addPath(singleFile)
	for _, l := range a.read(singleFile) {
		if l.overlong || strings.EqualFold(l.words[0], name) {
			steps = append(steps, a.steps(l, 1)...)
			found = true
		}
	}
	return steps, found
}

func (a *assembly) include(name string) (steps stack, found bool) {
	candidates := []string{name}
	if !path.IsAbs(name) {
		candidates = nil
		for _, dir := range dirs {
			candidates = append(candidates, dir+"/"+name)
		}
	}
	for _, candidate := range candidates {
		a.addPath(candidate)
		if a.tree.Stat(candidate) == nil {
			continue
		}
		a.open = append(a.open, a.tree.Resolve(candidate))
		defer func() { a.open = a.open[:len(a.open)-1] }()
		for _, l := range a.read(candidate) {
			steps = append(steps, a.steps(l, 0)...)
		}
		return steps, true
	}
	return nil, false
}

func (a *assembly) read(name string) []*line {
	resolved := a.tree.Resolve(name)
	if lines, ok := a.files[resolved]; ok {
		return lines
	}
	content, err := a.tree.ReadFile(name)
	if err != nil {
		if err := a.doubts.Unread(resolved, err); err != nil {
			a.err = err
		}
		return nil
	}
	a.files[resolved] = parse(resolved, string(content))
	return a.files[resolved]
}

func (c *Config) addPath(name string) {
	if !slices.Contains(c.Paths, name) {
		c.Paths = append(c.Paths, name)
	}
}

// steps returns what a line adds to the stack. Its first skip words are the name of the service.
func (a *assembly) steps(l *line, skip int) stack {
	a.lines++
	if a.lines > maxLines || a.modules > maxModules {
		a.doubts.Add(edit.Location{Path: l.at.Path}, "the stack is too long to judge")
		return nil
	}
	if l.overlong {
		a.doubts.Add(l.at, "the line is too long to judge")
		return nil
	}
	words := slices.Concat(l.words[skip:], []string{"", "", ""})
	kind := strings.ToLower(strings.TrimPrefix(words[0], "-"))
	how := strings.ToLower(words[1])
	// A step with no module and no control fails, which is what PAM makes of a line that it cannot use.
	s := &step{line: l, kind: a.kind, head: l.words[:min(skip+1, len(l.words))]}
	switch {
	case kind == "@include":
		return a.nested(s, words[1], false)
	case !slices.Contains([]string{"auth", "account", "password", "session"}, kind):
		if a.kind != "auth" {
			return nil
		}
		s.control = parseControl(words[1])
	case kind != a.kind:
		return nil
	case how == "include" || how == "substack":
		return a.nested(s, words[2], how == "substack")
	default:
		s.control = parseControl(words[1])
		s.module = words[2]
		for _, arg := range l.words[min(skip+3, len(l.words)):] {
			s.args = append(s.args, unbracket(arg))
		}
	}
	a.modules++
	return stack{s}
}

func (a *assembly) nested(s *step, name string, substack bool) stack {
	if n := len(a.open); n > 0 && slices.Contains(a.open[:n-1], a.open[n-1]) {
		a.doubts.Add(s.at, "the file includes itself")
		return nil
	}
	if substack && a.substacks == maxSubstacks {
		a.doubts.Add(s.at, "the substacks are too deep to judge")
		return nil
	}
	if err := a.limits.Check(limit.IncludeDepth, int64(len(a.open))); err != nil {
		a.err = err
		return nil
	}
	if substack {
		a.substacks++
		defer func() { a.substacks-- }()
	}
	steps, found := a.include(name)
	if found && !substack {
		return steps
	}
	a.modules++
	if found {
		s.substack = append(stack{}, steps...)
	}
	return stack{s}
}
