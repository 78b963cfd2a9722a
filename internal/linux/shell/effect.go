package shell

import (
	"path"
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
	return blur(blur(call.Args...), Value{Choice: p.consumed(call)})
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

// noteWrites records the files that a common program changes.
func (p process) noteWrites(call Call) {
	var (
		targets []Value
		content Choice
	)
	text := Unknown
	switch call.Name {
	case "tee", "sponge":
		targets, content, text = call.Files(), call.Input.Choice, call.Input
	case "touch", "rm", "truncate", "mkdir":
		_, targets = reader.Mixed(call.Args, "m s")
	case "sed":
		if call.HasFlag("i in-place") {
			targets = call.Files()
		}
	case "dd":
		content = call.Input.Choice
		for _, arg := range call.Args {
			if name, ok := strings.CutPrefix(arg.Text, "of="); ok {
				targets = append(targets, arg.part(name))
			} else if name, ok := strings.CutPrefix(arg.Text, "if="); ok {
				content = p.contentOf(arg.part(name)).Choice
			}
		}
	case "cp", "mv", "install", "ln", "rsync":
		targets, content = p.copied(call)
	case "ssh-keygen":
		if call.HasFlag("t N") {
			targets = append(targets, call.Option("f"))
		}
	case "openssl":
		for i, arg := range call.Args {
			if arg.Text == "-out" || arg.Text == "-keyout" {
				targets = append(targets, nth(call.Args, i+1))
			}
		}
	}
	for _, target := range targets {
		appends := call.Name == "tee" && call.HasFlag("a append")
		p.write(Write{Path: target, Content: content, Text: text, Appends: appends, Removes: call.Name == "rm"})
	}
}

func (p process) copied(call Call) (targets []Value, content Choice) {
	flags, sources := reader.Mixed(call.Args, map[string]string{"install": "m o g t", "cp": "t", "mv": "t"}[call.Name])
	if call.Name == "install" && flags.Has("d") || len(sources) == 0 {
		return sources, NotChosen
	}
	target := flags.Value("t")
	if !flags.Has("t") {
		target, sources = sources[len(sources)-1], sources[:len(sources)-1]
	}
	for _, source := range sources {
		content = max(content, p.contentOf(source).Choice)
	}
	if !p.isDir(target) || flags.Has("T no-target-directory") {
		return []Value{target}, content
	}
	for _, source := range sources {
		name := source.part(path.Base(source.Text))
		if name.Text == "." {
			name = Unknown
		}
		targets = append(targets, target.part(strings.TrimSuffix(target.Text, "/")).Plus(Literal("/")).Plus(name))
	}
	return targets, content
}

func (p process) isDir(name Value) bool {
	name = p.absolute(name)
	if p.Tree == nil || !name.Known() {
		return false
	}
	f := p.Tree.Stat(name.Text)
	return f != nil && f.IsDir()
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
