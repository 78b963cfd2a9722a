package shell

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

// output returns what a program prints, and how it ends.
func (p process) output(call *Call) (options, status) {
	if !call.Modelled {
		return one(argv.Blur(argv.Unknown, argv.Blur(call.Args...).Checked(), p.touched(call), call.Input.Checked())), undecided
	}
	switch call.Name {
	case "getent":
		return p.getent(call)
	case "id", "whoami":
		return p.whoIs(call)
	case "true", "false":
		return one(Value{}), statusOf(call.Name == "true")
	}
	if line, ok := p.lookUp(call); ok {
		return line.cross(one(newline), glue), undecided
	}
	switch call.Output {
	case command.Silence:
		return one(Value{}), undecided
	case command.Facts:
		return one(factAbout(append(p.read(call).words(), call.Args...)...)), undecided
	case command.Selection, command.Edited:
		return p.read(call).eachText(func(text Value) Value { return p.filter(call, text) }), undecided
	case command.Download:
		return one(argv.Blur(argv.Blur(call.Args...), p.touched(call), Value{Text: hole, Downloaded: true})), undecided
	default:
		return one(argv.Blur(argv.Unknown, argv.Blur(call.Args...), p.read(call).blur(), p.touched(call))), undecided
	}
}

// factAbout returns a fact of the system, of which whoever asks the question has some choice.
func factAbout(question ...Value) Value {
	fact := argv.Fact
	if asked := argv.Blur(append(question, Value{})...); asked.Chosen() {
		fact.Origin = argv.PerhapsFromAgent
	}
	return fact
}

// touched says whether the agent can change a file that a call names, or the directory that it lists.
func (p process) touched(call *Call) Value {
	names := call.Operands
	if call.Name == "ls" && len(names) == 0 {
		names = argv.Literals(".")
	}
	for _, name := range names {
		if (call.Name == "ls" || path.IsAbs(name.Text)) && p.originOf(p.absolute(name), "").Chosen() {
			return argv.Anything.Checked()
		}
	}
	return Value{}
}

// read returns all that a call reads: its files, or the input of a filter that has none.
func (p process) read(call *Call) options {
	if len(call.Reads) == 0 && call.IsFilter() {
		return one(call.Input)
	}
	all := one(Value{})
	for _, file := range call.Reads {
		switch {
		case call.IsFilter():
			all = all.cross(p.contentOf(file), glue)
		case isStandardInput(file):
			all = all.cross(one(call.Input), glue)
		default:
			all = all.cross(one(p.originOf(p.absolute(file), "")), glue)
		}
	}
	return all
}

// filter returns what a call makes of a text.
func (p process) filter(call *Call, text Value) Value {
	passes := call.Name == "cat" || call.Name == "tee" || call.Name == "sort" && call.Has("z")
	switch {
	case passes && !text.Known():
		return text
	case call.Name == "envsubst" && text.Trusted():
		return p.substituteVariables(call, text)
	case text.Known() && !text.Chosen(), text.Trusted() && !call.IsSearch() && call.Name != "rev" && strings.TrimSpace(text.Text) != hole:
		p.steps += len(text.Text) >> 10
		if result, ok := call.Filter(text.Text); ok {
			return argv.Launched.Part(result)
		}
	}
	made := argv.Blur(append(call.Additions(), text)...)
	if call.Name == "tr" || call.Name == "base64" || call.Name == "xxd" { // they turn any text into any other
		made.Shape = min(made.Shape, argv.Blur(call.Operands...).Shape)
	}
	if chosen := argv.Blur(call.Args...); chosen.Chosen() {
		return argv.Blur(made, chosen)
	}
	return made
}

var variableUse = regexp.MustCompile(`\$(\w+)|\$\{(\w+)\}`)

func (p process) substituteVariables(call *Call, text Value) (result Value) {
	done := 0
	for _, at := range variableUse.FindAllStringIndex(text.Text, maxWords) {
		name := strings.Trim(text.Text[at[0]:at[1]], "${}")
		if len(call.Operands) == 0 || strings.Contains(call.Verb(), name) {
			result = result.Plus(text.Part(text.Text[done:at[0]])).Plus(p.get(name).text())
			done = at[1]
		}
	}
	return result.Plus(text.Part(text.Text[done:]))
}

// lookUp covers the programs that print one line about a name.
func (p process) lookUp(call *Call) (options, bool) {
	name := argv.Nth(call.Operands, 0)
	switch call.Name {
	case "yes":
		return one(name), true
	case "mktemp":
		return one(p.temporary(call)), true
	case "date":
		format, ok := strings.CutPrefix(name.Text, "+")
		return one(argv.Fact.Part(timeField.ReplaceAllString(format, hole))), ok && name.Known()
	case "seq":
		return one(factAbout(call.Args...)), !call.Has("f format s separator")
	case "ssh-agent":
		return one(argv.Fact.Part("export SSH_AUTH_SOCK=/tmp/ssh-" + tempMark + "/agent SSH_AGENT_PID=" + hole)), true
	case "printenv":
		return p.get(name.Text).texts(), name.Known() && len(call.Operands) == 1
	case "stat":
		return p.stat(call)
	}
	if len(call.Operands) == 0 || name.Many || !name.Trusted() && name.Shape == argv.AnyText {
		return nil, false
	}
	switch call.Name {
	case "dirname":
		if !name.Known() && !strings.Contains(name.Text, "/") {
			return one(name), true
		}
		return one(name.Part(path.Dir(name.Text))), len(call.Operands) == 1
	case "basename":
		return one(name.Part(strings.TrimSuffix(path.Base(name.Text), argv.Nth(call.Operands, 1).Text))), len(call.Options) == 0
	case "realpath", "readlink":
		return one(p.resolve(name)), len(call.Operands) == 1 && (call.Name == "realpath" || call.Has("f e m"))
	}
	return nil, false
}

