package shell

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
)

// effects records what the table says that a call does.
func (p process) effects(call *Call) {
	p.installs = p.installs || call.Installs
	if call.Helpers {
		p.search("env") // it stands for any of the system's programs
	}
	for _, source := range call.Obeys {
		p.obey(call.Name, source)
	}
	for _, w := range call.Writes {
		p.programWrites(call, w)
	}
	if call.Copy != nil {
		p.copies(call)
	}
	for _, change := range call.Changes {
		p.change(call, change)
	}
	if call.Account != nil {
		p.changeAccounts(call)
	}
}

// inHome returns the paths that one of the table's stands for, and the variable that leads there.
func (p process) inHome(name Value) (paths []Value, variable string) {
	rest, ok := strings.CutPrefix(name.Text, "~/")
	if !ok {
		return []Value{name}, ""
	}
	for _, home := range p.get("HOME").texts().words() {
		if home.Text == "" {
			home = argv.Literal(p.site.User.Home)
		}
		paths = append(paths, home.Inside(name.Part(rest)))
	}
	return paths, "HOME"
}

func (p process) obey(program string, source command.Source) {
	how := Settings
	if source.Perhaps {
		how = Importable
	}
	paths, variable := p.inHome(source.Path)
	for _, name := range paths {
		if source.Perhaps {
			name = p.absolute(name).Checked()
		}
		for _, file := range p.locateCode("the settings of "+program, name, how, variable) {
			if !source.Alone {
				p.mentions(file)
			}
		}
	}
}

// absolutePath finds paths in settings of any format, but not in an address.
var absolutePath = regexp.MustCompile(`(?:^|[\s="'!])(/[\w@+.-][\w@+./-]*)`)

