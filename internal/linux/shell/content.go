package shell

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

// files holds what the traced steps have put at each path, beside what the image has there. Any
// branch may have been taken, so each path has a few versions.
type files map[string][]version

// A version is a text, or else the name of the file that was copied. That is read only on demand,
// since it may cost a second read of a layer.
type version struct {
	text   Value
	copyOf string
}

const maxVersions = 8

func (f files) add(name string, v version) {
	switch all := f[name]; {
	case slices.Contains(all, v):
	case len(all) >= maxVersions:
		f[name] = []version{{text: argv.Blur(argv.Unknown, v.text, all[0].text)}}
	default:
		f[name] = append(slices.Clip(all), v)
	}
}

// Texts returns the contents that the steps may leave in a file, as far as they spell them out.
func (t *Trace) Texts(name string) (texts []Value) {
	for _, v := range t.files[name] {
		if v.copyOf != "" {
			v.text = argv.Unknown
		}
		texts = append(texts, v.text)
	}
	return texts
}

// WrittenFiles returns the paths that the steps give content, which match a pattern.
func (t *Trace) WrittenFiles(pattern string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		if ok, _ := path.Match(pattern, name); ok && !strings.Contains(name, hole) {
			names = append(names, name)
		}
	}
	return names
}

// enginesOwn holds what an engine puts into every container.
var enginesOwn = strings.Fields("/dev /proc /sys /.dockerenv /run/.containerenv /etc/hosts /etc/hostname /etc/resolv.conf")

func isEngines(name string) bool {
	return slices.ContainsFunc(enginesOwn, func(own string) bool { return rootfs.Within(path.Clean(name), own) })
}

func isStandardInput(name Value) bool {
	return slices.Contains([]string{"-", "/dev/stdin", "/dev/tty", "/dev/fd/0", "/proc/self/fd/0"}, name.Text)
}

// contentOf returns what reading a file gives.
func (p process) contentOf(name Value) options {
	if isStandardInput(name) {
		return one(p.input)
	}
	if content, ok := p.vars[pipeFact+name.Text]; ok {
		return content
	}
	name = p.absolute(name)
	if origin := p.originOf(name, ""); origin.Chosen() || !name.Known() {
		return one(origin)
	}
	return p.stored(name.Text)
}

// originOf says who decides a file's content, without reading it. Suffix may be [rootfs.Below].
func (p process) originOf(name Value, suffix string) Value {
	switch {
	case path.IsAbs(name.Text) && p.isOpen(name.Pattern()+suffix):
		p.Reads = append(p.Reads, Input{p.site, name})
		return argv.Anything
	case name.Chosen():
		return argv.Blur(name, argv.Unknown)
	case name.Trusted():
		return argv.Launched
	case p.Agent != nil && name.Shape == argv.AnyText: // it may be any file
		return argv.Anything.Checked()
	}
	return argv.Unknown
}

// stored returns what the image and the steps so far may have at a path.
func (p process) stored(name string) (all options) {
	switch {
	case name == "/dev/null":
		return one(Value{})
	case isEngines(name):
		return one(argv.Launched)
	case p.Tree == nil:
		return one(argv.Unknown)
	}
	all = p.written(name)
	text, err := p.Tree.ReadFile(name)
	switch {
	case err == nil && !slices.Contains(text, 0):
		p.steps += len(text) >> 12
		return one(argv.Literal(string(text))).or(all)
	case !errors.Is(err, fs.ErrNotExist):
		return all.or(one(argv.Unknown))
	case len(all) > 0:
		return all
	case p.Plain && !p.Tree.IsMounted(name):
		return one(Value{})
	}
	return one(argv.Launched)
}

// written returns what the steps so far may have put at a path.
func (p process) written(name string) (all options) {
	if len(p.files) == 0 || p.Tree == nil {
		return nil
	}
	name = p.Tree.Resolve(name)
	for _, v := range p.files[name] {
		all = all.or(p.versionText(v))
	}
	for dir := name; dir != "/" && path.IsAbs(dir); {
		dir = path.Dir(dir)
		for _, v := range p.files[path.Join(dir, hole)] { // a whole tree was put there
			if v.copyOf != "" {
				v.copyOf = path.Join(v.copyOf, strings.TrimPrefix(name, dir))
			}
			if v.copyOf == "" || p.Tree.Stat(v.copyOf) != nil {
				all = all.or(p.versionText(v))
			}
		}
	}
	return all
}

func (p process) versionText(v version) options {
	if v.copyOf == "" {
		return one(v.text)
	}
	p.depth += maxDepth / 4
	if p.depth > maxDepth { // files were copied in a circle
		return nil
	}
	return p.stored(v.copyOf)
}

// latest returns the versions of a file that a further change builds on.
func (p process) latest(name string) options {
	if all := p.written(name); len(all) > 0 {
		return all
	}
	if p.Tree.Stat(name) == nil {
		return one(Value{})
	}
	return p.stored(name)
}

// revise replaces the latest versions of a file.
func (p process) revise(name string, change func(Value) Value) {
	changed := p.latest(name).eachText(change)
	name = p.Tree.Resolve(name)
	delete(p.files, name)
	for _, text := range changed.words() {
		p.files.add(name, version{text: text})
	}
}

// isOpen reports whether the agent can change a file that matches a pattern.
func (p process) isOpen(pattern string) bool {
	return p.Agent != nil && path.IsAbs(pattern) && p.Agent.CanChange(pattern)
}

// absolute returns a path as seen from the current directory. One that starts with any text may be absolute.
func (p process) absolute(name Value) Value {
	if strings.HasPrefix(name.Text, "/") || strings.HasPrefix(name.Text, hole) && name.Shape == argv.AnyText {
		return name
	}
	cwd := p.get(cwdVar).text()
	if name.Text == "." {
		return cwd
	}
	return cwd.Inside(name.Part(strings.TrimPrefix(name.Text, "./")))
}

func (p process) isDir(name Value) bool {
	name = p.absolute(name)
	if p.Tree == nil || !name.Known() {
		return false
	}
	f := p.Tree.Stat(name.Text)
	return f != nil && f.IsDir()
}
