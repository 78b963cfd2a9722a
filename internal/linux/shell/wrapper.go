package shell

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// unwrap follows the command that a program runs for its caller, if it is such a program.
func (p process) unwrap(call *Call) (status, bool) {
	if w, ok := argv.Values.Unwrap(call.Name, call.Args); ok {
		return p.wrapped(call, w), true
	}
	switch call.Name {
	case "run-parts":
		flags, dirs := argv.Values.Mixed(call.Args, "a u regex")
		for _, script := range p.glob(argv.Nth(dirs, 0).Inside(argv.Literal(wildcard + "*"))) {
			if flags.Has("list test") {
				p.print(script.Plus(newline))
			} else if !strings.HasSuffix(script.Text, "/*") {
				p.execute([]Value{script})
			}
		}
		return undecided, true
	case "service", "invoke-rc.d", "rc-service":
		p.search("env")
		return p.initScript(argv.Nth(call.Operands, 0), argv.Nth(call.Operands, 1)), len(call.Operands) == 2
	case "script":
		return p.script(call)
	case "systemctl":
		for _, name := range argv.Drop(call.Operands, 1) {
			if name.Known() {
				p.initScript(name, argv.Nth(call.Operands, 0))
			}
		}
	}
	return undecided, false
}

// script follows the program that runs a command on a terminal of its own, and logs that.
func (p process) script(call *Call) (status, bool) {
	flags, files := argv.Values.Mixed(call.Args, "c command")
	isModelled := len(flags) == len(flags.All("a c e f q append command flush quiet return"))
	if !isModelled || !flags.Has("c command") || len(files) > 1 || !argv.Nth(files, 0).Inert() {
		return undecided, false
	}
	log := cmp.Or(argv.Nth(files, 0), argv.Literal("typescript"))
	p.write(&Write{By: call, Path: log, Text: argv.Anything.Checked()})
	return p.forEach(p.get("SHELL").texts(), func(p process, name []Value) status {
		if name[0].Text == "" || name[0] == argv.Launched {
			name = argv.Literals("/bin/sh")
		}
		return p.execute([]Value{name[0], argv.Literal("-c"), flags.Value("c command")})
	}), true
}

func (p process) wrapped(call *Call, w argv.Wrapped[Value]) status {
	p.site.NoFollow = false
	for _, word := range call.Args[:max(0, len(call.Args)-len(w.Command))] {
		if word.Many && !word.Inert() && len(w.Command) == 0 {
			p.escape("the arguments of "+call.Name, word)
		}
	}
	if w.Dir != nil {
		p.changeDir("cd", []Value{*w.Dir})
	}
	if _, diverted := p.vars[outputVar]; call.Name == "nohup" && !diverted { // on a terminal
		p.write(&Write{By: call, Path: argv.Literal("nohup.out"), How: command.Append, Text: argv.Unknown})
	}
	if call.Name == "time" {
		p.write(&Write{By: call, Path: w.Options.Value("o output"), Text: argv.Unknown})
	}
	if call.Name == "sudo" || call.Name == "doas" {
		return p.elevate(call, w)
	}
	if call.Name == "env" {
		p.setAll(w.Options.All("u unset"), one(Value{}))
	}
	p.export(w.Assignments)
	switch {
	case call.Name == "xargs":
		return p.xargs(w)
	case call.Name == "busybox" && len(w.Command) > 0 && w.Command[0].Known():
		applet := *call
		applet.Name = program.Name(w.Command[0].Text)
		applet.Args = w.Command[1:]
		return p.run(applet)
	case call.Name == "env" && len(w.Command) == 0:
		p.print(argv.Launched)
	case w.User != nil:
		return p.as(call, w, w.Command)
	}
	return p.execute(w.Command)
}

// export sets the variables of NAME=VALUE words, and returns their names.
func (p *process) export(assignments []Value) (names []string) {
	p.exported = maps.Clone(p.exported)
	for _, word := range assignments {
		name, value, _ := strings.Cut(word.Text, "=")
		p.set(name, one(word.Part(value)))
		if p.exported != nil {
			p.exported[name] = true
		}
		names = append(names, name)
	}
	return names
}

