package shell

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// unwrap follows the command that a program runs for its caller, if it is such a program.
func (p process) unwrap(call Call) (status, bool) {
	if w, ok := reader.Unwrap(call.Name, call.Args); ok {
		return p.wrapped(call, w), true
	}
	switch call.Name {
	case "run-parts":
		flags, dirs := reader.Mixed(call.Args, "a u regex")
		if !flags.Has("list test") {
			return p.execute([]Value{nth(dirs, 0).Plus(Literal("/" + hole))}), true
		}
	case "service", "invoke-rc.d", "rc-service":
		if name := nth(call.Args, 0); name.Known() {
			p.load(path.Join("/etc/init.d", name.Text), Named)
		}
	case "find":
		p.findActions(call.Args)
	}
	return undecided, false
}

func (p process) wrapped(call Call, w argv.Wrapped[Value]) status {
	if w.Dir != nil {
		p.changeDir("cd", []Value{*w.Dir})
	}
	if call.Name == "sudo" || call.Name == "doas" {
		return p.elevate(call, w)
	}
	p.export(w.Assignments)
	switch {
	case call.Name == "xargs":
		return p.xargs(w)
	case call.Name == "busybox" && len(w.Command) > 0 && w.Command[0].Known():
		call.Name, call.Args = program.Name(w.Command[0].Text), w.Command[1:]
		return p.run(call)
	case call.Name == "env" && len(w.Command) == 0:
		p.print(Unknown)
	case w.User != nil:
		p = p.as(w)
	}
	return p.execute(w.Command)
}

// export sets the variables of NAME=VALUE words, and returns their names.
func (p *process) export(assignments []Value) (names []string) {
	p.exported = maps.Clone(p.exported)
	for _, word := range assignments {
		name, value, _ := strings.Cut(word.Text, "=")
		p.set(name, one(word.part(value)))
		if p.exported != nil {
			p.exported[name] = true
		}
		names = append(names, name)
	}
	return names
}

// user looks up NAME or NAME:GROUP.
func (p process) user(spec Value) User {
	name, _, _ := strings.Cut(spec.Text, ":")
	if p.Users != nil {
		if user, ok := p.Users(name); ok {
			return user
		}
	}
	if name == "root" || name == "0" {
		return User{"root", 0, "/root"}
	}
	return User{}
}

// as returns the process after a change of account. A caller who names the account names root.
func (p process) as(w argv.Wrapped[Value]) process {
	spec, wasRoot := *w.User, p.site.User.IsRoot()
	if spec.Choice != NotChosen {
		spec = Literal("root")
	}
	p.site.User = p.user(spec)
	// A group that only the launch names is no more the image's doing than one that it adds.
	groups := strings.FieldsFunc(join(w.Groups, ",").Text, func(r rune) bool { return r == ',' || r == ':' })
	groups = slices.DeleteFunc(groups, func(name string) bool { return !Literal(name).Known() })
	p.site.Extra = Extra{strings.Join(groups, " "), wasRoot && w.KeepsGroups, wasRoot && w.KeepsCapabilities}
	p.vars["HOME"], p.vars["USER"] = one(Unknown), one(Unknown)
	if user := p.site.User; user.Name != "" {
		p.vars["HOME"], p.vars["USER"] = one(Literal(user.Home)), one(Literal(user.Name))
	}
	return p
}

func (p process) elevate(call Call, w argv.Wrapped[Value]) status {
	if w.Options.Has("V version K help") || w.Options.Has("k") && len(w.Command) == 0 {
		return undecided
	}
	e := Elevation{
		Site: p.site, Tool: call.Name, Target: w.User.String(), Argv: w.Command,
		SearchPath: p.get("PATH").text().Text, Cwd: call.Cwd,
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
			e.Argv = append(e.Argv, Literal("-c"), join(w.Command, " "))
		}
	}
	e.Refused = p.Refuses != nil && p.Refuses(e)
	p.Elevations = append(p.Elevations, e)
	if e.Refused {
		return failure
	}
	if _, kept := p.vars["PATH"]; call.Name == "sudo" && (!kept || !slices.Contains(e.Variables, "PATH")) {
		p.vars["PATH"] = one(Literal(rootfs.DefaultPath)) // secure_path, as distributions set it
	}
	if result := p.as(w).execute(e.Argv); result == failure {
		return failure
	}
	return undecided
}

func (p process) xargs(w argv.Wrapped[Value]) status {
	flags, command := w.Options, w.Command
	if len(command) == 0 {
		p.print(blur(p.input))
		return undecided
	}
	words := blur(p.input)
	if flags.Has("a arg-file") {
		words = blur(p.contentOf(flags.Value("a arg-file")))
	}
	p.input = Value{}
	if flags.Has("I i replace") {
		return p.execute(replaceMarker(command, cmp.Or(flags.Value("I i replace").Text, "{}"), words))
	}
	words.Many = true
	return p.execute(concat(command, []Value{words}))
}

var (
	// linkless matches a test of find's that leaves out links, or all that the account which is named owns.
	linkless = regexp.MustCompile(` (-type [df]|(!|-not) (-user \S+|-uid \S+|-type l))( |$)`)
	widened  = regexp.MustCompile(`(^| )(-o|-or|-L|-follow|(!|-not) -type [df]|(!|-not) \()( |$)`)
	// onlyBelow matches a test that the starting point does not pass.
	onlyBelow = regexp.MustCompile(`-mindepth|[^!] -type f`)
)

// findActions follows the commands after find's -exec.
func (p process) findActions(args []Value) {
	for i, arg := range args {
		tests := join(args[:i], " ").Text
		p.site.SkipsLinks = linkless.MatchString(tests) && !widened.MatchString(tests)
		if arg.Text == "-exec" || arg.Text == "-execdir" {
			command := args[i+1:]
			if end := slices.IndexFunc(command, func(v Value) bool { return v.Text == ";" || v.Text == "+" }); end >= 0 {
				command = command[:end]
			}
			for _, top := range startingPoints(args) {
				p.execute(replaceMarker(command, "{}", inside(top, Unknown)))
				if widened.MatchString(tests) || !onlyBelow.MatchString(tests) {
					p.execute(replaceMarker(command, "{}", top))
				}
			}
		}
	}
}

// startingPoints returns the directories that find searches.
func startingPoints(args []Value) []Value {
	for len(args) > 0 && slices.Contains([]string{"-H", "-L", "-P"}, args[0].Text) {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(v Value) bool { return v.isOption() || v.Text == "!" || v.Text == "(" })
	if end <= 0 {
		return Literals(".")
	}
	return args[:end]
}

func replaceMarker(words []Value, marker string, by Value) []Value {
	words = slices.Clone(words)
	for i, word := range words {
		if marker != "" && strings.Contains(word.Text, marker) {
			words[i] = join(Literals(strings.Split(word.Text, marker)...), by.Text)
			words[i].Choice = max(word.Choice, by.Choice)
		}
	}
	return words
}
