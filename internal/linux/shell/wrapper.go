package shell

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/program"
)

// A wrapper is a program that runs the command at the end of its arguments.
type wrapper struct {
	// short and long are the options that take a value.
	short string
	long  []string
	// operands is how many words stand between the options and the command.
	operands int
}

var wrappers = map[string]wrapper{
	"busybox": {}, "catatonit": {}, "fixuid": {}, "nohup": {}, "setsid": {}, "with-contenv": {},
	"chrt":        {operands: 1},
	"taskset":     {operands: 1},
	"tini":        {short: "pe"},
	"docker-init": {short: "pe"},
	"dumb-init":   {short: "r", long: []string{"rewrite"}},
	"ionice":      {short: "cn"},
	"nice":        {short: "n"},
	"stdbuf":      {short: "ioe"},
	"time":        {short: "fo"},
	"timeout":     {short: "sk", long: []string{"signal", "kill-after"}, operands: 1},
	"flock":       {short: "wE", long: []string{"timeout"}, operands: 1},
}

// unwrap follows the command that a program runs for its caller, if it is such a program.
func (p process) unwrap(call Call) (status, bool) {
	if w, ok := wrappers[call.Name]; ok {
		_, rest := parseFlags(call.Args, w.short, w.long...)
		rest = drop(rest, w.operands)
		if nth(rest, 0).Text == "-c" { // flock
			rest = append(Literals("/bin/sh"), rest...)
		}
		if call.Name == "busybox" && len(rest) > 0 && rest[0].Known() {
			call.Name, call.Args = program.Name(rest[0].Text), rest[1:]
			return p.run(call), true
		}
		return p.execute(rest), true
	}
	switch call.Name {
	case "env":
		return p.env(call.Args), true
	case "sudo", "doas":
		return p.elevate(call), true
	case "su", "runuser":
		return p.su(call.Args), true
	case "gosu", "su-exec", "s6-setuidgid", "setuidgid", "setuser":
		return p.as(nth(call.Args, 0)).execute(drop(call.Args, 1)), true
	case "setpriv", "chpst":
		flags, rest := parseFlags(call.Args, "uU", "reuid", "regid", "groups", "inh-caps", "bounding-set", "ambient-caps")
		if user, ok := flags.value("reuid", "u"); ok {
			p = p.as(user)
		}
		return p.execute(rest), true
	case "xargs":
		return p.xargs(call.Args), true
	case "run-parts":
		flags, dirs := parseMixed(call.Args, "au", "regex")
		if !flags.has("list", "test") {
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

func (p process) env(args []Value) status {
	flags, args := parseFlags(args, "uCS", "unset", "chdir", "split-string")
	if dir, ok := flags.value("C", "chdir"); ok {
		p.changeDir("cd", []Value{dir})
	}
	if text, ok := flags.value("S", "split-string"); ok {
		args = concat(splitWords([]Value{text}).each(cutWords)[0], args)
	}
	if nth(args, 0).Text == "-" {
		args = args[1:]
	}
	_, args = p.takeAssignments(args)
	if len(args) == 0 {
		p.print(Unknown)
	}
	return p.execute(args)
}

// takeAssignments exports the leading NAME=VALUE words, and returns their names and the other words.
func (p *process) takeAssignments(args []Value) (names []string, rest []Value) {
	if p.exported != nil {
		p.exported = maps.Clone(p.exported)
	}
	for ; len(args) > 0; args = args[1:] {
		name, value, ok := strings.Cut(args[0].Text, "=")
		if !ok || !syntax.ValidName(name) || args[0].Many && args[0].Choice != NotChosen {
			break
		}
		p.set(name, one(args[0].part(value)))
		if p.exported != nil {
			p.exported[name] = true
		}
		names = append(names, name)
	}
	return names, args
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
func (p process) as(spec Value) process {
	if spec.Choice != NotChosen {
		spec = Literal("root")
	}
	p.site.User = p.user(spec)
	p.vars["HOME"], p.vars["USER"] = one(Unknown), one(Unknown)
	if user := p.site.User; user.Name != "" {
		p.vars["HOME"], p.vars["USER"] = one(Literal(user.Home)), one(Literal(user.Name))
	}
	return p
}

func (p process) elevate(call Call) status {
	flags, args := parseFlags(call.Args, "CDghpRrTtUu", "user", "group", "chdir", "prompt", "host")
	target, named := flags.value("u", "user")
	if !named {
		target = Literal("root")
	}
	if flags.has("V", "version", "K", "help") || flags.has("k") && len(args) == 0 {
		return undecided
	}
	e := Elevation{Site: p.site, Tool: call.Name, Target: target.String(), SearchPath: p.get("PATH").text().Text, Cwd: call.Cwd}
	e.Variables, e.Argv = p.takeAssignments(args)
	if names, ok := flags.value("E", "preserve-env"); ok && names.Text != "" && names.Known() {
		e.Variables = append(e.Variables, strings.Split(names.Text, ",")...)
	} else if ok {
		e.Variables = append(e.Variables, "*")
	}
	if flags.has("l", "v", "list", "validate") {
		e.Argv = nil
	}
	wantsShell := flags.has("s", "i", "shell", "login")
	e.Probe = len(e.Argv) == 0 && !wantsShell || len(e.Argv) == 1 && path.Base(e.Argv[0].Text) == "true"
	if wantsShell {
		e.Argv = shellFor(flags.has("i", "login"), e.Argv)
	}
	e.Refused = p.Refuses != nil && p.Refuses(e)
	p.Elevations = append(p.Elevations, e)
	if e.Refused {
		return failure
	}
	if _, kept := p.vars["PATH"]; call.Name == "sudo" && (!kept || !slices.Contains(e.Variables, "PATH")) {
		p.vars["PATH"] = one(Literal(rootfs.DefaultPath)) // secure_path, as distributions set it
	}
	if result := p.as(target).execute(e.Argv); result == failure {
		return failure
	}
	return undecided
}

// shellFor returns the shell that runs a command, or that reads its input if there is none.
func shellFor(login bool, command []Value) []Value {
	argv := Literals("/bin/bash")
	if login {
		argv = append(argv, Literal("-l"))
	}
	if len(command) > 0 {
		argv = append(argv, Literal("-c"), join(command, " "))
	}
	return argv
}

func (p process) su(args []Value) status {
	const short = "cgGsuw"
	long := []string{"command", "session-command", "group", "shell", "user"}
	if flags, rest := parseFlags(args, short, long...); flags.has("u", "user") {
		user, _ := flags.value("u", "user")
		return p.as(user).execute(rest)
	}
	flags, operands := parseMixed(args, short, long...)
	login := flags.has("l", "login")
	if nth(operands, 0).Text == "-" {
		login, operands = true, operands[1:]
	}
	user := nth(append(slices.Clip(operands), Literal("root")), 0)
	var command []Value
	if text, ok := flags.value("c", "command", "session-command"); ok {
		command = []Value{text}
	}
	return p.as(user).execute(concat(shellFor(login, command), drop(operands, 1)))
}

func (p process) xargs(args []Value) status {
	flags, command := parseFlags(args, "adEILnPs", "max-args", "delimiter", "arg-file")
	if len(command) == 0 {
		p.print(blur(p.input))
		return undecided
	}
	words := blur(p.input)
	if file, ok := flags.value("a", "arg-file"); ok {
		words = blur(p.contentOf(file))
	}
	p.input = Value{}
	if marker, ok := flags.value("I"); ok {
		return p.execute(replaceMarker(command, marker.Text, words))
	}
	words.Many = true
	return p.execute(concat(command, []Value{words}))
}

// findActions follows the commands after find's -exec.
func (p process) findActions(args []Value) {
	for i, arg := range args {
		if arg.Text == "-exec" || arg.Text == "-execdir" {
			command := args[i+1:]
			if end := slices.IndexFunc(command, func(v Value) bool { return v.Text == ";" || v.Text == "+" }); end >= 0 {
				command = command[:end]
			}
			p.execute(replaceMarker(command, "{}", args[0].Plus(Literal("/"+hole))))
		}
	}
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
