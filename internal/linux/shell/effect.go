package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/imgharden/imgharden/internal/linux/program"
)

// A filter is a program that reads its input when it is given no file.
type filter struct {
	// valued holds the options that take a value.
	valued string
	// script says that the first operand is no file, unless -e or -f gives the script.
	script bool
}

var filters = map[string]filter{
	"awk": {"F v f", true}, "grep": {"e f m A B C", true}, "egrep": {"e f m A B C", true}, "fgrep": {"e f m A B C", true},
	"sed": {"e f", true}, "jq": {"f", true}, "yq": {"", true},
	"cut": {valued: "d f c b"}, "head": {valued: "n c"}, "tail": {valued: "n c"}, "sort": {valued: "k t o"}, "paste": {valued: "d"},
	"base64": {valued: "w"}, "cat": {}, "uniq": {}, "rev": {}, "tac": {}, "zcat": {}, "gunzip": {}, "xxd": {}, "envsubst": {}, "aggregate": {},
}

// IsFilter reports whether the program only reads its operands, as grep and awk do.
func (c Call) IsFilter() bool {
	_, ok := filters[c.Name]
	return ok
}

// Files returns the files that a filter such as grep reads. Of another program it returns all operands.
func (c Call) Files() []Value {
	f := filters[c.Name]
	flags, operands := reader.Mixed(c.Args, f.valued)
	if f.script && !flags.Has("f") && (c.Name == "jq" || !flags.Has("e")) {
		return drop(operands, 1)
	}
	return operands
}

// MayCreate reports whether the program may make the files that its arguments name.
func (c Call) MayCreate() bool {
	changesOnlyRights := c.Name == "chown" || c.Name == "chmod" || c.Name == "chgrp"
	return (c.Kind() == program.Unknown || c.Kind().Obeys()) && !changesOnlyRights && !c.IsFilter()
}

// HasFlag reports whether any of the options in a list such as "u user" is among the arguments.
func (c Call) HasFlag(names string) bool {
	flags, _ := reader.Mixed(c.Args, "")
	return flags.Has(names)
}

// Option returns the value of an option, given its names, or the zero value.
func (c Call) Option(names string) Value {
	flags, _ := reader.Mixed(c.Args, names)
	return flags.Value(names)
}

// outputOfCall returns what a program prints.
func (p process) outputOfCall(call Call) Value {
	if text, ok := p.knownOutput(call); ok {
		return text.Plus(Literal("\n"))
	}
	if call.Name == "cat" && len(call.Args) == 0 {
		return call.Input
	}
	return blur(blur(call.Args...), Value{Choice: p.consumed(call), Downloaded: call.Downloads() || call.Input.Downloaded})
}

// consumed says whether the caller chooses what a program reads.
func (p process) consumed(call Call) Choice {
	isFilter, files := call.IsFilter(), call.Files()
	var content Value
	for _, file := range files {
		if isFilter || strings.HasPrefix(file.Text, "/") {
			content = blur(content, p.contentOf(file))
		}
	}
	switch kind := call.Kind(); {
	case isFilter && len(files) == 0, call.Name == "tr", call.Name == "tee", call.Name == "dd", call.Name == "sponge":
		return call.Input.Choice
	case isFilter:
		return content.Choice
	case kind == program.Unknown, kind == program.Interpreter:
		return min(max(content.Choice, call.Input.Choice), PerhapsChosen)
	}
	return min(content.Choice, PerhapsChosen)
}

// ownerFormat matches a format with which stat prints only who owns a file.
var ownerFormat = regexp.MustCompile(`^(%[ugUG]:?)+$`)

// knownOutput covers the programs with which a script asks who and where it is.
func (p process) knownOutput(call Call) (Value, bool) {
	flags, operands := reader.Mixed(call.Args, "")
	name := nth(operands, 0)
	switch user := p.site.User; {
	case call.Name == "id" && len(operands) == 0 && flags.Has("u") && !flags.Has("n"):
		return p.uid(), true
	case call.Name == "whoami", call.Name == "id" && len(operands) == 0 && flags.Has("u"):
		return Literal(user.Name), user.Name != ""
	case call.Name == "yes":
		return name, true
	case call.Name == "mktemp" && blur(call.Args...).Choice == NotChosen:
		return Unknown, true
	case call.Name == "stat" && ownerFormat.MatchString(call.Option("c format").Text):
		_, files := reader.Mixed(call.Args, "c format")
		file := p.absolute(nth(files, 0))
		// Whoever owns a file cannot give it away, but may put another in its place.
		return Unknown, len(files) == 1 && file.Known() && !p.isOpen(Literal(path.Dir(file.Text)))
	case len(operands) != 1 || !name.Known():
	case call.Name == "dirname":
		return Literal(path.Dir(name.Text)), true
	case call.Name == "basename":
		return Literal(path.Base(name.Text)), true
	case call.Name == "realpath", call.Name == "readlink" && flags.Has("f e m"):
		name = p.absolute(name)
		if name.Known() && p.Tree != nil && !p.isOpen(name) {
			return Literal(p.Tree.Resolve(name.Text)), true
		}
		return name, true
	}
	return Value{}, false
}

func echo(args []Value) Value {
	end, escapes := "\n", false
	for len(args) > 0 && args[0].isOption() && strings.Trim(args[0].Text, "-neE") == "" {
		if strings.Contains(args[0].Text, "n") {
			end = ""
		}
		escapes, args = escapes || strings.Contains(args[0].Text, "e"), args[1:]
	}
	text := join(args, " ")
	text.Many = false
	if escapes && text.Known() {
		text.Text = unescape(text.Text)
	}
	return text.Plus(Literal(end))
}

func (p process) printf(args []Value) {
	flags, args := reader.Leading(args, "v")
	if format := nth(args, 0); format.Prefix() == "" && (len(args) > 1 || len(args) == 1 && args[0].Many) {
		p.evaluated(min(format.Choice, PerhapsChosen)) // it may be -v with a name
	}
	text := blur(args...)
	// Only %s is filled in, since a width could ask for any amount of memory.
	if format := nth(args, 0).Text; !slices.ContainsFunc(args, func(v Value) bool { return !v.Known() }) &&
		strings.Count(format, "%") == strings.Count(format, "%s") && strings.Count(format, "%s") == len(args)-1 {
		words := []string{}
		for _, arg := range args[1:] {
			words = append(words, arg.Text)
		}
		if filled, _, err := expand.Format(nil, format, words); err == nil {
			text = Literal(filled)
		}
	}
	if flags.Has("v") {
		p.setAll(flags.All("v"), text)
	} else {
		p.print(text)
	}
}
