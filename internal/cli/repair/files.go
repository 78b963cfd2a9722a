package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/privilege/scriptfix"
	"github.com/imgharden/imgharden/internal/secret"
)

// maxScript is below a builder's limit for one line, and so below the kernel's for one argument.
const maxScript = 60 << 10

// A script collects the shell commands that turn one tree into another.
type script struct {
	*writer
	before, after *rootfs.Tree
	commands      []string
	// cleared holds the paths that were removed, and copied the links that gave way to a copy.
	cleared, copied []string
	err             error
}

// commandsOf returns the commands that do what the layer after the lowest ones does, if there is one.
func (w *writer) commandsOf(ctx context.Context, image *inspect.Image, lowest int, remove []string) ([]string, error) {
	before, err := rootfs.Merge(image.Layers[:lowest], image.Tree.Limits)
	if err != nil {
		return nil, err
	}
	var s *script
	err = image.RunUntilLoaded(ctx, func() error {
		s = &script{writer: w, before: before, after: image.Tree}
		for _, name := range remove {
			s.run("rm", "-rf", name)
		}
		for _, l := range image.Layers[lowest:] {
			s.follow(l.Entries)
		}
		return s.err
	})
	switch {
	case err != nil:
		return nil, err
	case len(s.commands) > 0 && (before.Stat("/bin/sh") == nil || w.sketch != nil && !w.sketch.HasShell()):
		return nil, errors.New("the image is not known to have /bin/sh for RUN")
	case len(strings.Join(s.commands, " && ")) > maxScript:
		return nil, errors.New("the repair is too long for one RUN")
	}
	return s.commands, nil
}

func (s *script) follow(entries []layer.Entry) {
	for _, e := range entries {
		if e.Kind == layer.Whiteout && s.before.Lstat(e.Path) != nil || e.Kind == layer.Opaque {
			s.clear(e.Path)
		}
	}
	for _, e := range entries {
		if f := s.after.Lstat(e.Path); f != nil && (e.Kind == layer.Node || e.Kind == layer.HardLink) {
			s.change(f)
		}
	}
}

func (s *script) fail(name string, err error) {
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("%s: %w", secret.Mask(name), err)
	}
}

// run adds a command whose last argument is a path.
func (s *script) run(words ...string) {
	s.commands = append(s.commands, s.quote(words[len(words)-1], words...))
}

// amend is [script.run] for a file that is there already. Where the real build may lack it, there is then nothing to close.
func (s *script) amend(words ...string) {
	last := len(words) - 1
	if !s.mayLack(words[last]) {
		s.run(words...)
		return
	}
	for _, name := range s.sketch.PlacesOf(words[last]) {
		command := s.quote(name, append(words[:last:last], name)...)
		s.commands = append(s.commands, "if "+s.quote(name, "test", "-e", name)+"; then "+command+"; fi")
	}
}

func (s *script) mayLack(name string) bool {
	return s.sketch != nil && s.before.Lstat(name) != nil && !below(name, s.cleared) &&
		!s.sketch.SurelyHas(name) && name != "/etc/passwd" && name != "/etc/group"
}

func (s *script) quote(name string, words ...string) string {
	for _, word := range words {
		if strings.Contains(word, "\x00") || strings.HasSuffix(word, "\n") {
			s.fail(name, errUnprintable)
		}
	}
	if holdsSecret("", strings.Join(words, " ")) {
		s.fail(name, errSecret)
	}
	s.changed = append(s.changed, name)
	// A tab does no harm in a file, and a script that is indented with tabs must stay legible.
	if text := strings.ReplaceAll(strings.Join(words, " "), "\t", " "); report.Safe(text) == text {
		return strings.Join(argv.Quote(words...), " ")
	}
	return report.Quote(words)
}

func (s *script) clear(name string) {
	if !below(name, s.cleared) {
		places := []string{name}
		if s.sketch != nil {
			places = s.sketch.PlacesOf(name)
		}
		for _, place := range places {
			s.run("rm", "-rf", place)
		}
		s.cleared = append(s.cleared, name)
	}
}

