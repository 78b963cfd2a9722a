package scriptfix

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

// A script is a file that can be edited, with its statements by the place of their command.
type script struct {
	path, text string
	statements map[shell.Span]*syntax.Stmt
}

// A step is one statement of a script.
type step struct {
	*script
	// Stmt is nil for a job in a daemon's settings, which starts at offset.
	*syntax.Stmt
	offset int
}

func parse(name, text string) *script {
	s := &script{name, text, map[shell.Span]*syntax.Stmt{}}
	for stmt, err := range syntax.NewParser(syntax.Variant(syntax.LangBash)).StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			break
		}
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if inner, ok := node.(*syntax.Stmt); ok && inner.Cmd != nil {
				s.statements[shell.Span{Start: start(inner.Cmd), End: end(inner.Cmd)}] = inner
			}
			return true
		})
	}
	return s
}

func start(node syntax.Node) int { return int(node.Pos().Offset()) }
func end(node syntax.Node) int   { return int(node.End().Offset()) }

// scriptAt returns a file of the image's, or nil for one that a launch mounts or a repair has installed.
func (p *Planner) scriptAt(name string) *script {
	if s, ok := p.scripts[name]; ok {
		return s
	}
	if p.scripts == nil {
		p.scripts = map[string]*script{}
	}
	text, err := p.Tree.ReadFile(name)
	if err == nil && !shell.IsHelper(name) && !p.Tree.IsMounted(name) {
		p.scripts[name] = parse(name, string(text))
	}
	return p.scripts[name]
}

// stepAt returns the statement of a site, if an edit of it would hold. One of root's does not in a file that the agent keeps.
func (p *Planner) stepAt(site shell.Site) (step, bool) {
	s := p.scriptAt(site.At.Path)
	if s == nil || site.Command.End == 0 || site.User.IsRoot() && !p.Closable(s.path) {
		return step{}, false
	}
	if site.Command.Start == site.Command.End {
		return step{script: s, offset: site.Command.Start}, true
	}
	stmt := s.statements[site.Command]
	return step{script: s, Stmt: stmt}, stmt != nil
}

func (s *script) insert(at int, text string) edit.Edit {
	return edit.Splice{Path: s.path, Start: at, End: at, Text: text}
}

// around returns the edits that put text on both sides of a part of the script.
func (s *script) around(node syntax.Node, before, after string) []edit.Edit {
	return []edit.Edit{s.insert(start(node), before), s.insert(end(node), after)}
}

// words returns those of a simple command, without the builtins that only start another.
func (s step) words() []*syntax.Word {
	if s.Stmt == nil {
		return nil
	}
	call, ok := s.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	words := call.Args
	for len(words) > 1 && slices.Contains([]string{"exec", "command"}, words[0].Lit()) && !strings.HasPrefix(words[1].Lit(), "-") {
		words = words[1:]
	}
	return words
}

// wordFor returns the word that names a program, which may follow wrappers or find's -exec.
// If none does, a variable is taken to: the first word then serves.
func (s step) wordFor(name string) *syntax.Word {
	words := s.words()
	for _, word := range words {
		if text := word.Lit(); text != "" && program.Name(text) == name {
			return word
		}
	}
	if len(words) == 0 || name != "" && words[0].Lit() != "" && !strings.Contains(words[0].Lit(), "/") {
		return nil
	}
	return words[0]
}

// before returns the edit that has a program start the one that the step names, or its whole command if name is empty.
func (s step) before(name, prefix string) (edit.Edit, bool) {
	if s.Stmt == nil {
		return s.insert(s.offset, prefix+" "), true
	}
	word := s.wordFor(name)
	if word == nil || name == "" && isBuiltin(word.Lit()) {
		return nil, false
	}
	return s.insert(start(word), prefix+" "), true
}

// isBuiltin reports whether a command changes the shell that runs it, so that no other process can run it instead.
func isBuiltin(name string) bool {
	return slices.Contains(strings.Fields(". cd eval exec export read set source trap unset"), name)
}

// has reports whether the step already runs a program.
func (s step) has(file string) bool {
	if s.Stmt == nil {
		return strings.HasPrefix(s.text[s.offset:], file)
	}
	return slices.ContainsFunc(s.words(), func(word *syntax.Word) bool { return word.Lit() == file })
}
