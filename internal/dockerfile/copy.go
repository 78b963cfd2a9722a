package dockerfile

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/patternmatcher"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
)

// A transfer is a COPY or an ADD.
type transfer struct {
	instructions.SourcesAndDest
	from, chown, chmod string
	exclude            []string
	parents, add       bool
}

var (
	remoteSource = regexp.MustCompile(`^(\w+://|git@)`)
	archiveName  = regexp.MustCompile(`\.(tar(\.\w+)?|tgz|txz|tbz2?|git)$`)
)

// expandTransfer fills in the variables, and leaves the instruction's own lists as they are.
func (s *stage) expandTransfer(t *transfer) (err error) {
	t.SourcePaths = slices.Clone(t.SourcePaths)
	t.SourceContents = slices.Clone(t.SourceContents)
	for _, flag := range []*string{&t.chown, &t.chmod} {
		*flag, err = s.word(*flag)
		if err != nil {
			return err
		}
	}
	if err := t.ExpandRaw(func(text string) (string, error) { return expandDocument(text, s.vars) }); err != nil {
		return err
	}
	return t.Expand(s.word)
}

func (s *stage) copy(ctx context.Context, t transfer) error {
	if err := s.expandTransfer(&t); err != nil {
		return err
	}
	excluded, err := patternmatcher.New(t.exclude)
	if err != nil {
		return err
	}
	from, err := s.source(ctx, t.from)
	if err != nil {
		return err
	}
	s.ExpectTool(s.abs(t.DestPath))
	c := copier{stage: s, transfer: t, source: from, excluded: excluded}
	if t.chown != "" {
		// Without a group, a builder takes the number of the user for that of the group.
		owner := s.Owner(t.chown, memfs.Owner{})
		if !strings.Contains(t.chown, ":") {
			owner.GID = owner.UID
		}
		c.owner = &owner
	}
	for _, name := range t.SourcePaths {
		c.copyNamed(name)
	}
	for _, document := range t.SourceContents {
		f := c.create(c.target(document.Path))
		s.Write(f, document.Data)
		c.finish(f)
	}
	return nil
}

// A copier carries out one transfer.
type copier struct {
	*stage
	transfer
	source   *source
	excluded *patternmatcher.PatternMatcher
	// owner is nil if the files keep theirs.
	owner *memfs.Owner
}

func (c copier) intoDir() bool {
	return strings.HasSuffix(c.DestPath, "/") || path.Base(c.DestPath) == "." || c.Stat(c.abs(c.DestPath)).IsDir()
}

// target returns where a file goes.
func (c copier) target(name string) string {
	if c.intoDir() {
		return path.Join(c.abs(c.DestPath), path.Base(name))
	}
	return c.abs(c.DestPath)
}

func (c copier) newOwner() memfs.Owner { return *cmp.Or(c.owner, &memfs.Owner{}) }

func (c copier) create(name string) *memfs.File {
	if !c.Lstat(name).IsDir() {
		c.Remove(name)
	}
	return c.Create(name, 0o644, c.newOwner())
}

func (c copier) finish(files ...*memfs.File) {
	for _, f := range files {
		if f != nil && c.owner != nil {
			c.SetOwner(f, *c.owner)
		}
		if f != nil {
			c.Chmod(f, c.chmod)
		}
	}
}

func (c copier) copyNamed(name string) {
	if c.add && archiveName.MatchString(name) {
		c.Doubt() // a builder would unpack it
		c.MakeDir(c.abs(c.DestPath), c.newOwner())
	}
	if c.add && remoteSource.MatchString(name) {
		c.finish(c.Download(name, c.target(name)))
		return
	}
	files := c.source.match(name)
	for _, f := range files {
		c.finish(c.CopyOnly(c.wanted, c.source.FS, f, c.placeOf(name, f), c.owner)...)
	}
	if len(files) == 0 && !hasWildcard(name) {
		c.assume(name)
	}
}

func (c copier) wanted(name string) bool {
	excluded, _ := c.excluded.MatchesOrParentMatches(name)
	return !excluded
}

func (c copier) placeOf(name string, f *memfs.File) string {
	switch pivot, _, hasPivot := strings.Cut(name, "/./"); {
	case c.parents && hasPivot:
		return path.Join(c.abs(c.DestPath), strings.TrimPrefix(f.Path(), path.Join("/", pivot)))
	case c.parents:
		return path.Join(c.abs(c.DestPath), f.Path())
	case f.IsDir():
		return c.abs(c.DestPath)
	case hasWildcard(name):
		return c.target(f.Name())
	}
	return c.target(name)
}

// assume stands in for a source that only the real build has. It may be a file or a directory.
func (c copier) assume(name string) {
	if c.from == "" {
		c.source.context.miss(c.Now.Line)
	}
	if strings.HasSuffix(name, "/") || path.Base(name) == "." {
		if !c.Stat(c.abs(c.DestPath)).IsDir() {
			c.finish(c.MakeDir(c.abs(c.DestPath), c.newOwner()))
		}
		return
	}
	target := c.target(name)
	if c.Stat(target).IsDir() {
		return
	}
	if existing := c.Stat(target); existing != nil && path.Dir(existing.Path()) == "/etc" {
		c.Doubt() // without its accounts or its sudoers, nothing could be judged
		return
	}
	f := c.create(target)
	f.Opaque = true
	if strings.HasSuffix(path.Dir(target), "bin") || path.Ext(target) == ".sh" {
		c.SetMode(f, 0o755)
	}
	c.finish(f)
}

func hasWildcard(name string) bool { return strings.ContainsAny(name, "*?[") }
