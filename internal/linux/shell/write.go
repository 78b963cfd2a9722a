package shell

import (
	"cmp"
	"path"
	"strings"
)

// noteWrites records the files that a common program changes.
func (p process) noteWrites(call Call) {
	var targets []Value
	w := Write{By: &call, Text: Unknown}
	switch call.Name {
	case "tee", "sponge":
		targets, w.Content, w.Text = call.Files(), call.Input.Choice, call.Input
		w.Appends = call.HasFlag("a append")
	case "touch", "rm", "truncate", "mkdir":
		_, targets = reader.Mixed(call.Args, "m s mode size")
		w.Removes = call.Name == "rm"
	case "sed":
		if call.HasFlag("i in-place") {
			targets = call.Files()
		}
	case "dd":
		w.Content = call.Input.Choice
		for _, arg := range call.Args {
			if name, ok := strings.CutPrefix(arg.Text, "of="); ok {
				targets = append(targets, arg.part(name))
			} else if name, ok := strings.CutPrefix(arg.Text, "if="); ok {
				w.Content = NotChosen
				p.copyFrom(&w, arg.part(name))
			}
		}
	case "cp", "mv", "install", "ln", "rsync":
		targets = p.copied(call, &w)
	case "tar", "unzip":
		targets = p.unpacked(call, &w)
	case "curl", "wget":
		targets = saved(call)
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
	for _, w.Path = range targets {
		p.write(w)
	}
}

// copyFrom adds a file to what a write is made of.
func (p process) copyFrom(w *Write, source Value) {
	if choice := p.contentOf(source).Choice; choice > w.Content {
		w.Content, w.From = choice, p.absolute(source)
	}
}

// copyOptions holds the options that take a value.
var copyOptions = map[string]string{
	"install": "m o g t mode owner group target-directory", "cp": "t target-directory", "mv": "t target-directory",
	"ln": "t target-directory", "rsync": "e exclude include",
}

// copied returns the files that cp or the like makes.
func (p process) copied(call Call, w *Write) (targets []Value) {
	flags, sources := reader.Mixed(call.Args, copyOptions[call.Name])
	if call.Name == "install" && flags.Has("d directory") || len(sources) == 0 {
		return sources
	}
	target := flags.Value("t target-directory")
	intoDir := target.Text != ""
	if !intoDir {
		target, sources = sources[len(sources)-1], sources[:len(sources)-1]
	}
	for _, source := range sources {
		p.copyFrom(w, source)
	}
	exact := flags.Has("T no-target-directory") || call.Name == "ln" && flags.Has("n no-dereference") && !p.isDir(target)
	w.Replaces = exact && (call.Name != "cp" || flags.Has("remove-destination"))
	if exact || !intoDir && !p.isDir(target) && !strings.HasSuffix(target.Text, "/") {
		return []Value{target}
	}
	for _, source := range sources {
		name := source.part(path.Base(source.Text))
		if name.Text == "." || call.Name == "rsync" && strings.HasSuffix(source.Text, "/") {
			name = Unknown
		}
		targets = append(targets, inside(target, name))
	}
	return targets
}

// unpacked returns the files that an archive of the caller's becomes, if the command names a directory for them.
func (p process) unpacked(call Call, w *Write) []Value {
	dir := call.Option("d")
	flags, operands := reader.Mixed(call.Args, "C directory f file d")
	archive := nth(operands, 0)
	if call.Name == "tar" {
		dir, archive = flags.Value("C directory"), cmp.Or(flags.Value("f file"), Literal("-"))
		letters := nth(call.Args, 0)
		traditional := !letters.isOption() && strings.Contains(letters.Text, "x")
		if traditional && strings.Contains(letters.Text, "f") {
			archive = nth(operands, 1)
		}
		if !traditional && !flags.Has("x extract") {
			return nil
		}
	}
	p.copyFrom(w, archive)
	if dir.Text == "" || w.Content == NotChosen {
		return nil
	}
	return []Value{inside(dir, Unknown)}
}

func inside(dir, name Value) Value {
	return dir.part(strings.TrimSuffix(dir.Text, "/")).Plus(Literal("/")).Plus(name)
}

func (p process) isDir(name Value) bool {
	name = p.absolute(name)
	if p.Tree == nil || !name.Known() {
		return false
	}
	f := p.Tree.Stat(name.Text)
	return f != nil && f.IsDir()
}
