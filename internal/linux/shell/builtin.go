package shell

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// simple follows assignments and the command that they precede.
func (p process) simple(call *syntax.CallExpr) status {
	argvs := p.fields(call.Args)
	if len(call.Args) > 0 && len(call.Assigns) > 0 {
		outer := map[string]options{}
		p.exported = maps.Clone(p.exported)
		for _, assign := range call.Assigns {
			if assign.Name != nil {
				outer[assign.Name.Value], p.exported[assign.Name.Value] = p.get(assign.Name.Value), true
			}
		}
		defer func() { maps.Copy(p.vars, outer) }()
	}
	for _, assign := range call.Assigns {
		p.assign(assign)
	}
	return p.forEach(argvs, process.dispatch)
}

func (p process) assign(assign *syntax.Assign) {
	if assign.Name == nil {
		return
	}
	name := assign.Name.Value
	value, combine := p.word(assign.Value), glue
	if assign.Array != nil {
		var words []*syntax.Word
		for _, element := range assign.Array.Elems {
			if element.Value != nil {
				words = append(words, element.Value)
			}
		}
		value, combine = p.fields(words), concat
	}
	switch {
	case assign.Index != nil:
		p.subscript(name, assign.Index)
		words := blur(value.blur(), p.get(name).blur())
		words.Many = true
		value = one(words)
	case assign.Append:
		value = p.get(name).cross(value, combine)
	}
	p.set(name, value)
}

func (p process) declare(clause *syntax.DeclClause) {
	variant, letters := clause.Variant.Value, ""
	for _, assign := range clause.Args {
		if assign.Name == nil {
			for _, word := range slices.Concat(p.fields([]*syntax.Word{assign.Value})...) {
				p.declareWord(word)
				if word.isOption() && variant != "export" {
					letters += word.Text
				}
			}
			continue
		}
		name := assign.Name.Value
		if _, saved := p.shadowed[name]; variant == "local" && p.shadowed != nil && !saved {
			p.shadowed[name] = p.get(name)
		}
		p.exported[name] = p.exported[name] || variant == "export"
		if letters != "" {
			p.attributes[name] = letters
		}
		if !assign.Naked {
			p.assign(assign)
		}
	}
}

// declareWord follows export "$word", which can set any variable.
func (p process) declareWord(word Value) {
	name, value, _ := strings.Cut(word.Text, "=")
	if syntax.ValidName(name) {
		p.set(name, one(word.part(value)))
	} else if word.Choice != NotChosen {
		p.escape("a variable's name", word.Choice)
	}
}

// dispatch follows a function, a builtin or a program.
func (p process) dispatch(argv []Value) status {
	if len(argv) == 0 {
		return undecided
	}
	var definitions []func(process) status
	for _, f := range p.functions[argv[0].Text] {
		definitions = append(definitions, func(p process) status { return p.callFunction(f, argv[1:]) })
	}
	if len(definitions) > 0 {
		return p.either(definitions...)
	}
	return p.builtin(argv)
}

func (p process) builtin(argv []Value) status {
	if len(argv) == 0 {
		return undecided
	}
	switch name, args := argv[0].Text, argv[1:]; name {
	case ":", "true", "false":
		return statusOf(name != "false")
	case "test":
		return p.test(args)
	case "[":
		return p.test(args[:max(len(args)-1, 0)])
	case "exit", "return", "break", "continue":
		return p.leave(name, args)
	case "eval":
		return p.evaluate("eval", join(args, " "))
	case "trap":
		_, args = reader.Leading(args, "")
		if len(args) > 1 && args[0].Text != "-" {
			*p.traps = append(*p.traps, trap{args[0], p.site})
		}
	case ".", "source":
		return p.source(args)
	case "exec":
		if w, _ := reader.Unwrap(name, args); len(w.Command) > 0 {
			p.last = p.main
			p.execute(w.Command)
			p.ended = true
		}
	case "command", "builtin", "type", "hash":
		flags, args := reader.Leading(args, "")
		if (name == "command" || name == "builtin") && !flags.Has("v V") {
			return p.builtin(args)
		}
		return p.locate(args)
	case "echo":
		p.print(echo(args))
	case "printf":
		p.printf(args)
	case "pwd":
		p.print(p.get(cwdVar).text())
	case "cd", "pushd", "popd":
		p.changeDir(name, args)
	case "set", "shift", "unset", "read", "mapfile", "readarray", "getopts":
		p.changeVariables(name, args)
	case "umask", "ulimit", "wait", "kill", "shopt", "alias", "unalias", "disown", "jobs", "times":
		p.print(Unknown)
	default:
		return p.execute(argv)
	}
	return undecided
}

