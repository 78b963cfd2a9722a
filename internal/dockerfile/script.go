package dockerfile

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/lint/edit"
)

// An instruction is the bytes [start, end) of a Dockerfile, from its first line to its last line end.
type instruction struct {
	*parser.Node
	content    []byte
	start, end int
	// script is the text with all blanked out that the shell does not get, so that offsets agree.
	script string
}

func instructionsOf(content []byte) (all []instruction) {
	result, err := parser.Parse(bytes.NewReader(content))
	if err != nil {
		return nil
	}
	offsets := []int{0}
	for line := range bytes.Lines(content) {
		offsets = append(offsets, offsets[len(offsets)-1]+len(line))
	}
	for _, node := range result.AST.Children {
		end := offsets[min(node.EndLine, len(offsets)-1)]
		in := instruction{Node: node, content: content, start: offsets[node.StartLine-1], end: end}
		in.script = shellText(in.text(), string(result.EscapeToken), node.Heredocs)
		all = append(all, in)
	}
	return all
}

func (in instruction) text() string           { return string(in.content[in.start:in.end]) }
func (in instruction) is(keyword string) bool { return strings.EqualFold(in.Value, keyword) }
func (in instruction) holds(line int) bool    { return in.StartLine <= line && line <= in.EndLine }

// with returns the Dockerfile with other text at [start, end) of the instruction.
func (in instruction) with(start, end int, text string) []byte {
	return edit.Apply(in.content, []edit.Splice{{Start: in.start + start, End: in.start + end, Text: text}})
}

var (
	keywordAndFlags = regexp.MustCompile(`^\s*\w+(\s+--\S+)*`)
	onlyHeredoc     = regexp.MustCompile(`^\s*(\S*sh(\s+-\w+)*\s+)?<<\S+(\s+\S*sh(\s+-\w+)*)?\s*$`)
	commentLine     = regexp.MustCompile(`\n\s*#`)
)

func blank(text string) string { return strings.Repeat(" ", len(text)) }

func shellText(text, escape string, heredocs []parser.Heredoc) string {
	var head string
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if head != "" && (trimmed == "" || trimmed[0] == '#') {
			head += blank(line)
			continue
		}
		if !strings.HasSuffix(trimmed, escape) {
			head += line
			break
		}
		end := strings.LastIndex(line, escape)
		head += line[:end] + blank(line[end:])
	}
	head = keywordAndFlags.ReplaceAllStringFunc(head, blank)
	body := text[len(head):]
	if len(heredocs) == 1 && onlyHeredoc.MatchString(head) {
		head = blank(head)
		body = body[:max(0, strings.LastIndex(body, heredocs[0].Name))]
	} else if len(heredocs) > 0 {
		return head + body
	}
	return strings.ReplaceAll(head+body, "\r\n", " \n")
}

// A statement is a command or a pipeline of a RUN instruction.
type statement struct {
	*syntax.Stmt
	in     instruction
	parent syntax.Node
	// The call is the last of the pipeline.
	call
}

func statementsOf(instructions []instruction) (all []statement) {
	for _, in := range instructions {
		if !in.is("run") || in.Attributes["json"] {
			continue
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(in.script), "")
		if err != nil {
			continue
		}
		var above []syntax.Node
		syntax.Walk(file, func(node syntax.Node) bool {
			if node == nil {
				above = above[:len(above)-1]
				return true
			}
			if s, ok := node.(*syntax.Stmt); ok && isPipeline(s) {
				found := statement{Stmt: s, in: in, parent: above[len(above)-1]}
				found.call = found.lastCall()
				all = append(all, found)
				return false
			}
			above = append(above, node)
			return true
		})
	}
	return all
}

func isPipeline(s *syntax.Stmt) bool {
	if binary, ok := s.Cmd.(*syntax.BinaryCmd); ok {
		return binary.Op == syntax.Pipe
	}
	call, ok := s.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0
}

func startOf(n syntax.Node) int { return int(n.Pos().Offset()) } //nolint:gosec // A file's size is bounded.
func endOf(n syntax.Node) int   { return int(n.End().Offset()) } //nolint:gosec // A file's size is bounded.

func (s statement) source(n syntax.Node) string { return s.in.script[startOf(n):endOf(n)] }

var quoting = strings.NewReplacer(`"`, "", "'", "", "{", "", "}", "")

