package agent

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// A loader builds one Policy, with the steps that all agents share.
type loader struct {
	*Policy
	tree    *rootfs.Tree
	account Account
	// repaired loads what is only skipped for a reason that a repair removes.
	repaired bool

	// opened lists the names that the agent reads.
	opened []string
	// doubt is why no tool can be judged, and loss why a tool may be on although a file denies it.
	doubt, loss string
	// slips are judged once all files are read. meant returns the changes that deny what an entry
	// would have, had the agent read it under key, and none if the policy denies that anyway.
	slips []slip
	meant func(key string, n *document.Node) []need
	// values counts those of all the files so far.
	values int64
	err    error
}

// A failure is what an agent does about a file that it cannot use.
type failure bool

const (
	skips failure = false
	stops failure = true
)

// A format is how an agent treats one kind of file.
type format struct {
	document.Syntax
	unreadable, invalid failure
	// check returns the first thing that the agent's schema refuses.
	check func(root *document.Node) *document.SyntaxError
	// defaults marks settings that the account can override, which alone are no policy.
	defaults bool
}

// A file is a policy file. One that is absent or does not load has an empty document.
type file struct {
	*document.Document
	path   string
	exists bool
	// broken says that its text is not understood, and so must not be changed.
	broken bool
}

func (l *loader) run() {
	l.Tools = map[deny.Word]Status{}
	l.protect(l.Dir)
	l.load(l)
	l.heedVersions()
	l.judgeSlips()
	slices.Sort(l.Protected)
	l.Protected = slices.Compact(l.Protected)
	if l.tree.Lstat(l.Dir) == nil && len(l.Files) == 0 {
		l.Protected = nil
	}
	for word, status := range l.Tools {
		switch {
		case status.State != On || status.Unenforceable:
		case l.loss != "":
			status.Cause = l.loss
		case len(l.Files) == 0:
			status.Cause = "there is no managed policy"
		}
		l.Tools[word] = status
	}
	for _, class := range Words() {
		if tools := l.Offers.Members(class); len(tools) > 0 {
			l.Tools[class] = l.sumUp(tools)
		}
	}
	if l.doubt != "" {
		l.Doubt(l.doubt)
	}
}

// abort keeps the first error, which fails the whole load.
func (l *loader) abort(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *loader) protect(names ...string) {
	l.Protected = append(l.Protected, names...)
}

// protectNamed protects the absolute path that a setting holds, if it holds one.
func (l *loader) protectNamed(setting *document.Node) {
	if setting.Is(document.String) && path.IsAbs(setting.Text) {
		l.protect(setting.Text)
	}
}

// protectTree protects a directory and all that is in it.
func (l *loader) protectTree(dir string) {
	dir = rootfs.Join(l.account.Cwd, dir)
	l.protect(dir)
	if top := l.tree.Stat(dir); top != nil {
		for f := range top.Walk() {
			l.protect(f.Path())
		}
	}
}

// skip records a file that the agent looks for and does not load. A relative name is in the policy directory.
func (l *loader) skip(name string, kind format) *file {
	name = rootfs.Join(l.Dir, name)
	l.protect(name)
	l.opened = append(l.opened, name)
	if !kind.defaults && l.tree.Lstat(name) != nil {
		l.Files = append(l.Files, name)
	}
	return &file{Document: document.New(kind.Syntax), path: l.tree.Resolve(name), exists: l.tree.Stat(name) != nil, broken: true}
}

// open reads one file as the agent would. A relative name is in the policy directory.
func (l *loader) open(name string, kind format) *file {
	name = rootfs.Join(l.Dir, name)
	f := l.skip(name, kind)
	if !f.exists {
		f.broken = l.obstructed(name)
		if kind.unreadable == stops {
			l.readable(name, rootfs.Read, stops) // a closed directory hides that the file is absent
		}
		return f
	}
	parsed := l.parse(name, kind)
	// Text that does not parse may be no policy at all, so no repair opens it to readers.
	if parsed != nil && l.readable(name, rootfs.Read, kind.unreadable) {
		f.Document = parsed
		f.broken = false
		l.noteDuplicates(f)
	}
	return f
}

