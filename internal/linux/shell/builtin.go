package shell

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// simple follows assignments and the command that they precede.
func (p process) simple(call *syntax.CallExpr) status {
	cmdlines := p.fields(call.Args)
	if len(call.Args) > 0 && len(call.Assigns) > 0 {
		outer := map[string]options{}
		p.exported = maps.Clone(p.exported)
		for _, assign := range call.Assigns {
			if assign.Name != nil {
				outer[assign.Name.Value] = p.get(assign.Name.Value)
				p.exported[assign.Name.Value] = true
			}
		}
		defer func() { maps.Copy(p.vars, outer) }()
	}
	p.captured = undecided
	for _, assign := range call.Assigns {
		p.assign(assign)
	}
	if len(call.Args) == 0 {
		return p.captured
	}
	return p.dispatchEach(cmdlines)
}

// dispatchEach follows each way in which a command may be spelt. What the image's own way shows of a
// path holds afterwards if the others are the launch's, for which a check of that launch answers.
func (p process) dispatchEach(cmdlines options) status {
	var own []process
	result := p.forEach(cmdlines, func(p process, cmdline []Value) status {
		if !slices.ContainsFunc(cmdline, isLaunches) {
			own = append(own, p)
		}
		return p.dispatch(cmdline)
	})
	if len(own) == 1 && len(cmdlines) > 1 {
		for name, value := range own[0].vars {
			if strings.HasPrefix(name, pathFact) {
				p.vars[name] = value
			}
		}
	}
	return result
}

func (p process) assign(assign *syntax.Assign) {
	if assign.Name == nil {
		return
	}
	name := assign.Name.Value
	value := p.word(assign.Value)
	combine := glue
	if assign.Array != nil {
		var words []*syntax.Word
		for _, element := range assign.Array.Elems {
			if element.Value != nil {
				words = append(words, element.Value)
			}
		}
		value = p.fields(words)
		combine = concat
	}
	switch {
	case assign.Index != nil:
		p.subscript(name, assign.Index)
		words := argv.Blur(value.blur(), p.get(name).blur())
		words.Many = true
		value = one(words)
	case assign.Append:
		value = p.get(name).cross(value, combine)
	}
	p.set(name, value)
}

func (p process) declare(clause *syntax.DeclClause) {
	variant := clause.Variant.Value
	var letters strings.Builder
	for _, assign := range clause.Args {
		if assign.Name == nil {
			for _, word := range slices.Concat(p.fields([]*syntax.Word{assign.Value})...) {
				p.declareWord(word)
				if word.IsOption() && variant != "export" {
					letters.WriteString(word.Text)
				}
			}
			continue
		}
		name := assign.Name.Value
		if _, saved := p.shadowed[name]; variant == "local" && p.shadowed != nil && !saved {
			p.shadowed[name] = p.get(name)
		}
		p.exported[name] = p.exported[name] || variant == "export"
		if letters.Len() > 0 {
			p.attributes[name] = letters.String()
		}
		if !assign.Naked {
			p.assign(assign)
		}
	}
}

// declareWord follows export "$word", which can set any variable.
func (p process) declareWord(word Value) {
	name, value, _ := strings.Cut(word.Text, "=")
	if !syntax.ValidName(name) {
		p.escape("a variable's name", word)
	} else if strings.Contains(word.Text, "=") {
		p.set(name, one(word.Part(value)))
		p.exported[name] = true
	}
}

// dispatch follows a function, a builtin or a program.
func (p process) dispatch(cmdline []Value) status {
	if len(cmdline) == 0 {
		return undecided
	}
	var definitions []func(process) status
	for _, f := range p.functions[cmdline[0].Text] {
		definitions = append(definitions, func(p process) status { return p.callFunction(f, cmdline[1:]) })
	}
	if len(definitions) > 0 {
		return p.either(definitions...)
	}
	return p.builtin(cmdline)
}

func (p process) builtin(cmdline []Value) status {
	if len(cmdline) == 0 {
		return undecided
	}
	name := cmdline[0].Text
	args := cmdline[1:]
	if !p.isBuiltin(name) {
		return p.execute(cmdline)
	}
	switch name {
	case ":", "true", "false":
		return statusOf(name != "false")
	case "test":
		return p.test(args)
	case "[":
		return p.test(args[:max(len(args)-1, 0)])
	case "exit", "return", "break", "continue":
		return p.leave(name, args)
	case "eval":
		return p.evaluate("eval", argv.Join(args, " "))
	case "trap":
		_, args = argv.Values.Leading(args, "")
		if len(args) > 1 && args[0].Text != "-" {
			*p.traps = append(*p.traps, trap{args[0], p.site})
		}
	case ".", "source":
		return p.source(args, "")
	case "exec":
		if w, _ := argv.Values.Unwrap(name, args); len(w.Command) > 0 {
			p.last = p.main
			p.execute(w.Command)
			p.exit()
		}
	case "command", "builtin", "type", "hash":
		flags, args := argv.Values.Leading(args, "")
		if name == "hash" && flags.Has("p") {
			p.doubt("uses hash -p, which is not followed")
		}
		if (name == "command" || name == "builtin") && !flags.Has("v V") {
			return p.builtin(args)
		}
		return p.locate(args)
	case "echo":
		p.print(echo(args))
	case "printf":
		p.printf(args)
	case "pwd":
		p.printEach(p.get(cwdVar).cross(one(newline), glue))
	case "cd", "pushd", "popd":
		p.changeDir(name, args)
	case "set", "shift", "unset", "getopts":
		p.changeVariables(name, args)
	case "read", "mapfile", "readarray":
		p.readInput(name, args)
	default:
		p.minorBuiltin(name, args)
	}
	return undecided
}