func (p process) leave(how string, args []Value) status {
	result := undecided
	if code, err := strconv.Atoi(nth(args, 0).Text); err == nil {
		result = statusOf(code == 0)
	}
	switch how {
	case "exit":
		p.ended, p.gaveUp = true, !p.Plain || result == failure
	case "return":
		p.jump(p.returns)
		p.gaveUp = result == failure && !p.site.Guarded && !p.Plain
	default:
		if how == "break" || len(args) > 0 {
			p.loopsLeft++
		}
		if p.breaks != nil {
			p.jump(p.breaks)
		}
	}
	return result
}

// placeholder keeps the place of a hole in code that is parsed again.
const placeholder = "__hole__"

// evaluate follows text as code. What is known of it is still worth following.
func (p process) evaluate(sink string, code Value) status {
	if !code.Known() {
		p.escape(sink, code.Choice)
	}
	p.doubtDownload(code.Downloaded)
	if code.Choice != NotChosen || code.Text == hole && p.last {
		p.handOver()
	}
	if code.Text == hole {
		return undecided
	}
	p.file, p.vars[placeholder] = "", one(blur(code))
	return p.enter(code.Text, func(p process) status {
		return p.interpret(strings.ReplaceAll(code.Text, hole, "${"+placeholder+"}"))
	})
}

func (p process) source(args []Value) status {
	if len(args) == 0 {
		return failure
	}
	var arguments []Value
	if len(args) > 1 {
		arguments = args[1:]
	}
	name := args[0]
	if name.Known() && !strings.Contains(name.Text, "/") {
		if found := p.search(name.Text); found != "" {
			name = Literal(found)
		}
	}
	return p.call(arguments, func(p process) status { return p.runFile(name) })
}

func (p process) changeDir(how string, args []Value) {
	_, args = reader.Leading(args, "")
	switch target := nth(args, 0); {
	case how == "popd", target.Text == "-":
		p.vars[cwdVar] = one(blur(p.Cwd))
	case len(args) == 0:
		p.vars[cwdVar] = p.get("HOME")
	default:
		target = p.absolute(target)
		p.vars[cwdVar] = one(target.part(path.Clean(target.Text)))
	}
}

func (p process) changeVariables(how string, args []Value) {
	switch how {
	case "set":
		flags, rest := reader.Leading(args, "o")
		if len(rest) > 0 && !strings.HasPrefix(rest[0].Text, "+") || len(flags) == 0 && len(args) == 1 && len(rest) == 0 {
			p.vars[argsVar] = one(rest...)
		}
	case "shift":
		count, err := strconv.Atoi(nth(append(slices.Clip(args), Literal("1")), 0).Text)
		p.vars[argsVar] = p.get(argsVar).each(func(words []Value) options {
			if err != nil && len(words) > 0 {
				return one(words...).or(one(Value{Text: hole, Choice: blur(words...).Choice, Many: true}))
			}
			return one(drop(words, count)...)
		})
	case "unset":
		p.setAll(args, Value{})
	case "getopts":
		p.setAll([]Value{nth(args, 1), Literal("OPTARG")}, blur(p.get(argsVar).blur(), blur(args...)))
	default:
		flags, names := reader.Leading(args, "a d n N p t u")
		line := blur(p.input)
		if flags.Has("u") {
			line = blur(p.get(descriptorsVar).blur())
		}
		p.setAll(append(slices.Clip(names), Literal("REPLY")), line)
		line.Many = true
		p.setAll([]Value{flags.Value("a"), Literal("MAPFILE")}, line)
		if how != "read" {
			p.setAll(args, line)
		}
	}
}

func (p process) setAll(names []Value, value Value) {
	for _, name := range names {
		if syntax.ValidName(name.Text) {
			p.set(name.Text, one(value))
		} else if name.Choice != NotChosen {
			p.escape("a variable's name", min(name.Choice, PerhapsChosen))
		}
	}
}