func (l *loader) parse(name string, kind format) *document.Document {
	at := edit.Location{Path: l.tree.Resolve(name)}
	if !l.tree.Stat(name).Mode.IsRegular() {
		l.fail(Problem{Location: at, Advice: "put the policy file in its place"}, kind.invalid, "it is not a regular file")
		return nil
	}
	content, err := l.tree.ReadFile(name)
	if err != nil {
		l.doubt = name + " was not read"
		if !errors.Is(err, layer.ErrPending) {
			l.abort(err)
		}
		return nil
	}
	l.values += limit.CountValues(content)
	if err := l.tree.Limits.Check(limit.Values, l.values); err != nil {
		l.abort(fmt.Errorf("%s: %w", name, err))
		return nil
	}
	parsed, invalid := document.Parse(content, kind.Syntax)
	if invalid == nil && kind.check != nil {
		invalid = kind.check(parsed.Node)
	}
	if invalid != nil {
		at.Line = invalid.Line
		advice := fmt.Sprintf("fix the file, or replace it with --policy %s=FILE", l.Name)
		l.fail(Problem{Location: at, Advice: advice}, kind.invalid, invalid.Reason)
		return nil
	}
	return parsed
}

// list returns the paths in a directory of drop-ins that the agent tries, in order.
func (l *loader) list(dir, extension string) (names []string) {
	l.protect(dir)
	if l.tree.Stat(dir) == nil {
		l.obstructed(dir)
	}
	l.noteStrayDropIns(dir)
	for _, f := range l.tree.ReadDir(dir) {
		switch {
		case f.IsDir():
		case strings.HasSuffix(f.Name, extension):
			names = append(names, path.Join(dir, f.Name))
		default:
			l.unread(f, "its name does not end in "+extension, !strings.HasPrefix(f.Name, "."))
		}
	}
	if len(names) > 0 && !l.readable(dir, rootfs.Read|rootfs.Execute, skips) {
		l.Files = append(l.Files, names...)
		return nil
	}
	return names
}

// obstructed reports a link or file that stands where an absent name or one of its directories would be.
func (l *loader) obstructed(name string) bool {
	for way := name; way != "/"; way = path.Dir(way) {
		f := l.tree.Lstat(way)
		target := l.tree.Stat(way)
		switch {
		case f == nil:
			continue
		case target == nil:
			l.fail(Problem{Location: edit.Location{Path: f.Path()}, Advice: "remove the link, or put the policy where it leads"},
				skips, "it is a link that leads nowhere")
		case !target.IsDir():
			l.fail(Problem{
				Location: edit.Location{Path: f.Path()}, Advice: "put a directory in its place",
				Key: l.Title + " runs without this policy: it is not a folder",
			}, skips, "it is not a directory")
		default:
			return false
		}
		return true
	}
	return false
}

// fail records that a file or directory does not load.
func (l *loader) fail(p Problem, outcome failure, cause string) {
	if outcome == stops {
		effect := cmp.Or(l.stopsWith, "will not start")
		p.Message = fmt.Sprintf("%s %s: %s", l.Title, effect, cause)
		l.doubt = cmp.Or(l.doubt, fmt.Sprintf("it %s because of %s", effect, p.Path))
	} else {
		p.Message = fmt.Sprintf("%s runs without this policy: %s", l.Title, cause)
		l.loss = cmp.Or(l.loss, fmt.Sprintf("%s is not loaded: %s", p.Path, cause))
	}
	// One closed directory hides several files.
	same := func(known Problem) bool { return known.Location == p.Location && known.Message == p.Message }
	if !slices.ContainsFunc(l.Problems, same) {
		l.report(p)
	}
}

// patch returns the edits that meet the needs.
func patch(needs []need) ([]edit.Edit, error) {
	var (
		edits   []edit.Edit
		files   []*file
		changes = map[*file][]document.Change{}
	)
	for _, n := range needs {
		if changes[n.file] == nil {
			files = append(files, n.file)
		}
		if !slices.ContainsFunc(changes[n.file], func(c document.Change) bool { return reflect.DeepEqual(c, n.Change) }) {
			changes[n.file] = append(changes[n.file], n.Change)
		}
	}
	for _, f := range files {
		more, err := f.patch(changes[f])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.path, err)
		}
		edits = append(edits, more...)
	}
	return edits, nil
}

func (f *file) patch(changes []document.Change) ([]edit.Edit, error) {
	if f.broken {
		return nil, errors.New("it does not load, and only its author knows what it should say")
	}
	splices, err := f.Patch(changes)
	if !f.exists {
		return []edit.Edit{edit.WriteFile{Path: f.path, Content: string(edit.Apply(nil, splices)), Mode: 0o644}}, err
	}
	edits := make([]edit.Edit, len(splices))
	for i, splice := range splices {
		splice.Path = f.path
		edits[i] = splice
	}
	return edits, err
}

// place names where a value stands, for a cause.
func (f *file) place(n *document.Node) string { return fmt.Sprintf("%s:%d", f.path, n.Line) }

func on(cause string, needs ...need) Status { return Status{State: On, Cause: cause, needs: needs} }

func off(cause string) Status { return Status{State: Off, Cause: cause} }
