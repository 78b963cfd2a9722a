package machine

import (
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

// An environment gives the expansion of some words their variables. One that is not set may be set
// in the real build, so it is not known, unless the words have a default for it.
type environment struct {
	*process
	defaulted map[string]bool
}

func (e environment) Each(func(string, expand.Variable) bool) {}

func (e environment) Set(name string, v expand.Variable) error {
	e.vars[name] = v.String()
	return nil
}

func (e environment) Get(name string) expand.Variable {
	text := func(value string) expand.Variable {
		return expand.Variable{Set: true, Kind: expand.String, Str: value}
	}
	value, set := e.vars[name]
	position, err := strconv.Atoi(name)
	switch user, isHome := strings.CutPrefix(name, "HOME "); {
	case name == "@", name == "*":
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, e.params...)}
	case name == "#":
		return text(strconv.Itoa(len(e.params)))
	case name == "?" && e.last == succeeded:
		return text("0")
	case name == "PWD":
		return text(e.dir)
	case isHome:
		_, home := e.Identity(user)
		return text(home)
	case err == nil && position > 0 && position <= len(e.params):
		return text(e.params[position-1])
	case set && (!e.defaulted[name] || value != unknown.Variable(name)):
		return text(value)
	case name == "IFS", e.defaulted[name], err == nil && position > 0:
		return expand.Variable{}
	case !syntax.ValidName(name):
		return text(unknown.Output)
	}
	return text(unknown.Variable(name))
}

func (p *process) config(words ...*syntax.Word) *expand.Config {
	env := environment{p, map[string]bool{}}
	for _, word := range words {
		syntax.Walk(word, func(node syntax.Node) bool {
			e, ok := node.(*syntax.ParamExp)
			if ok && e.Param != nil && e.Exp != nil && strings.ContainsAny(e.Exp.Op.String(), "-=+") {
				env.defaulted[e.Param.Value] = true
			}
			return true
		})
	}
	return &expand.Config{
		Env: env, ReadDir2: p.readDir,
		CmdSubst: func(w io.Writer, c *syntax.CmdSubst) error {
			_, err := io.WriteString(w, p.capture(c.Stmts))
			return err
		},
		ProcSubst: func(c *syntax.ProcSubst) (string, error) {
			p.vars[substituted] = p.capture(c.Stmts)
			return substituted, nil
		},
	}
}

// substituted names the output of the last process substitution, as a file and as a variable.
const substituted = "/dev/fd/63"

func (p *process) capture(statements []*syntax.Stmt) string {
	child := p.fork()
	child.stdout = &strings.Builder{}
	child.list(statements)
	return child.stdout.String()
}

func (p *process) fields(words ...*syntax.Word) (fields []string) {
	for _, word := range words {
		more, err := expand.Fields(p.config(word), word)
		p.steps += len(more) / 16
		if err != nil || p.Exhausted() {
			more = []string{unknown.Output}
		}
		for _, field := range more {
			fields = append(fields, p.known(field, nil))
		}
	}
	return fields
}

func (p *process) literal(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return p.known(expand.Literal(p.config(word), word))
}

// known charges for an expansion, so that a script cannot grow a string without end.
func (p *process) known(text string, err error) string {
	p.steps += len(text) >> 8
	if err != nil {
		return unknown.Output
	}
	return strings.ReplaceAll(text, "\x00", "")
}

func (p *process) assign(to *process, assignments []*syntax.Assign) {
	for _, a := range assignments {
		switch {
		case a.Name == nil || a.Naked:
		case a.Array != nil || a.Index != nil:
			to.vars[a.Name.Value] = unknown.Output
		case a.Append:
			to.vars[a.Name.Value] += p.literal(a.Value)
		default:
			to.vars[a.Name.Value] = p.literal(a.Value)
		}
	}
}

type dirEntry struct{ file *memfs.File }

func (e dirEntry) Name() string               { return e.file.Name() }
func (e dirEntry) IsDir() bool                { return e.file.IsDir() }
func (e dirEntry) Type() fs.FileMode          { return e.file.Mode.Type() }
func (e dirEntry) Info() (fs.FileInfo, error) { return nil, fs.ErrInvalid }

func (p *process) readDir(name string) (entries []fs.DirEntry, err error) {
	dir := p.Stat(p.abs(filepath.ToSlash(name)))
	switch {
	case dir == nil:
		return nil, fs.ErrNotExist
	case !dir.IsDir():
		return nil, fs.ErrInvalid
	}
	for _, child := range dir.Children() {
		entries = append(entries, dirEntry{child})
	}
	p.steps += len(entries) / 16
	return entries, nil
}

// redirect sets up a command's input and output, and returns what to call once it has run.
func (p *process) redirect(redirections []*syntax.Redirect) (finish func()) {
	stdin := p.stdin
	stdout := p.stdout
	var writes []func()
	for _, r := range redirections {
		if r.N != nil && r.N.Value != "0" && r.N.Value != "1" {
			continue
		}
		switch r.Op {
		case syntax.RdrIn:
			p.stdin = p.content(p.literal(r.Word))
		case syntax.WordHdoc:
			p.stdin = p.literal(r.Word) + "\n"
		case syntax.Hdoc, syntax.DashHdoc:
			p.stdin = p.hereDocument(r)
		case syntax.DplOut:
			p.stdout = &strings.Builder{}
		case syntax.RdrOut, syntax.RdrClob, syntax.RdrAll, syntax.AppOut, syntax.AppAll:
			name := p.abs(p.literal(r.Word))
			out := &strings.Builder{}
			p.stdout = out
			writes = append(writes, func() { p.write(name, out.String(), r.Op == syntax.AppOut || r.Op == syntax.AppAll) })
		default:
		}
	}
	return func() {
		for _, write := range writes {
			write()
		}
		p.stdin = stdin
		p.stdout = stdout
	}
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

func (p *process) hereDocument(r *syntax.Redirect) (text string) {
	switch marker := r.Word.Lit(); {
	case r.Hdoc == nil:
	case marker == "" || strings.Contains(marker, `\`):
		text = r.Hdoc.Lit()
	default:
		text = p.known(expand.Document(p.config(r.Hdoc), r.Hdoc))
	}
	if r.Op == syntax.DashHdoc {
		return leadingTabs.ReplaceAllString(text, "")
	}
	return text
}
