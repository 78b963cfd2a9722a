package machine

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

var filePrograms = map[string]program{
	"cp mv install": transfer, "ln": link, "find": find,
	"chmod": changeMode, "chown chgrp": changeOwner, "setcap": setCapabilities,
	"rm unlink rmdir": func(p *process, program string, args []string) status {
		o, names := getopt(args, "")
		for _, name := range names {
			f := p.Lstat(p.abs(name))
			if name != "" && (!f.IsDir() || o.Has("r R recursive") || program == "rmdir" && len(f.Children()) == 0) {
				p.remove(p.abs(name))
			}
		}
		return succeeded
	},
	"mkdir": func(p *process, _ string, args []string) status {
		o, names := getopt(args, "m mode")
		for _, name := range names {
			if !p.Stat(p.abs(name)).IsDir() {
				p.MakeDir(path.Dir(p.abs(name)), p.owner)
				dir := p.MakeDir(p.abs(name), p.owner)
				p.SetMode(dir, fs.FileMode(0o777&^p.umask))
				p.Chmod(dir, o.Value("m mode"))
			}
		}
		return succeeded
	},
	"touch truncate": func(p *process, program string, args []string) status {
		o, names := getopt(args, "s size d t r")
		for _, name := range names {
			if p.Stat(p.abs(name)) == nil || program == "truncate" && o.Value("s size") == "0" {
				p.write(p.abs(name), "", false)
			}
		}
		return succeeded
	},
}

func (m *Machine) remove(name string) {
	if !m.doubtful() {
		m.Remove(name)
	}
}

// assumeDir makes a directory that the real build must have had, or it would have failed.
// In a home it is taken to be the account's, and anywhere else root's.
func (m *Machine) assumeDir(name string) *memfs.File {
	return m.MakeDir(name, m.likelyOwner(name))
}

func (m *Machine) likelyOwner(name string) memfs.Owner {
	if elements := strings.Split(name, "/"); len(elements) > 2 && elements[1] == "home" {
		if home := m.Stat("/home/" + elements[2]); home != nil {
			return home.Owner()
		}
	}
	return memfs.Owner{}
}

// assume returns the file that a command names. The real build has it, or it would have failed.
func (m *Machine) assume(name string, dir bool) *memfs.File {
	if f := m.Stat(name); f != nil {
		return f
	}
	if dir {
		return m.assumeDir(name)
	}
	if resolved := m.Stat(path.Dir(name)); resolved != nil && slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, resolved.Path()) {
		m.ship(path.Join(resolved.Path(), path.Base(name)), 0o755)
		if m.Stat(name) != nil {
			return m.Stat(name)
		}
	}
	mode := fs.FileMode(0o644)
	if strings.HasSuffix(path.Dir(name), "bin") {
		mode = 0o755
	}
	f := m.Create(name, mode, m.likelyOwner(name))
	f.Opaque = true
	return f
}

// targets returns the files that chmod or chown acts on. Without a sign that the name is a file, a
// missing one is taken for a directory.
func (p *process) targets(names []string, recursive, isFile bool) (files []*memfs.File) {
	for _, name := range names {
		name = p.abs(name)
		if p.Stat(name) == nil && (p.exact || strings.ContainsAny(name, "*?") || strings.HasPrefix(name, "/dev/")) {
			continue
		}
		looksLikeFile := isFile || strings.HasSuffix(path.Dir(name), "bin") || path.Ext(name[1:]) != "" && path.Ext(name) != ".d" && path.Base(name)[0] != '.'
		if f := p.assume(name, !looksLikeFile); recursive {
			files = slices.AppendSeq(files, f.Walk())
		} else {
			files = append(files, f)
		}
	}
	p.steps += len(files) / 64
	return files
}

// destinations pairs the sources of cp, mv, install or ln with the paths that they get.
func (p *process) destinations(o options, operands []string) (pairs [][2]string) {
	target, intoDir := o.Value("t target-directory"), true
	if target == "" && len(operands) > 1 {
		target, operands = lastOf(operands), operands[:len(operands)-1]
		replacesLink := o.Has("n") && p.Lstat(p.abs(target)).IsLink()
		intoDir = !o.Has("T no-target-directory") && !replacesLink &&
			(len(operands) > 1 || strings.HasSuffix(target, "/") || p.Stat(p.abs(target)).IsDir())
	}
	for _, source := range operands {
		to := p.abs(target)
		if intoDir {
			to = path.Join(to, path.Base(source))
		}
		if !strings.ContainsAny(source, "*?") { // a pattern that matched nothing that is known
			pairs = append(pairs, [2]string{source, to})
		}
	}
	return pairs
}

