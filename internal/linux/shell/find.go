package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

// nul stands for the zero byte that ends a name after find -print0.
const nul = "\x04"

// find follows the actions of find for each file that may come to them.
func (p process) find(call *Call) {
	search, ok := command.ParseFind(call.Args)
	call.Modelled = ok
	if !ok {
		return
	}
	for _, action := range search.Actions {
		for _, top := range search.Tops {
			if top.Text != "" { // which names no file, and not the working directory
				p.findIn(call, search, action, top)
			}
		}
	}
}

func (p process) findIn(call *Call, search *command.Find, action *command.FindAction, top Value) {
	w := walker{process: p, search: search, action: action, top: top}
	w.walk()
	name := pathFact + path.Clean(p.absolute(top).Text)
	before := p.get(name)
	if !search.FollowsLinks && !w.takesLinkAtTop {
		p.learn(top, noLink) // or else find would not have come here
	}
	switch action.Name {
	case "-delete":
		for _, file := range w.found {
			p.write(&Write{By: call, Path: file, How: command.Remove})
		}
	case "-exec", "-execdir":
		for _, file := range w.found {
			p.subshell(func(p process) status {
				if action.Name == "-execdir" {
					p.vars[cwdVar] = one(p.absolute(file).Part(path.Dir(p.absolute(file).Text)))
				}
				return p.either(skip, func(p process) status { return p.execute(replaceMarker(action.Command, "{}", file)) })
			})
		}
	default:
		p.printEach(w.listing())
	}
	p.vars[name] = before
}

// A walker gathers the files below one directory that come to an action.
type walker struct {
	process
	search *command.Find
	action *command.FindAction
	top    Value

	found []Value
	// takesLinkAtTop says that the action would be run on the directory if it were a link.
	takesLinkAtTop bool
	// unsure says that a test could not be decided, and links that one of the files is a link.
	unsure, links bool
	// shared says that the agent can change something below the top.
	shared bool
}

func (w *walker) walk() {
	top := w.absolute(w.top)
	var f *rootfs.File
	if top.Known() && w.Tree != nil {
		f = w.Tree.Stat(top.Text)
	}
	w.takesLinkAtTop = w.reaches(command.FindEntry{Path: w.top.Text, Type: 'l'})
	if f == nil { // a mount or an earlier step may supply it
		w.unsure = true
		if w.reaches(command.FindEntry{Path: w.top.Text, Type: 'd'}) {
			w.found = append(w.found, w.top)
		}
		w.addUnknown(w.top, 0, w.originOf(top, rootfs.Below))
		return
	}
	w.shared = w.isOpen(top.Text + rootfs.Below)
	w.visit(f, w.top, 0)
	for _, name := range w.WrittenFiles(path.Join(top.Text, "*")) {
		if !w.shared && w.reaches(command.FindEntry{Path: name, Depth: 1}) {
			w.found = append(w.found, argv.Literal(name))
			w.unsure = true
		}
	}
	if known := slices.DeleteFunc(slices.Clone(w.found), func(v Value) bool { return !v.Known() }); len(known) > maxMatches {
		w.found = slices.DeleteFunc(w.found, func(v Value) bool { return v.Known() && v != w.top })
		rest := Value{Text: hole, Shape: argv.RealFile}
		if w.links {
			rest.Shape = argv.FileName
		}
		w.found = append(w.found, w.top.Inside(rest))
	}
}

func (w *walker) reaches(entry command.FindEntry) bool {
	reached, sure := w.search.Reaches(w.action, entry)
	w.unsure = w.unsure || reached && !sure
	return reached
}

func (w *walker) visit(f *rootfs.File, name Value, depth int) {
	entry := command.FindEntry{Path: name.Text, Depth: depth, Type: command.TypeOf(f.Mode), Mode: &f.Mode}
	entry.OwnedBy = func(user Value) (owned, sure bool) {
		users := w.users(user)
		return users[0].UID == f.UID, len(users) == 1 && users[0].Name != "" && len(w.Changes) == 0
	}
	if w.search.FollowsLinks && f.IsLink() { // where it leads is not walked
		entry.Type = 0
		w.addUnknown(name, depth, argv.Unknown)
	}
	if w.reaches(entry) {
		w.found = append(w.found, name)
		w.links = w.links || f.IsLink()
	}
	if !f.IsDir() || !w.search.Descends(depth) {
		return
	}
	if w.shared && w.isOpen(f.Path()) {
		w.addUnknown(name, depth, argv.Anything)
		return
	}
	children := f.Children()
	w.steps += len(children) / 64
	if w.steps > maxSteps {
		w.step()
		return
	}
	for _, child := range children {
		w.visit(child, name.Inside(argv.Literal(child.Name)), depth+1)
	}
}

// addUnknown adds one word for all entries of a directory that somebody else fills, in the narrowest shape that the tests show.
func (w *walker) addUnknown(dir Value, depth int, filler Value) {
	if !w.search.Descends(depth) {
		return
	}
	entry := func(kind byte, agents bool) command.FindEntry {
		return command.FindEntry{Depth: depth + 1, Deeper: true, Type: kind, OwnedBy: func(user Value) (owned, sure bool) {
			users := w.users(user)
			if w.Agent == nil || len(users) != 1 || users[0].Name == "" {
				return false, false
			}
			isAgent := w.Agent.Is(users[0])
			return agents && isAgent, agents || isAgent
		}}
	}
	name := Value{Text: hole, Origin: filler.Origin}
	switch {
	case w.search.FollowsLinks:
		dir = dir.Inside(Value{Text: hole, Origin: filler.Origin, Shape: argv.FileName})
		name.Shape = argv.FileName
	case w.reaches(entry('l', true)):
		name.Shape = argv.FileName
	case w.reaches(entry('l', false)):
		name.Shape = argv.ForeignFile
	case w.reaches(entry('f', true)), w.reaches(entry('d', true)), w.reaches(entry('f', false)), w.reaches(entry('d', false)):
		name.Shape = argv.RealFile
	default:
		return
	}
	w.found = append(w.found, dir.Inside(name))
}

// listing returns what -print or -print0 prints.
func (w *walker) listing() options {
	end := newline
	if w.action.Name == "-print0" {
		end = argv.Literal(nul)
	}
	var text Value
	for _, name := range w.found {
		if !name.Trusted() && end == newline || w.action.Name == "-printf" { // a name can hold a newline, and so another path
			name = argv.Blur(name, argv.Unknown)
		}
		text = text.Plus(name).Plus(end)
	}
	switch {
	case text.Text == "" && !w.Plain:
		return anyOf(text, argv.Launched)
	case w.unsure:
		return anyOf(text, Value{})
	}
	return one(text)
}

func replaceMarker(words []Value, marker string, by Value) []Value {
	words = slices.Clone(words)
	for i, word := range words {
		if parts := strings.Split(word.Text, marker); marker != "" && len(parts) > 1 {
			words[i] = word.Part(parts[0])
			for _, part := range parts[1:] {
				words[i] = words[i].Plus(by).Plus(word.Part(part))
			}
		}
	}
	return words
}
