package machine

import (
	"encoding/base64"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

var textPrograms = map[string]program{
	"echo": echo, "printf": printf, "sed": streamEdit, "grep egrep fgrep": grep, "awk cut head sort tail tr uniq": filter,
	"cat": func(p *process, _ string, args []string) status {
		_, names := getopt(args, "")
		p.print(p.input(names))
		return succeeded
	},
	"tee": func(p *process, _ string, args []string) status {
		o, names := getopt(args, "")
		for _, name := range names {
			p.write(p.abs(name), p.stdin, o.Has("a append"))
		}
		p.print(p.stdin)
		return succeeded
	},
	"base64": func(p *process, _ string, args []string) status {
		o, names := getopt(args, "w")
		decoded, err := base64.StdEncoding.DecodeString(p.input(names))
		if !o.Has("d decode") || err != nil {
			return p.unknownProgram()
		}
		p.print(string(decoded))
		return succeeded
	},
	"dirname": func(p *process, _ string, args []string) status {
		p.print(path.Dir(lastOf(args)) + "\n")
		return succeeded
	},
	"readlink realpath": func(p *process, _ string, args []string) status {
		name := p.abs(lastOf(args))
		if f := p.Stat(name); f != nil {
			name = f.Path()
		}
		p.print(name + "\n")
		return assumedOK
	},
	// Dockerfiles call it as EDITOR='tee -a' visudo.
	"visudo": func(p *process, _ string, args []string) status {
		o, _ := getopt(args, "f file")
		if editor := strings.Fields(p.vars["EDITOR"]); p.stdin != "" && len(editor) > 0 && !o.Has("c check") {
			return p.execute(append(editor, lastOf(append([]string{sudoersPath}, o.All("f file")...))))
		}
		return succeeded
	},
}

var (
	echoOption = regexp.MustCompile(`^-[neE]+$`)
	grantFile  = regexp.MustCompile(`^(/usr/local)?/etc/(sudoers|doas)`)
)

// echo reads escapes as dash does, unless the shell is known to be bash.
func echo(p *process, _ string, args []string) status {
	escapes := !p.bash
	end := "\n"
	for ; len(args) > 0 && echoOption.MatchString(args[0]); args = args[1:] {
		escapes = escapes || strings.Contains(args[0], "e")
		if strings.Contains(args[0], "n") {
			end = ""
		}
	}
	text := strings.Join(args, " ")
	if escapes {
		text, _, _ = expand.Format(nil, "%b", []string{text})
	}
	p.print(text + end)
	return succeeded
}

var hugeWidth = regexp.MustCompile(`%[-+ #0]*(\d{5}|\*)`)

func printf(p *process, _ string, args []string) status {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 || hugeWidth.MatchString(args[0]) {
		return p.unknownProgram()
	}
	for format, values := args[0], args[1:]; !p.Exhausted(); {
		text, used, err := expand.Format(nil, format, values)
		if err != nil {
			return p.unknownProgram()
		}
		p.print(p.known(text, nil))
		values = values[used:]
		if used == 0 || len(values) == 0 {
			break
		}
	}
	return succeeded
}

// content returns a file's text, with a placeholder for what is not known of it.
func (p *process) content(name string) string {
	switch name {
	case "-", "/dev/stdin":
		return p.stdin
	case "/dev/null":
		return ""
	case substituted:
		return p.vars[substituted]
	}
	content, complete := p.Read(p.Stat(p.abs(name)))
	p.steps += len(content) >> 12
	if !complete {
		content += unknown.Output + "\n"
	}
	return content
}

func (p *process) input(names []string) string {
	if len(names) == 0 {
		return p.stdin
	}
	reader := p.fork()
	reader.stdout = &strings.Builder{}
	for _, name := range names {
		reader.print(p.content(name))
	}
	return reader.stdout.String()
}

// write puts text in a file. A line of which nothing is known is left out, and makes the file opaque.
func (p *process) write(name, text string, appending bool) {
	if strings.HasPrefix(name, "/dev/") || strings.HasPrefix(name, "/proc/") {
		return
	}
	p.ExpectTool(name)
	// The base may have a file that is appended to, but a new file of grants is the usual case.
	unseen := appending && p.standIn && p.Stat(name) == nil && !grantFile.MatchString(name)
	p.assumeDir(path.Dir(name))
	f := p.Create(name, fs.FileMode(0o666&^p.umask), p.owner)
	old, complete := p.Read(f)
	var out strings.Builder
	keepsOld := appending || p.doubtful() && grantFile.MatchString(name)
	f.Opaque = unseen || keepsOld && !complete
	if keepsOld {
		out.WriteString(old)
	}
	for line := range strings.Lines(text) {
		if unknown.Is(strings.TrimSpace(line)) {
			f.Opaque = true
		} else {
			out.WriteString(line)
		}
	}
	if f.Opaque && ruleFile.MatchString(name) {
		p.Doubt()
	}
	p.Write(f, out.String())
}

func streamEdit(p *process, _ string, args []string) status {
	c := command.ReadWords("sed", args)
	names := argv.Texts(c.Reads)
	apply := func(text string) (string, bool) {
		p.steps += len(text) * len(strings.Join(args, "")) >> 16
		if p.Exhausted() {
			return "", false
		}
		return c.Filter(text)
	}
	if len(c.Writes) == 0 {
		edited, ok := apply(p.input(names))
		if !ok {
			return p.unknownProgram()
		}
		p.print(edited)
		return succeeded
	}
	for _, name := range names {
		f := p.Stat(p.abs(name))
		content, complete := p.Read(f)
		edited, ok := apply(content)
		if ok && edited != content {
			p.write(f.Path(), edited, false)
		} else if (!ok || !p.exact) && ruleFile.MatchString(p.abs(name)) {
			p.Doubt() // the real file may have the line that was aimed at
		}
		if f == nil {
			continue
		}
		f.Opaque = f.Opaque || !ok || !complete && !f.FromBase()
	}
	return succeeded
}

// grep leaves in each line of which nothing is known.
func grep(p *process, name string, args []string) status {
	c := command.ReadWords(name, args)
	var known, unclear strings.Builder
	text := p.input(argv.Texts(c.Reads))
	for line := range strings.Lines(text) {
		if unknown.Is(strings.TrimSuffix(line, "\n")) {
			unclear.WriteString(line)
		} else {
			known.WriteString(line)
		}
	}
	found, ok := c.Filter(known.String())
	if !ok || unknown.In(argv.Join(c.Scripts(), "").Text) {
		p.print(unknown.Output + "\n")
		return undecided
	}
	if !c.Has("q") {
		p.print(found + unclear.String())
	}
	if found == "" && unknown.In(text) {
		return undecided
	}
	return p.exists(found != "")
}

// filter plays a program such as cut on text that is known.
func filter(p *process, name string, args []string) status {
	c := command.ReadWords(name, args)
	text := p.input(argv.Texts(c.Reads))
	result, ok := c.Filter(text)
	if !ok || unknown.In(text+strings.Join(args, "")) {
		return p.unplayed(c)
	}
	p.print(result)
	return succeeded
}