// last returns the command that ends the pipeline.
func (s statement) last() *syntax.Stmt {
	last := s.Stmt
	for binary, ok := last.Cmd.(*syntax.BinaryCmd); ok; binary, ok = last.Cmd.(*syntax.BinaryCmd) {
		last = binary.Y
	}
	return last
}

// A word is an argument, or the value in one. Its text has one spelling for comparing, in which
// variables are not expanded.
type word struct {
	*syntax.Word
	text string
}

func (s statement) wordOf(w *syntax.Word) word { return word{w, quoting.Replace(s.source(w))} }

var words = argv.Reader[word]{
	Text: func(w word) string { return w.text },
	Part: func(of word, text string) word { return word{of.Word, text} },
	Shift: func(list []word) (word, []word) {
		if len(list) == 0 {
			return word{}, nil
		}
		return list[0], list[1:]
	},
}

// A call is a program with its arguments, which are read into options and operands.
type call struct {
	name           string
	args, operands []word
	options        argv.Options[word]
}

func (s statement) lastCall() call {
	expression, ok := s.last().Cmd.(*syntax.CallExpr)
	if !ok || len(expression.Args) == 0 {
		return call{}
	}
	var all []word
	for _, arg := range expression.Args {
		all = append(all, s.wordOf(arg))
	}
	if all[0].text == "sudo" && len(all) > 1 {
		all = all[1:]
	}
	c := call{name: path.Base(all[0].text), args: all[1:]}
	c.options, c.operands = words.Mixed(c.args, command.Valued(c.name))
	return c
}

func (c call) calls(names ...string) bool { return slices.Contains(names, c.name) }

// lastOperand is the file or the account that most programs work on. It is zero if there is none.
func (c call) lastOperand() word {
	if len(c.operands) == 0 {
		return word{}
	}
	return c.operands[len(c.operands)-1]
}

// written returns the one file that the statement writes, if it does, and whether its content stays.
func (s statement) written() (file word, appends bool) {
	if s.calls("tee") && len(s.operands) == 1 || s.calls("sed") && len(s.operands) == 2 {
		return s.lastOperand(), s.calls("sed") || s.options.Has("a append")
	}
	for _, r := range s.last().Redirs {
		if r.N == nil && (r.Op == syntax.RdrOut || r.Op == syntax.AppOut) {
			return s.wordOf(r.Word), r.Op == syntax.AppOut
		}
	}
	return word{}, false
}

// without returns the Dockerfile without some words of a statement, and the space before them.
func (s statement) without(first, last word) []byte {
	start := startOf(first)
	if s.in.text()[start-1] == ' ' {
		start--
	}
	return s.in.with(start, endOf(last), "")
}

// replaced returns the Dockerfile with another command in place of the statement.
func (s statement) replaced(command string) []byte {
	end := endOf(s.Cmd)
	for _, r := range s.last().Redirs {
		end = max(end, endOf(r))
	}
	return s.in.with(startOf(s), end, command)
}

// dropped returns the Dockerfile without the statement. Where that would take a comment along, or
// leave a branch empty, true stands in for it.
func (s statement) dropped() []byte {
	var before, after syntax.Node
	switch parent := s.parent.(type) {
	case *syntax.File:
		i := slices.Index(parent.Stmts, s.Stmt)
		switch {
		case len(parent.Stmts) == 1 && (len(s.in.Heredocs) > 0 || !commentLine.MatchString(s.in.text())):
			return s.in.with(0, len(s.in.text()), "")
		case i+1 < len(parent.Stmts):
			after = parent.Stmts[i+1]
		case i > 0:
			before = parent.Stmts[i-1]
		}
	case *syntax.BinaryCmd:
		if parent.Op == syntax.AndStmt && parent.X == s.Stmt {
			after = parent.Y
		} else if parent.Op == syntax.AndStmt {
			before = parent.X
		}
	}
	start := startOf(s)
	end := endOf(s)
	if before != nil {
		start = endOf(before)
		if previous, ok := before.(*syntax.Stmt); ok && !previous.Background && previous.Semicolon.IsValid() {
			start--
		}
	} else if after != nil {
		end = startOf(after)
	}
	if before == nil && after == nil || commentLine.MatchString(s.in.text()[start:end]) {
		return s.replaced("true")
	}
	return s.in.with(start, end, "")
}