const (
	posixBuiltins = `: . [ alias bg break cd command continue echo eval exec exit false fg getopts hash jobs kill printf pwd read
		return set shift source test times trap true type ulimit umask unalias unset wait`
	bashBuiltins = `bind builtin caller compgen complete compopt dirs disown enable help history logout mapfile popd pushd
		readarray shopt suspend`
)

func (p process) isBuiltin(name string) bool {
	// Where sh is bash, a script may rely on that.
	return slices.Contains(strings.Fields(posixBuiltins), name) ||
		slices.Contains(strings.Fields(bashBuiltins), name) && (p.bash || p.Tree == nil || p.shIsBash())
}

func (p process) shIsBash() bool { return path.Base(p.Tree.Resolve("/bin/sh")) == "bash" }

// minorBuiltin follows those that change little but the shell itself.
func (p process) minorBuiltin(name string, args []Value) {
	flags, operands := argv.Values.Leading(args, "A G W")
	switch {
	case name == "umask" && len(operands) > 0:
		mask := operands[0]
		if bits, err := strconv.ParseUint(mask.Text, 8, 9); err == nil && bits&0o022 == 0o022 || mask == argv.Launched {
			mask = Value{}
		}
		p.vars[umaskVar] = one(mask)
	case name == "compgen" && (flags.Has("C F W") || len(operands) > 0), name == "enable", name == "alias" && !p.bash && len(args) > 0:
		p.doubt("uses " + name + ", which is not followed")
	case name == "shopt" && flags.Has("s") && slices.Contains(operands, argv.Literal("expand_aliases")):
		p.doubt("uses aliases, which are not followed")
	case name == "compgen":
		p.print(argv.Blur(argv.Unknown, p.originOf(p.absolute(flags.Value("G")), "")))
	default:
		p.print(argv.Unknown)
	}
}

func (p process) leave(how string, args []Value) status {
	result := undecided
	if code, err := strconv.Atoi(argv.Nth(args, 0).Text); err == nil {
		result = statusOf(code == 0)
	}
	switch how {
	case "exit":
		p.exit()
		p.gaveUp = !p.Plain || result == failure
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
	if !code.Known() && (code.Shape != argv.Plain || code.Chosen()) {
		p.escape(sink, code)
	}
	if code.Chosen() || code.Text == hole && p.last {
		p.handOver()
	}
	if code.Text == hole {
		return undecided
	}
	p.file = ""
	p.vars[placeholder] = one(code.Part(hole))
	return p.enter(code.Text, func(p process) status {
		return p.interpret(strings.ReplaceAll(code.Text, hole, "${"+placeholder+"}"))
	})
}

func (p process) source(args []Value, variable string) status {
	if len(args) == 0 {
		return failure
	}
	var arguments []Value
	if len(args) > 1 {
		arguments = args[1:]
	}
	name := args[0]
	if name.Known() && !strings.Contains(name.Text, "/") {
		if found := p.search(name.Text)[0]; found != "" {
			name = argv.Literal(found)
		}
	}
	return p.call(arguments, func(p process) status { return p.runFile(name, Sourced, variable) })
}

func (p process) changeDir(how string, args []Value) {
	_, args = argv.Values.Leading(args, "")
	old := p.get(cwdVar)
	switch target := argv.Nth(args, 0); {
	case how == "popd", target.Text == "-":
		p.vars[cwdVar] = p.get("OLDPWD").or(one(p.Cwd))
	case len(args) == 0:
		p.vars[cwdVar] = p.variable("HOME", nil)
	case target.Text == "":
	default:
		target = p.absolute(target)
		if !strings.Contains(target.Text, hole+"/..") {
			target = target.Part(path.Clean(target.Text))
		}
		p.vars[cwdVar] = one(target)
		if p.mayFailToEnter(target) {
			p.vars[cwdVar] = old.or(one(target))
		}
	}
	p.vars["OLDPWD"] = old
}

// mayFailToEnter reports whether the script may go on in its old directory, since the new one can be missing.
func (p process) mayFailToEnter(dir Value) bool {
	return p.Agent != nil && !p.tested && p.get(errexitVar).text() != on && p.Agent.CanReplace(dir.Pattern())
}

func (p process) changeVariables(how string, args []Value) {
	switch how {
	case "set":
		flags, rest := argv.Values.Leading(args, "o")
		turnsOff := len(rest) > 0 && strings.HasPrefix(rest[0].Text, "+")
		if turnsOff {
			p.vars[errexitVar] = one(Value{})
		} else if flags.Has("e") || flags.Value("o").Text == "errexit" {
			p.vars[errexitVar] = one(on)
		}
		if len(rest) > 0 && !turnsOff || len(flags) == 0 && len(args) == 1 && len(rest) == 0 {
			p.vars[argsVar] = one(rest...)
		}
	case "shift":
		count, err := strconv.Atoi(argv.Nth(append(slices.Clip(args), argv.Literal("1")), 0).Text)
		p.vars[argsVar] = p.get(argsVar).each(func(words []Value) options {
			if err != nil && len(words) > 0 {
				return one(words...).or(one(one(words...).or(one()).blur()))
			}
			return one(argv.Drop(words, count)...)
		})
	case "unset":
		p.setAll(args, one(Value{}))
		if slices.Contains(args, argv.Literal("IFS")) {
			delete(p.vars, "IFS")
		}
	default: // getopts
		p.setAll([]Value{argv.Nth(args, 1), argv.Literal("OPTARG")}, one(argv.Blur(p.get(argsVar).blur(), argv.Blur(args...))))
	}
}

func (p process) setAll(names []Value, value options) {
	for _, name := range names {
		if syntax.ValidName(name.Text) {
			p.set(name.Text, value)
		} else {
			p.escape("a variable's name", name.Checked())
		}
	}
}