// MentionedPaths returns the absolute paths in a text of settings, outside its comments.
func MentionedPaths(text string) (names []string) {
	for line := range strings.Lines(text) {
		setting, _, _ := strings.Cut(line, "#")
		for _, match := range absolutePath.FindAllStringSubmatch(setting, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// mentions notes the paths that a file of settings names, since what the program does with them is not known.
func (p process) mentions(file string) {
	if p.Agent == nil || p.isAgent() || p.isOpen(file) || p.isStock(file) {
		return
	}
	if f := p.Tree.Stat(file); len(p.written(file)) == 0 && (f == nil || !f.Mode.IsRegular() || f.Size > maxSettings) {
		return
	}
	for _, text := range p.stored(file).words() {
		if !text.Trusted() && len(p.written(file)) > 0 {
			p.escape("the settings in "+file, text)
		}
		for _, name := range MentionedPaths(text.Text) {
			if f := p.Tree.Stat(name); f == nil || !f.IsSticky() {
				p.load(name, Importable, "")
			}
		}
	}
}

// maxSettings tells settings from the packages and archives that a program also obeys.
const maxSettings = 64 << 10

func (p process) isStock(file string) bool {
	return p.Packages != nil && len(p.written(file)) == 0 && p.Tree.Stat(file) != nil && p.Packages.Unchanged(file)
}

func (p process) programWrites(call *Call, w command.Write) {
	step := Write{By: call, How: w.How, Text: w.Text, Spelt: call.spells(w.Path)}
	if w.Text.Text == "" {
		step.Text = argv.Blur(argv.Unknown, Value{Downloaded: call.Output == command.Download})
	}
	switch {
	case w.From.Text == "":
	case isStandardInput(w.From):
		step.Text = p.input
	default:
		step.Text = argv.Blur(step.Text, p.originOf(p.absolute(w.From), ""))
		if step.Text.Chosen() {
			step.From = p.absolute(w.From)
		}
	}
	if w.Path.Shape == argv.FileName && w.How.HasContent() {
		step.Text = argv.Blur(step.Text, argv.Unknown)
		step.MayLink = true
	}
	paths, variable := p.inHome(w.Path)
	p.noteUse(variable)
	for _, step.Path = range paths {
		if !p.write(&step) || !w.How.HasContent() {
			continue
		}
		if w.From == w.Path && step.Path.Known() && !step.Text.Chosen() { // an edit in place
			p.revise(step.Path.Text, func(text Value) Value { return p.filter(call, text) })
		} else {
			p.store(step)
		}
	}
}

// write records a step with its absolute path, and reports whether that is a file of the container.
func (p process) write(w *Write) bool {
	if _, isPipe := p.vars[pipeFact+w.Path.Text]; isPipe || w.Path.Text == "" {
		return false
	}
	w.Path = p.absolute(w.Path)
	if isDevice(w.Path) {
		return false
	}
	if w.Site == (Site{}) {
		w.Site = p.here()
	}
	w.NoLinks = p.noLinks(w.Path, w.Enters)
	p.Writes = append(p.Writes, *w)
	switch {
	case w.How == command.Remove:
		p.removed(w)
	case w.MayLink:
		p.forget(w.Path)
	}
	if mask := p.get(umaskVar).text(); w.How != command.Remove && mask.Text != "" && !w.MayLink {
		p.change(w.By, command.Change{Path: w.Path, Mode: modeUnder(mask), KeepsLink: true})
	}
	return p.Tree != nil && path.IsAbs(w.Path.Text)
}

func isDevice(name Value) bool {
	clean := path.Clean(name.Text)
	isStream := strings.HasPrefix(clean, "/dev/") && !rootfs.Within(clean, "/dev/shm") || strings.HasPrefix(clean, "/proc/1/fd/")
	return (isStream || strings.HasPrefix(clean, "/proc/self/fd/")) && name.Trusted()
}

// modeUnder returns the write permissions that a umask leaves to a new file.
func modeUnder(mask Value) Value {
	bits, err := strconv.ParseUint(mask.Text, 8, 9)
	if err != nil {
		return argv.Blur(mask)
	}
	return argv.Literal(strconv.FormatUint(0o666&^bits, 8))
}

// removed notes that rm leaves no link. It leaves a directory, unless it recurses or its failure ends the script.
func (p process) removed(w *Write) {
	switch {
	case w.By.Name != "rm" || !w.User.IsRoot():
	case w.By.Has("r R recursive"), p.get(errexitVar).text() == on && !p.tested:
		p.learn(w.Path, emptied)
	default:
		p.learn(w.Path, noLink)
	}
}

// store keeps what a write leaves in its file.
func (p process) store(w Write) {
	dir, name := path.Split(w.Path.Text)
	switch {
	case !w.Path.Known() && name == hole && !strings.Contains(dir, hole):
		p.files.add(path.Join(p.Tree.Resolve(dir), hole), version{text: argv.Blur(w.Text)})
	case !w.Path.Known():
	case w.How == command.Append:
		p.revise(w.Path.Text, func(text Value) Value { return text.Plus(w.Text) })
	default:
		p.files.add(p.Tree.Resolve(w.Path.Text), version{text: w.Text})
	}
}

func (p process) copies(call *Call) {
	cp := call.Copy
	isDir := p.isDir(cp.Target) && !p.knows(path.Clean(p.absolute(cp.Target).Text), emptied)
	for _, pair := range cp.Pairs(isDir) {
		to := p.absolute(pair.To)
		from := p.absolute(pair.From)
		if cp.Links && call.Has("s symbolic") && !path.IsAbs(pair.From.Text) && pair.From.Prefix() != "" {
			from = to.Part(path.Dir(to.Text)).Inside(pair.From)
		}
		step := Write{
			By: call, Path: to, How: cp.How, Enters: !cp.Exact && pair.To == cp.Target && !cp.IntoDir,
			MayLink: cp.Links || cp.Recursive || call.Has("d P no-dereference"),
			Spelt:   call.Name != "rsync" && !call.Has("t target-directory"),
		}
		p.copy(step, from, isStandardInput(pair.From) || p.vars[pipeFact+pair.From.Text] != nil)
		if cp.Moves {
			p.write(&Write{By: call, Path: from, How: command.Remove, Spelt: true})
		}
		if rights := cp.Rights; !rights.IsZero() {
			rights.Path = to
			p.change(call, rights)
		}
	}
}

func (p process) copy(step Write, from Value, isStream bool) {
	cp := step.By.Copy
	isTree := cp.Recursive && (p.isDir(from) || p.Tree != nil && p.Tree.Stat(from.Text) == nil && len(p.written(from.Text)) == 0)
	suffix := ""
	if isTree || cp.Links {
		suffix = rootfs.Below
	}
	step.Text = argv.Blur(argv.Unknown, p.originOf(from, suffix))
	if step.Text.Chosen() {
		step.From = from
	} else {
		step.Text = argv.Blur(append(p.written(from.Text).words(), step.Text)...)
	}
	if isStream {
		step.Text = argv.Blur(step.Text, p.input, p.contentOf(from).blur())
	}
	if isTree && !cp.Moves {
		entry := command.AnyEntry
		if step.Path.Origin == argv.FromLaunch && !step.Text.Chosen() { // as for a glob in a directory that the launch names
			entry.Origin = argv.FromLaunch
		}
		step.Path = step.Path.Inside(entry)
		step.Enters = false
	}
	if !p.write(&step) {
		return
	}
	if step.Text.Chosen() || isStream || !from.Known() {
		p.store(step)
		return
	}
	if name := strings.TrimSuffix(step.Path.Text, "/"+hole); !strings.Contains(name, hole) {
		name = p.Tree.Resolve(name)
		if isTree || cp.Links && p.isDir(from) {
			name = path.Join(name, hole)
		}
		p.files.add(name, version{copyOf: path.Clean(from.Text)})
	}
}

func (p process) change(by *Call, change command.Change) {
	if change.Path.Text == "" {
		return
	}
	spelt := by != nil && (by.spells(change.Path) || by.Copy != nil) && !change.FollowsAll
	change.Path = p.absolute(change.Path)
	step := Change{Site: p.here(), Change: change, By: by, NoLinks: p.noLinks(change.Path, false), Spelt: spelt}
	if change.Owner.Chosen() {
		step.Owners = []User{{}}
	} else if change.Owner.Text != "" {
		step.Owners = p.users(change.Owner)
	}
	p.Changes = append(p.Changes, step)
}