var timeField = regexp.MustCompile(`%[-_0^]?\d*[a-zA-Z]`)

func (p process) resolve(name Value) Value {
	switch name = p.absolute(name); {
	case p.Agent != nil && p.Agent.CanReplace(name.Pattern()):
		return argv.Anything
	case !name.Known() || p.Tree == nil:
		return name
	}
	return argv.Literal(p.Tree.Resolve(name.Text))
}

// tempMark stands for the random part of a name, which nobody can take first.
const tempMark = "XXXXXXXXXX"

// HasRandomName reports whether text holds a name that differs at each run, as one from mktemp does.
func HasRandomName(text string) bool { return strings.Contains(text, tempMark) }

// temporary follows mktemp.
func (p process) temporary(call *Call) Value {
	dir := argv.Literal("/tmp")
	if own := p.get("TMPDIR").text(); own.Text != "" && own != argv.Launched {
		dir = own
	}
	if given := call.Options.Value("p tmpdir"); given.Text != "" {
		dir = given
	} else if template := argv.Nth(call.Operands, 0); template.Text != "" && !call.Has("t tmpdir") {
		dir = p.absolute(template)
		dir = dir.Part(path.Dir(dir.Text))
	}
	name := dir.Inside(argv.Literal(fmt.Sprintf("tmp.%s%d", tempMark, p.site.At.Line)))
	p.write(&Write{By: call, Path: name, How: command.Touch})
	p.learn(name, emptied)
	return name
}

// statFormat matches a format with which stat prints only numbers and the names of owners.
var statFormat = regexp.MustCompile(`^(%[ugUGasY][: ]?)+$`)

func (p process) stat(call *Call) (options, bool) {
	format := call.Options.Value("c format").Text
	file := p.absolute(argv.Nth(call.Operands, 0))
	if !statFormat.MatchString(format) || len(call.Operands) != 1 || p.Accounts == nil {
		return nil, false
	}
	// Whoever owns a file cannot give it away, but may put another in its place.
	if file.Chosen() || p.Agent != nil && p.Agent.CanReplace(file.Pattern()) {
		return one(factAbout(argv.Anything)), true
	}
	f := p.Tree.Stat(file.Text)
	switch {
	case !file.Trusted():
		return one(Value{Text: hole, Shape: argv.Plain}), true
	case f == nil, p.Tree.IsMounted(file.Text):
		return one(argv.Fact), true
	}
	owner := p.users(argv.Literal(strconv.Itoa(f.UID)))[0]
	lines := one(argv.Fact.Part(strings.NewReplacer(
		"%u", strconv.Itoa(f.UID), "%g", strconv.Itoa(f.GID), "%U", owner.Name, "%G", p.groupName(f.GID).Text,
		"%a", hole, "%s", hole, "%Y", hole,
	).Replace(format)))
	changes := func(c Change) bool { return strings.HasPrefix(file.Text, c.Path.Prefix()) }
	if !p.Plain || slices.ContainsFunc(p.Changes, changes) {
		lines = lines.or(one(argv.Fact))
	}
	return lines, true
}

func echo(args []Value) Value {
	end := newline
	escapes := false
	for len(args) > 0 && args[0].IsOption() && strings.Trim(args[0].Text, "-neE") == "" {
		if strings.Contains(args[0].Text, "n") {
			end = Value{}
		}
		escapes = escapes || strings.Contains(args[0].Text, "e")
		args = args[1:]
	}
	text := argv.Join(args, " ")
	text.Many = false
	if escapes {
		text.Text = unescape(text.Text)
	}
	return text.Plus(end)
}

func (p process) printf(args []Value) {
	flags, args := argv.Values.Leading(args, "v")
	if format := argv.Nth(args, 0); format.Prefix() == "" && (len(args) > 1 || len(args) == 1 && args[0].Many) {
		p.evaluated(format.Checked()) // it may be -v with a name
	}
	text := format(args)
	if flags.Has("v") {
		p.setAll(flags.All("v"), one(text))
	} else {
		p.print(text)
	}
}

// conversion matches those of printf that copy their argument. A width could ask for any amount of memory.
var conversion = regexp.MustCompile(`%[sdq%]`)

// format returns what printf prints. It leaves out the quotes of %q, so that an agent's text stays its own.
func format(args []Value) (text Value) {
	pattern := argv.Nth(args, 0)
	if !pattern.Known() || strings.Contains(conversion.ReplaceAllString(pattern.Text, ""), "%") {
		return argv.Blur(args...)
	}
	for rest := args[1:]; ; {
		before := len(rest)
		done := 0
		for _, at := range conversion.FindAllStringIndex(pattern.Text, -1) {
			text = text.Plus(argv.Literal(unescape(pattern.Text[done:at[0]])))
			done = at[1]
			if pattern.Text[at[1]-1] == '%' {
				text = text.Plus(argv.Literal("%"))
			} else if len(rest) > 0 {
				text = text.Plus(rest[0])
				rest = rest[1:]
			}
		}
		text = text.Plus(argv.Literal(unescape(pattern.Text[done:])))
		if len(rest) == 0 || len(rest) == before {
			text.Many = false
			return text
		}
	}
}

// unescape reads the backslash escapes of $'...' and echo -e. A zero byte becomes [nul].
func unescape(text string) string {
	var parts []string
	for part := range strings.SplitSeq(text, hole) {
		plain, _, err := expand.Format(nil, strings.ReplaceAll(part, "%", "%%"), []string{})
		if err != nil {
			return hole
		}
		parts = append(parts, strings.ReplaceAll(plain, hole, nul))
	}
	return strings.Join(parts, hole)
}