func transfer(p *process, program string, args []string) status {
	o, operands := getopt(args, "t target-directory m mode o owner g group S")
	if program == "install" && o.Has("d directory") {
		for _, name := range operands {
			p.MakeDir(path.Dir(p.abs(name)), p.owner)
			p.installAs(p.MakeDir(p.abs(name), p.owner), o)
		}
		return succeeded
	}
	for _, pair := range p.destinations(o, operands) {
		from, to := p.abs(pair[0]), pair[1]
		p.ExpectTool(to)
		p.assumeDir(path.Dir(to))
		switch source := p.Stat(from); {
		case from == to:
		case program == "install":
			p.Remove(to)
			p.write(to, p.content(pair[0]), false)
			if f := p.Stat(to); f != nil {
				p.installAs(f, o)
			}
		case source == nil, program == "cp" && !source.IsDir() && p.Stat(to) != nil && !o.Has("p a"):
			p.write(to, p.content(pair[0]), false)
		case program == "mv":
			if !source.IsDir() {
				p.Remove(to)
			}
			p.Copy(p.FS, p.Lstat(from), to, nil)
			p.remove(from)
		case o.Has("p a preserve archive"):
			p.Copy(p.FS, source, to, nil)
		default:
			for _, f := range p.Copy(p.FS, source, to, &p.owner) {
				p.SetMode(f, f.Mode.Perm()&^fs.FileMode(p.umask))
			}
		}
	}
	return succeeded
}

func (p *process) installAs(f *memfs.File, o options) {
	if o.Has("o owner g group") {
		p.SetOwner(f, p.Owner(strings.TrimSuffix(o.Value("o owner")+":"+o.Value("g group"), ":"), f.Owner()))
	}
	p.SetMode(f, 0o755)
	p.Chmod(f, o.Value("m mode"))
}

func link(p *process, _ string, args []string) status {
	o, operands := getopt(args, "t target-directory")
	for _, pair := range p.destinations(o, operands) {
		target := pair[0]
		if !o.Has("s symbolic") || o.Has("r relative") { // a symbolic link is near enough to a hard one
			target = p.abs(target)
		}
		if target != "" && p.abs(target) != pair[1] {
			p.assumeDir(path.Dir(pair[1]))
			p.Symlink(target, pair[1], p.owner)
		}
	}
	return succeeded
}

// find knows the forms that strip setuid bits, fix modes and delete files by name.
func find(p *process, _ string, args []string) status {
	first := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if first < 1 || unknown.In(strings.Join(args, " ")) {
		return p.unknownProgram()
	}
	var files []*memfs.File
	for _, name := range args[:first] {
		if top := p.Stat(p.abs(name)); top != nil {
			files = slices.AppendSeq(files, top.Walk())
		}
	}
	p.steps += len(files) / 64
	for args = args[first:]; len(args) > 0; args = args[1:] {
		switch test := args[0]; {
		case test == "-xdev":
		case test == "-delete":
			return p.forEach(files, []string{"rmdir", "{}"})
		case test == "-exec" && len(args) > 2:
			return p.forEach(files, args[1:len(args)-1])
		case len(args) > 1 && fileTest(test, args[1]) != nil:
			passes := fileTest(test, args[1])
			files, args = slices.DeleteFunc(files, func(f *memfs.File) bool { return !passes(f) }), args[1:]
		default:
			return p.unknownProgram()
		}
	}
	for _, f := range files {
		p.print(f.Path() + "\n")
	}
	return succeeded
}

func fileTest(name, value string) func(*memfs.File) bool {
	switch {
	case name == "-type" && (value == "f" || value == "d"):
		return func(f *memfs.File) bool { return !f.IsLink() && f.IsDir() == (value == "d") }
	case name == "-name":
		return func(f *memfs.File) bool {
			matched, _ := path.Match(value, f.Name())
			return matched
		}
	case name == "-perm" && len(value) > 1 && strings.ContainsAny(value[:1], "/+-"):
		bits := applyMode(0, value[1:], false)
		return func(f *memfs.File) bool { return f.Mode&bits == bits || value[0] != '-' && f.Mode&bits != 0 }
	}
	return nil
}

// forEach runs a command once, with the files in the place of {}.
func (p *process) forEach(files []*memfs.File, command []string) status {
	at := slices.Index(command, "{}")
	if at < 0 || len(files) == 0 {
		return presumed
	}
	names := make([]string, len(files))
	for i, f := range slices.Backward(files) {
		names[len(files)-1-i] = f.Path()
	}
	return p.execute(slices.Concat(command[:at], names, command[at+1:]))
}