// as follows a command after a change of account.
func (p process) as(call *Call, w argv.Wrapped[Value], cmdline []Value) status {
	wasRoot := p.site.User.IsRoot()
	var groups []string
	for text := range strings.FieldsFuncSeq(argv.Join(w.Groups, ",").Text, func(r rune) bool { return r == ',' || r == ':' }) {
		// A group that only the launch names is no more the image's doing than one that it adds.
		if group := argv.Join(w.Groups, "").Part(text); group.Known() {
			groups = append(groups, text)
		} else if !group.Trusted() {
			groups = append(groups, "0")
		}
	}
	extra := Extra{strings.Join(groups, " "), wasRoot && w.KeepsGroups, wasRoot && w.KeepsCapabilities}
	var branches []func(process) status
	for _, user := range p.users(*w.User) {
		branches = append(branches, func(p process) status {
			p.noteDrop(call.Name, user)
			p.site.User = user
			p.site.Extra = extra
			if !w.KeepsHome {
				p.vars["HOME"] = one(cmp.Or(argv.Launched.Part(user.Home), argv.Launched))
				p.vars["USER"] = one(cmp.Or(argv.Literal(user.Name), argv.Launched))
			}
			return p.execute(cmdline)
		})
	}
	return p.either(branches...)
}

func (p process) noteDrop(program string, to User) {
	drop := Drop{p.site, program, to}
	if p.site.User.IsRoot() && !to.IsRoot() && !slices.Contains(p.Drops, drop) {
		p.Drops = append(p.Drops, drop)
	}
}

func (p process) elevate(call *Call, w argv.Wrapped[Value]) status {
	if w.Options.Has("V version K help") || w.Options.Has("k") && len(w.Command) == 0 {
		return undecided
	}
	e := Elevation{
		Site: p.site, Tool: call.Name, Target: w.User.String(), Argv: w.Command,
		SearchPath: p.get("PATH").text().Text, Cwd: call.Cwd, Input: call.Input, Piped: p.piped, Branch: p.outerBranch,
	}
	e.Variables = p.export(w.Assignments)
	if names := w.Options.Value("preserve-env"); names.Text != "" && names.Known() && !w.Options.Has("E") {
		e.Variables = append(e.Variables, strings.Split(names.Text, ",")...)
	} else if w.Options.Has("E preserve-env") {
		e.Variables = append(e.Variables, "*")
	}
	e.Probe = len(e.Argv) == 0 && w.Shell == nil || len(e.Argv) == 1 && path.Base(e.Argv[0].Text) == "true"
	if w.Shell != nil {
		e.Argv = w.Shell
		if len(w.Command) > 0 {
			e.Argv = append(e.Argv, argv.Literal("-c"), argv.Join(w.Command, " "))
		}
	}
	e.Refused = p.Refuses != nil && p.Refuses(e)
	p.Elevations = append(p.Elevations, e)
	if e.Refused {
		return failure
	}
	if _, kept := p.vars["PATH"]; call.Name == "sudo" && (!kept || !slices.Contains(e.Variables, "PATH")) {
		p.vars["PATH"] = one(argv.Literal(rootfs.DefaultPath)) // secure_path, as distributions set it
	}
	p.site.Granted = p.site.Granted || !p.site.User.IsRoot()
	if p.as(call, w, e.Argv) == failure {
		return failure
	}
	return undecided
}

func (p process) xargs(w argv.Wrapped[Value]) status {
	flags := w.Options
	cmdline := w.Command
	input := p.input
	if flags.Has("a arg-file") {
		input = p.contentOf(flags.Value("a arg-file")).text()
	}
	var words []Value
	switch {
	case flags.Has("0 null"):
		words = records(input, nul)
	case flags.Has("d delimiter"), strings.ContainsAny(input.Text, `"'\`):
		words = []Value{argv.Blur(input, argv.Unknown)}
	case flags.Has("I i replace"):
		words = records(input, "\n")
	default:
		words = argv.Values.Fields(input)
	}
	p.input = Value{}
	switch {
	case len(cmdline) == 0:
		p.print(echo(words))
		return undecided
	case flags.Has("I i replace"):
		for _, word := range words {
			p.execute(replaceMarker(cmdline, cmp.Or(flags.Value("I i replace").Text, "{}"), word))
		}
		return undecided
	case flags.Has("n L max-args") && len(words) > 1:
		for _, word := range words {
			p.execute(concat(cmdline, []Value{word}))
		}
	}
	if len(words) == 1 && words[0].Text == hole && !words[0].Trusted() {
		words[0].Many = true
	}
	return p.execute(concat(cmdline, words))
}