func below(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return rootfs.Within(name, dir) })
}

// current returns what the commands so far have left at the path of f, and the file that has its content.
func (s *script) current(f *rootfs.File) (layer.Meta, *rootfs.File) {
	name := f.Path()
	old := s.before.Lstat(name)
	switch {
	case old == nil || below(name, s.cleared):
		return layer.Meta{}, nil
	case old.IsLink() && !f.IsLink() && s.isCopy(f):
		target := s.before.Stat(name)
		s.run("rm", name)
		s.run("cp", "-RP", target.Path(), name)
		s.run("chmod", "-R", "u=rwX,go=rX,a-s", name)
		old = target
		s.copied = append(s.copied, name)
	case !below(name, s.copied):
		return *old.Meta, old
	}
	if old.IsDir() || old.Mode&0o111 != 0 {
		return layer.Meta{Mode: old.Mode.Type() | 0o755, Link: old.Link}, old
	}
	return layer.Meta{Mode: 0o644}, old
}

// isCopy reports whether f took the place of a link to its like.
func (s *script) isCopy(f *rootfs.File) bool {
	target := s.before.Stat(f.Path())
	return target != nil && target.Mode.Type() == f.Mode.Type() && (f.IsDir() || s.sameContent(target, f))
}

func (s *script) sameContent(old, f *rootfs.File) bool {
	if old.Size != f.Size || f.Size == 0 {
		return old.Size == f.Size
	}
	oldSums, err := s.before.Sums(old.Path())
	s.fail(f.Path(), err)
	sums, err := s.after.Sums(f.Path())
	s.fail(f.Path(), err)
	return oldSums == sums
}

func (s *script) change(f *rootfs.File) {
	name := f.Path()
	meta, old := s.current(f)
	if old != nil && (meta.Mode.Type() != f.Mode.Type() || f.IsLink() && meta.Link != f.Link) {
		s.clear(name)
		meta = layer.Meta{}
		old = nil
	}
	switch {
	case old == nil && f.IsDir():
		s.run("mkdir", "-p", name)
	case old == nil && f.IsLink():
		s.run("ln", "-s", "--", f.Link, name)
	case old == nil && !f.Mode.IsRegular():
		s.fail(name, errUnprintable)
	case s.atSource[name]:
	case old == nil && s.originalOf(name) != nil:
		original := s.originalOf(name)
		s.run("cp", original.Path(), name)
		if !s.sameContent(original, f) {
			s.changeContent(original, f)
		}
	case old == nil, f.Mode.IsRegular() && !s.sameContent(old, f):
		s.changeContent(old, f)
	}
	s.changeRights(meta, old, f)
}

// originalOf returns the script of which a path is root's own copy, or nil.
func (s *script) originalOf(name string) *rootfs.File {
	if original, isCopy := strings.CutPrefix(name, scriptfix.CopyDir); isCopy {
		return s.before.Stat(original)
	}
	return nil
}

// changeRights names only the bits that change in a file that is there, so that a mode which is
// tighter in the real build than here is never widened.
func (s *script) changeRights(meta layer.Meta, old, f *rootfs.File) {
	name := f.Path()
	mode := meta.Mode
	// Any chown clears a file's capabilities and its setuid bit, so the image needs no setcap.
	// The group's bits of any chmod mask an access list.
	reset := !maps.Equal(meta.Xattrs, f.Xattrs) && old != nil && !below(name, s.copied)
	reset = reset || meta.UID != f.UID || meta.GID != f.GID
	if reset {
		s.amend("chown", "-h", s.ownerOf(f), name)
	}
	if reset && !f.IsDir() {
		mode &^= f.Mode & (fs.ModeSetuid | fs.ModeSetgid)
	}
	switch {
	case f.IsLink():
	case old == nil || reset && meta.Xattrs[rootfs.XattrACL] != "":
		s.run("chmod", modeSpec(f, meta.Mode), name)
	case mode != f.Mode:
		s.amend("chmod", modeChange(mode, f.Mode), name)
	}
}

