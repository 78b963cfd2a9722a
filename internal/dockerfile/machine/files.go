package machine

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

var filePrograms = map[string]program{
	"cp mv install ln": transfer, "find": find, "chmod chown chgrp": changeRights, "setcap": setCapabilities,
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
	systemDirs := []string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}
	if resolved := m.Stat(path.Dir(name)); resolved != nil && slices.Contains(systemDirs, resolved.Path()) {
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
		hasExtension := path.Ext(name[1:]) != "" && path.Ext(name) != ".d" && path.Base(name)[0] != '.'
		looksLikeFile := isFile || strings.HasSuffix(path.Dir(name), "bin") || hasExtension
		if f := p.assume(name, !looksLikeFile); recursive {
			files = slices.AppendSeq(files, f.Walk())
		} else {
			files = append(files, f)
		}
	}
	p.steps += len(files) / 64
	return files
}

// transfer plays cp, mv, install and ln.
func transfer(p *process, name string, args []string) status {
	c := command.ReadWords(name, args)
	if c.Copy == nil { // install -d
		for _, w := range c.Writes {
			p.MakeDir(path.Dir(p.abs(w.Path.Text)), p.owner)
			p.installAs(p.MakeDir(p.abs(w.Path.Text), p.owner), append(c.Changes, command.Change{})[0])
		}
		return succeeded
	}
	target := p.abs(c.Copy.Target.Text)
	c.Copy.Exact = c.Has("T no-target-directory") || c.Copy.Exact && p.Lstat(target).IsLink()
	for _, pair := range c.Copy.Pairs(p.Stat(target).IsDir()) {
		from := pair.From.Text
		to := p.abs(pair.To.Text)
		switch {
		case strings.ContainsAny(from, "*?"): // a pattern that matched nothing that is known
		case c.Copy.Links:
			p.link(from, to, c.Has("s symbolic") && !c.Has("r relative"))
		default:
			p.copy(c, from, to)
		}
	}
	return succeeded
}

func (p *process) copy(c command.Command, name, to string) {
	from := p.abs(name)
	p.ExpectTool(to)
	p.assumeDir(path.Dir(to))
	switch source := p.Stat(from); {
	case from == to:
	case c.Name == "install":
		p.Remove(to)
		p.write(to, p.content(name), false)
		if f := p.Stat(to); f != nil {
			p.installAs(f, c.Copy.Rights)
		}
	case source == nil, !source.IsDir() && p.Stat(to) != nil && !c.Copy.Preserves:
		p.write(to, p.content(name), false)
	case c.Copy.Moves:
		if !source.IsDir() {
			p.Remove(to)
		}
		p.Copy(p.FS, p.Lstat(from), to, nil)
		p.remove(from)
	case c.Copy.Preserves:
		p.Copy(p.FS, source, to, nil)
	default:
		for _, f := range p.Copy(p.FS, source, to, &p.owner) {
			p.SetMode(f, f.Mode.Perm()&^fs.FileMode(p.umask))
		}
	}
}

// link takes a symbolic link for near enough to a hard one.
func (p *process) link(target, name string, verbatim bool) {
	if !verbatim {
		target = p.abs(target)
	}
	if target != "" && p.abs(target) != name {
		p.assumeDir(path.Dir(name))
		p.Symlink(target, name, p.owner)
	}
}

func (p *process) installAs(f *memfs.File, rights command.Change) {
	p.SetOwner(f, p.Owner(rights.OwnerSpec(), f.Owner()))
	p.SetMode(f, 0o755)
	p.Chmod(f, rights.Mode.Text)
}

// find plays a search whose every test can be decided.
func find(p *process, _ string, args []string) status {
	search, ok := command.ParseFind(argv.Literals(args...))
	if !ok || unknown.In(strings.Join(args, " ")) {
		return p.unknownProgram()
	}
	result := succeeded
	for _, action := range search.Actions {
		switch files, sure := p.found(search, action); {
		case !sure:
			return p.unknownProgram()
		case action.Name == "-delete":
			result = p.forEach(files, []string{"rmdir", "{}"})
		case len(action.Command) > 0:
			result = p.forEach(files, argv.Texts(action.Command))
		default:
			for _, f := range files {
				p.print(f.Path() + "\n")
			}
		}
	}
	return result
}

// found returns the files that come to an action of find's, and whether that is certain.
func (p *process) found(search *command.Find, action *command.FindAction) (files []*memfs.File, sure bool) {
	for _, name := range search.Tops {
		top := p.Stat(p.abs(name.Text))
		if top == nil {
			continue
		}
		for f := range top.Walk() {
			below := strings.TrimPrefix(f.Path(), strings.TrimSuffix(top.Path(), "/"))
			depth := strings.Count(below, "/")
			entry := command.FindEntry{Path: f.Path(), Depth: depth, Type: command.TypeOf(f.Mode), Mode: &f.Mode}
			reached, sure := search.Reaches(action, entry)
			if reached && !sure {
				return nil, false
			}
			if reached {
				files = append(files, f)
			}
		}
	}
	p.steps += len(files) / 64
	return files, true
}

// forEach runs a command once, with the files in the place of {}.
func (p *process) forEach(files []*memfs.File, words []string) status {
	at := slices.Index(words, "{}")
	if at < 0 || len(files) == 0 {
		return assumedOK
	}
	names := make([]string, len(files))
	for i, f := range slices.Backward(files) {
		names[len(files)-1-i] = f.Path()
	}
	return p.execute(slices.Concat(words[:at], names, words[at+1:]))
}
