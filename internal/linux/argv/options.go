// Package argv reads command lines, for every evaluator alike.
//
// What matters in "sudo -u app timeout -s KILL 5 bash -eo pipefail run.sh" is that app runs run.sh.
// To see that, one must know which options of each program take a value. [Reader.Unwrap] takes off
// one wrapper such as sudo, and [Reader.Script] finds the code that a shell or an interpreter is
// given. Neither runs or opens anything: what a command does is left to the caller.
package argv

import (
	"slices"
	"strings"
)

// Hole stands for a part of a word that is not known. No real argument can hold it.
const Hole = "\x00"

// A Reader reads command lines whose words have the type W, which may know more than their text.
type Reader[W any] struct {
	// Text returns a word's text, which may have holes.
	Text func(W) string
	// Part makes a word of a piece of another's text.
	Part func(of W, text string) W
	// Shift takes the first word off a list, or gives the zero word. An item that stands for any
	// number of words is both the first and part of the rest.
	Shift func([]W) (first W, rest []W)
	// Fields splits a word at blanks.
	Fields func(W) []W
}

// Strings reads plain words.
var Strings = Reader[string]{
	Text:   func(word string) string { return word },
	Part:   func(_, text string) string { return text },
	Fields: strings.Fields,
	Shift: func(words []string) (string, []string) {
		if len(words) == 0 {
			return "", nil
		}
		return words[0], words[1:]
	},
}

// An Option has a name without its dashes.
type Option[W any] struct {
	Name  string
	Value W
}

// Options holds those of one command, in order. Its methods take a list of names such as "u user".
type Options[W any] []Option[W]

// Has reports whether any of the options was given.
func (o Options[W]) Has(names string) bool { return o.find(names) != nil }

// Value returns the value of the last of the options, or the zero word.
func (o Options[W]) Value(names string) (value W) {
	if found := o.find(names); found != nil {
		return *found
	}
	return value
}

// All returns the value of each use of the options.
func (o Options[W]) All(names string) (values []W) {
	for _, option := range o {
		if listed(names, option.Name) {
			values = append(values, option.Value)
		}
	}
	return values
}

func (o Options[W]) find(names string) *W {
	if values := o.All(names); len(values) > 0 {
		return &values[len(values)-1]
	}
	return nil
}

func listed(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

// A grammar is how one program spells its options.
type grammar struct {
	// valued lists the options that take a value, and attached the letters that take one only in the same word.
	valued, attached string
	// final lists the options after which no other is read.
	final string
	// mixed allows options after operands, and abbreviated any start of a long name that takes a value.
	mixed, abbreviated bool
	// shell allows + for -, and has a letter take the next word even from the middle of a cluster.
	shell bool
}

// Leading reads the options before the first operand. Those that valued lists take a value.
// An option whose name is not known in full counts as an operand.
func (r Reader[W]) Leading(args []W, valued string) (Options[W], []W) {
	return r.parse(args, grammar{valued: valued})
}

// Mixed is like [Reader.Leading] for a program that also takes options after an operand.
func (r Reader[W]) Mixed(args []W, valued string) (Options[W], []W) {
	return r.parse(args, grammar{valued: valued, mixed: true})
}

// Attached is like [Reader.Mixed] for a program with letters that take a value only in the same word, as sed's -i does.
func (r Reader[W]) Attached(args []W, valued, attached string) (Options[W], []W) {
	return r.parse(args, grammar{valued: valued, attached: attached, mixed: true})
}

func (r Reader[W]) parse(args []W, g grammar) (options Options[W], operands []W) {
	for len(args) > 0 {
		if r.Text(args[0]) == "--" {
			return options, append(operands, args[1:]...)
		}
		found, rest, ok := r.option(args, g)
		options = append(options, found...)
		switch {
		case ok && found.Has(g.final):
			return options, append(operands, rest...)
		case ok:
			args = rest
		case g.mixed:
			operands = append(operands, args[0])
			args = args[1:]
		default:
			return options, args
		}
	}
	return options, operands
}

// option reads the first word as a long option or a cluster of letters, with the values that it takes.
func (r Reader[W]) option(args []W, g grammar) (found Options[W], rest []W, ok bool) {
	word, rest := r.Shift(args)
	text := r.Text(word)
	if len(text) < 2 || text[0] != '-' && (!g.shell || text[0] != '+') {
		return nil, nil, false
	}
	if long, isLong := strings.CutPrefix(text, "--"); isLong {
		name, attached, assigned := strings.Cut(long, "=")
		option := Option[W]{g.complete(name), r.Part(word, attached)}
		if !assigned && listed(g.valued, option.Name) {
			option.Value, rest = r.Shift(rest)
		}
		return Options[W]{option}, rest, !strings.Contains(name, Hole)
	}
	for i := 1; i < len(text); i++ {
		letter := text[i : i+1]
		tail := text[i+1:]
		option := Option[W]{Name: strings.TrimPrefix(text[:1], "-") + letter}
		switch valued := listed(g.valued, letter); {
		case letter == Hole:
			return found, nil, false
		case valued && (tail == "" || g.shell):
			option.Value, rest = r.Shift(rest)
		case valued, listed(g.attached, letter):
			return append(found, Option[W]{letter, r.Part(word, tail)}), rest, true
		}
		found = append(found, option)
	}
	return found, rest, true
}

// complete returns the long name that an abbreviation stands for.
func (g grammar) complete(name string) string {
	for full := range strings.FieldsSeq(g.valued) {
		if g.abbreviated && len(full) > 1 && strings.HasPrefix(full, name) {
			return full
		}
	}
	return name
}

// literal returns a word that stands in no command line.
func (r Reader[W]) literal(text string) W {
	var none W
	return r.Part(none, text)
}

// skip drops the first word if it has one of the texts.
func (r Reader[W]) skip(words []W, texts string) (rest []W, skipped bool) {
	if len(words) > 0 && listed(texts, r.Text(words[0])) {
		return words[1:], true
	}
	return words, false
}
