package dockerfile

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

// maxWord is the kernel's limit for one variable. It stops a value that doubles on every line.
const maxWord = 128 << 10

// variables holds those of ARG and ENV. An argument without a value holds its placeholder.
type variables map[string]string

// A scope is how one word sees the variables. One that is not set may come from the build's command
// line or from a base that was not opened, so it is not known, unless the word has a default for it.
type scope struct {
	variables
	word  string
	spent *int
}

func (s scope) Keys() []string { return slices.Collect(maps.Keys(s.variables)) }

func (s scope) Get(name string) (string, bool) {
	if value, set := s.variables[name]; set && value != unknown.Variable(name) {
		*s.spent += len(value)
		if *s.spent > maxWord {
			return "", true
		}
		return value, true
	}
	for _, operator := range []string{"-", ":-", "+", ":+"} {
		if strings.Contains(s.word, "${"+name+operator) {
			return "", false
		}
	}
	return unknown.Variable(name), true
}

func (f *File) expand(word string, v variables) (string, error) {
	return expandWith(shell.NewLex(f.escape), word, v)
}

// expandDocument expands the text of a heredoc, in which quotes mean nothing.
func expandDocument(text string, v variables) (string, error) {
	lex := shell.NewLex('\\')
	lex.SkipProcessQuotes = true
	return expandWith(lex, text, v)
}

func expandWith(lex *shell.Lex, word string, v variables) (string, error) {
	s := scope{v, word, new(int)}
	expanded, _, err := lex.ProcessWord(word, s)
	if *s.spent > maxWord || len(expanded) > len(word)+maxWord {
		return "", errors.New("its variables expand to more than 128 KiB")
	}
	return expanded, err
}

// valueOf returns the value that an ARG gives its variable.
func (f *File) valueOf(arg instructions.KeyValuePairOptional, v variables) (string, error) {
	if value, given := f.Args[arg.Key]; given {
		return value, nil
	}
	if arg.Value != nil {
		return f.expand(*arg.Value, v)
	}
	for _, known := range []variables{f.globals, v} {
		if value, ok := known[arg.Key]; ok {
			return value, nil
		}
	}
	return unknown.Variable(arg.Key), nil
}