// ownerOf uses names in a sketch, whose IDs are only a guess.
func (s *script) ownerOf(f *rootfs.File) string {
	user := strconv.Itoa(f.UID)
	group := strconv.Itoa(f.GID)
	if s.sketch == nil || f.UID == 0 && f.GID == 0 {
		return user + ":" + group
	}
	accounts, err := account.Load(s.after)
	if err != nil {
		s.fail(f.Path(), err)
		return ""
	}
	if u, ok := accounts.UserByID(f.UID); ok {
		user = u.Name
	}
	if g, ok := accounts.GroupByID(f.GID); ok {
		group = g.Name
	}
	return user + ":" + group
}

// modeChange returns the symbolic mode that turns one mode into another, such as go-w.
func modeChange(from, to fs.FileMode) string {
	return strings.Join(append(modeClauses("-", from&^to), modeClauses("+", to&^from)...), ",")
}

func modeClauses(operator string, bits fs.FileMode) (clauses []string) {
	previous := ""
	for i, class := range []struct {
		name, special string
		bit           fs.FileMode
	}{{"u", "s", fs.ModeSetuid}, {"g", "s", fs.ModeSetgid}, {"o", "t", fs.ModeSticky}} {
		letters := strings.ReplaceAll(bits.Perm().String()[1+3*i:4+3*i], "-", "")
		if bits&class.bit != 0 {
			letters += class.special
		}
		if letters != "" && letters == previous {
			clauses[len(clauses)-1] = strings.Replace(clauses[len(clauses)-1], operator, class.name+operator, 1)
		} else if letters != "" {
			clauses = append(clauses, class.name+operator+letters)
		}
		previous = letters
	}
	return clauses
}

// modeSpec has five digits where a directory is to lose a special bit, as GNU's chmod would else keep it.
func modeSpec(f *rootfs.File, old fs.FileMode) string {
	digits := fmt.Sprintf("%04o", f.Header("").Mode&0o7777)
	if f.IsDir() && old&^f.Mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		return "0" + digits
	}
	return digits
}

// changeContent edits single lines where it can. That shows less of the file, and survives other changes to it.
func (s *script) changeContent(old, f *rootfs.File) {
	name := f.Path()
	content, err := s.after.ReadFile(name)
	s.fail(name, err)
	if old != nil {
		previous, err := s.before.ReadFile(old.Path())
		s.fail(name, err)
		edits, added, ok := lineEdits(name, string(previous), string(content))
		if ok && len(edits) > 0 && s.sketch != nil && s.sketch.Lacks("sed") {
			s.fail(name, errors.New("the image has no sed on its PATH to edit it; run fix on the built image"))
		}
		if ok {
			for _, edit := range edits {
				s.amend("sed", "-i", "-E", edit, name)
			}
			if added != "" {
				s.print(added, ">>", name)
			}
			return
		}
	}
	if s.sketch != nil && old != nil && !s.sketch.SurelyHas(name) {
		s.fail(name, errors.New("only the built image shows all that it holds"))
	}
	if s.sketch != nil && old == nil && !s.sketch.BaseIsKnown() && !strings.Contains(name, "imgharden") {
		s.fail(name, errors.New("the base may have this file already"+openBase))
	}
	if holdsSecret(name, string(content)) || layer.IsAccountFile(name) && old != nil {
		s.fail(name, errSecret)
	}
	s.print(string(content), ">", name)
}

func (s *script) print(text, operator, name string) {
	body, terminated := strings.CutSuffix(text, "\n")
	words := []string{`printf '%s\n'`}
	if !terminated {
		words[0] = `printf '` + strings.Repeat(`%s\n`, strings.Count(body, "\n")) + `%s'`
	}
	for line := range strings.SplitSeq(body, "\n") {
		words = append(words, s.quote(name, line))
	}
	separator := " "
	if len(words) > 2 {
		separator = " \\\n      "
	}
	s.commands = append(s.commands, strings.Join(append(words, operator+" "+s.quote(name, name)), separator))
}
