package secret

import (
	"bytes"
	"slices"

	shell "mvdan.cc/sh/v3/syntax"
)

// maxScript bounds what is parsed, and with it the parser's stack.
const maxScript = 128 << 10

// blankInScript removes the assignments that hold findings from a part of text, and says whether
// that part is a valid script.
func blankInScript(text []byte, part span, found []*finding) bool {
	if hasAt(text, part.start, utf8BOM) {
		part.start += len(utf8BOM)
	}
	if part.size() > maxScript {
		return false
	}
	file, err := shell.NewParser().Parse(bytes.NewReader(part.of(text)), "")
	if err != nil {
		return false
	}
	s := script{text, part.start, found}
	whole := part.end == len(text) && part.start <= len(utf8BOM)
	shell.Walk(file, func(node shell.Node) bool {
		if statement, ok := node.(*shell.Stmt); ok {
			s.blank(statement, whole && slices.Contains(file.Stmts, statement))
		}
		return node == nil || len(within(found, s.spanOf(node))) > 0
	})
	return true
}

// blankInLines treats each line with a finding as a script of its own, if it starts with a prefix.
func blankInLines(text []byte, found []*finding, prefix string) {
	done := 0
	for _, f := range found {
		lines, ok := nearLines(text, f.span)
		if !ok || lines.start < done || !hasAt(text, blank.skip(text, lines.start, maxLine), prefix) {
			continue
		}
		// After a backslash, the line is the rest of a command.
		if byteAt(text, whitespace.skipBack(text, lines.start, 2)-1) != '\\' {
			blankInScript(text, lines, within(found, lines))
		}
		done = lines.end
	}
}

type script struct {
	text   []byte
	offset int
	found  []*finding
}

func (s script) spanOf(node shell.Node) span {
	at := span{s.offset + int(node.Pos().Offset()), min(len(s.text), s.offset+int(node.End().Offset()))}
	if byteAt(s.text, at.end-1) == '\r' {
		at.end--
	}
	return at
}

// blank removes the assignments of one statement. If nothing else is left, the statement goes, or
// becomes ":" where the syntax needs a command.
func (s script) blank(statement *shell.Stmt, topLevel bool) {
	assignments, exported, needed := assignmentsOf(statement.Cmd)
	var edits []edit
	var removed []*finding
	for _, assignment := range assignments {
		if found := s.removable(assignment, exported); len(found) > 0 {
			edits = append(edits, edit{span: s.spanOf(assignment)})
			removed = append(removed, found...)
		}
	}
	if len(edits) > 0 && len(edits) == len(assignments) && !needed {
		command := s.spanOf(statement.Cmd)
		edits = []edit{{command, ":"}}
		if lines := linesAround(s.text, command); topLevel && bytes.Equal(bytes.TrimSpace(lines.of(s.text)), command.of(s.text)) {
			edits = []edit{{span: lines}}
		}
	}
	for _, f := range removed {
		f.edits = edits
	}
}

// assignmentsOf returns the parts of a command that set a variable, whether programs will see
// them, and whether the command does something besides.
func assignmentsOf(command shell.Command) (assignments []shell.Node, exported, needed bool) {
	switch c := command.(type) {
	case *shell.DeclClause:
		for _, argument := range c.Args {
			if argument.Name != nil || !argument.Naked {
				assignments = append(assignments, argument)
			}
		}
		return assignments, c.Variant.Value != "local" && c.Variant.Value != "readonly", false
	case *shell.CallExpr:
		for _, assignment := range c.Assigns {
			assignments = append(assignments, assignment)
		}
		if len(c.Args) == 0 {
			return assignments, false, false
		}
		switch name := c.Args[0].Lit(); {
		case name == "setenv", name == "set" && len(c.Args) > 3 && bytes.ContainsRune([]byte(c.Args[1].Lit()), 'x'): // csh and fish
			return []shell.Node{c}, true, false
		case name == "env", name == "exec" && len(c.Args) > 1 && c.Args[1].Lit() == "env":
			assignments = append(assignments, envArguments(c.Args[1:])...)
		}
		return assignments, true, true
	}
	return nil, false, true
}

var envArgument = lazyPattern(`^\w+=`)

func envArguments(words []*shell.Word) (assignments []shell.Node) {
	for _, word := range words {
		literal, ok := word.Parts[0].(*shell.Lit)
		switch {
		case ok && envArgument().MatchString(literal.Value):
			assignments = append(assignments, word)
		case !ok || literal.Value != "env" && literal.Value != "-i":
			return assignments
		}
	}
	return assignments
}

// removable returns the findings that go with an assignment. One that runs a command or fills an
// array is more than its secret, and so is a URL that only the script itself uses.
func (s script) removable(assignment shell.Node, exported bool) []*finding {
	found := within(s.found, s.spanOf(assignment))
	if len(found) == 0 {
		return nil
	}
	plain := true
	shell.Walk(assignment, func(node shell.Node) bool {
		switch node.(type) {
		case *shell.CmdSubst, *shell.ArrayExpr, *shell.ProcSubst:
			plain = false
		}
		return plain
	})
	if _, inURL := userinfoAround(s.text, found[0].span); !plain || inURL && !exported {
		return nil
	}
	return found
}
