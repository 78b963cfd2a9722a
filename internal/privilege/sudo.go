package privilege

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/linux/sudoers"
	"github.com/imgharden/imgharden/lint/edit"
)

func (s *search) sudoGrants(n *node) ([]grant, doubt.List) { return s.sudoGrantsIn(s.sudo, n) }

func (s *search) sudoGrantsIn(policy *sudoers.Policy, n *node) (grants []grant, doubts doubt.List) {
	all, doubts := policy.Grants(n.Identity)
	for _, g := range all {
		if g.Command.Kind == sudoers.List {
			continue
		}
		next := grant{
			tool: "sudo", at: g.At, text: g.Text, command: g.Command.String(), targets: s.targetsOf(g.RunAs, g.RunAsGroups),
			services: g.PAMServices, condition: g.Condition, speculative: g.NeedsDirectory, remove: g.Remove,
		}
		if g.Password != sudoers.NoPassword {
			next.passwordOf = g.PasswordOf
			next.targetPassword = g.Password == sudoers.TargetPassword
		} else if g.Waiver != sudoers.ByTag {
			next.waiver = " (" + string(g.Waiver) + " at " + g.WaiverAt.Place() + ")"
		}
		if g.Command.Kind != sudoers.All || len(g.Command.Digests) > 0 {
			next.permit = func(target account.Identity) permit { return s.sudoPermit(g, target) }
		}
		if g.Password == sudoers.NoPassword && g.Condition == "" && g.Command.Kind != sudoers.Sudoedit {
			next.narrower = s.sudoNarrower(g, n)
		}
		grants = append(grants, next)
	}
	return grants, doubts
}

func (s *search) sudoNarrower(g sudoers.Grant, caller *node) *narrower {
	command := func(nd need) sudoers.Command {
		c := sudoers.Command{Kind: sudoers.Program, Path: nd.argv[0]}
		if !nd.anyArgs {
			c.Args = cmp.Or(strings.Join(nd.argv[1:], " "), sudoers.NoArgs)
		}
		return c
	}
	return &narrower{
		program: func(e shell.Elevation) string { return s.programOf(e, cmp.Or(g.Env.SecurePath, e.SearchPath)) },
		covers:  func(e shell.Elevation) bool { return s.sudoAllows(g, e, false) },
		rule: func(nd need) string {
			line := sudoers.Line(caller.Name, nd.target.Name, command(nd))
			if len(nd.variables) == 0 {
				return line
			}
			return fmt.Sprintf("Defaults!%s env_keep += %q\n%s", nd.argv[0], strings.Join(nd.variables, " "), line)
		},
		permit: func(nd need) permit {
			narrow := g
			narrow.Command = command(nd)
			narrow.Except = nil
			narrow.Env.Setenv = false
			p := s.sudoPermit(narrow, nd.target)
			p.passes = func(variable string) bool {
				return narrow.Env.Passes(variable) || slices.Contains(nd.variables, variable)
			}
			return p
		},
	}
}

func (s *search) sudoPermit(g sudoers.Grant, target account.Identity) permit {
	p := permit{target: target, cwd: argv.Anything, watched: slices.Clone(g.Env.Files), passes: g.Env.Passes, searchPath: g.Env.SecurePath}
	p.seal = func(variables []string, searchPath string) []edit.Edit {
		edits := append(g.DropSetenv(), g.Env.Block(variables...)...)
		if searchPath != "" {
			edits = append(edits, g.Env.SetSecurePath(searchPath)...)
		}
		return edits
	}
	switch {
	case g.Env.Setenv:
		p.unfiltered = "SETENV lets the caller set any variable"
	case !g.Env.Reset:
		p.unfiltered = "env_reset is off, so the caller's environment gets through"
	}
	if path.IsAbs(g.Cwd) {
		p.cwd = argv.Literal(g.Cwd)
	}
	if g.Chroot != "" {
		p.weaknesses = append(p.weaknesses, commandWeakness{why: "it runs below another root directory", sure: g.Chroot == "*"})
	}
	if service, _ := s.Tree.ReadFile("/etc/pam.d/sudo"); bytes.Contains(service, []byte("pam_env")) || bytes.Contains(service, []byte("system-auth")) {
		p.watched = append(p.watched, "/etc/environment")
	}
	if g.Command.Kind == sudoers.Sudoedit {
		p.edited = argumentsOf(g.Command)
		return p
	}
	for _, name := range s.programsOf(g, &p) {
		p.commands = append(p.commands, append(argv.Literals(name), argumentsOf(g.Command)...))
	}
	return p
}

// argumentsOf returns the arguments that a command allows. A * also matches spaces, so it allows more words.
func argumentsOf(c sudoers.Command) (args []argv.Value) {
	if fixed, ok := c.FixedArgs(); ok {
		return argv.Literals(fixed...)
	}
	if c.Args == "" {
		return []argv.Value{argv.AnyWords}
	}
	rest := argv.AnyWords
	if strings.HasPrefix(c.Args, "^") || !strings.Contains(c.Args, "*") {
		rest.Origin = argv.PerhapsFromAgent
	}
	for word := range strings.FieldsSeq(c.Args) {
		i := strings.IndexAny(word, rootfs.Wildcards+"^")
		if i < 0 {
			args = append(args, argv.Literal(word))
			continue
		}
		if i > 0 {
			args = append(args, argv.Literal(word[:i]).Plus(argv.Value{Text: rest.Text, Origin: rest.Origin}))
		}
		break
	}
	return append(args, rest)
}

// maxPrograms bounds the programs of one pattern that are followed.
const maxPrograms = 64

// programsOf returns the programs that a grant names, the most dangerous first. It adds to p the
// directories in which the caller might put another.
func (s *search) programsOf(g sudoers.Grant, p *permit) (names []string) {
	pattern := g.Command.Path
	switch g.Command.Kind {
	case sudoers.Program:
		return []string{pattern}
	case sudoers.Dir, sudoers.Wildcard:
		if strings.HasSuffix(pattern, "/") {
			pattern += "*"
		}
		names = s.Tree.Sources(pattern)
	default:
		p.weaknesses = append(p.weaknesses, commandWeakness{why: "which programs it allows cannot be told"})
		if len(g.Command.Digests) > 0 {
			return nil
		}
		for dir := range strings.SplitSeq(rootfs.DefaultPath, ":") {
			programs, _ := s.Tree.Glob(dir + "/*")
			names = append(names, programs...)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		f := s.Tree.Stat(name)
		if f == nil || f.IsDir() {
			if g.Command.Kind != sudoers.Regex {
				p.watched = append(p.watched, name)
			}
			return true
		}
		return !s.sudo.MayName(g.Command, name) ||
			slices.ContainsFunc(g.Except, func(c sudoers.Command) bool { return c.Args == "" && s.sudo.MayName(c, name) })
	})
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Compare(program.KindOf(program.Name(b)), program.KindOf(program.Name(a)))
	})
	if len(names) > maxPrograms {
		names = names[:maxPrograms]
		p.weaknesses = append(p.weaknesses, commandWeakness{why: "it allows too many programs to judge"})
	}
	return names
}

// sudoAllows reports whether a grant covers a call of start-up's. Arguments that are not known are
// taken to fit, unless the answer has to be sure.
func (s *search) sudoAllows(g sudoers.Grant, e shell.Elevation, surely bool) bool {
	if slices.ContainsFunc(e.Variables, func(name string) bool { return !g.Env.Setenv && (name == "*" || !g.Env.Passes(name)) }) {
		return false
	}
	if len(e.Argv) == 0 || g.Command.Kind == sudoers.All {
		return true
	}
	name := s.programOf(e, cmp.Or(g.Env.SecurePath, e.SearchPath))
	args := e.Argv[1:]
	if slices.ContainsFunc(args, func(v argv.Value) bool { return !v.Known() }) {
		return s.sudo.MayName(g.Command, name) && (!surely || g.Command.Args == "")
	}
	return s.sudo.MayRun(g.Command, name, argv.Texts(args))
}

func (s *search) programOf(e shell.Elevation, searchPath string) string {
	name := e.Argv[0].String()
	return cmp.Or(s.Tree.LookPath(name, searchPath+":"+rootfs.DefaultPath, e.Cwd.String()), rootfs.Join(e.Cwd.String(), name))
}
