package dockerfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
)

// The bounds of what is read from a context. Shallow files come first, as settings and keys lie there.
const (
	maxContextFiles = 20_000
	maxContextFile  = 1 << 20
	maxContextBytes = 32 << 20
)

// A buildContext is the directory that COPY reads, as far as it was asked for. No link leads out of it.
type buildContext struct {
	*memfs.FS
	root    *os.Root
	drafts  userfile.Drafts
	ignored *patternmatcher.PatternMatcher
	// seen holds the directories that were listed and the files that were read.
	seen         map[*memfs.File]bool
	files, bytes int
	// partial says that some files were left out, and missing holds the lines that name one which is not there.
	partial bool
	missing []int
}

func (f *File) openContext() (*buildContext, error) {
	c := &buildContext{FS: memfs.New(nil), drafts: f.Drafts, seen: map[*memfs.File]bool{}}
	var err error
	c.ignored, err = f.readIgnoreFile()
	if err != nil {
		return nil, err
	}
	c.root, err = os.OpenRoot(f.Context)
	return c, err
}

// readIgnoreFile takes the first that exists, in the order of BuildKit and then of Podman.
func (f *File) readIgnoreFile() (*patternmatcher.PatternMatcher, error) {
	inContext := func(name string) string { return filepath.Join(f.Context, name) }
	for _, name := range []string{f.Path + ".dockerignore", inContext(".dockerignore"), inContext(".containerignore")} {
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxContextFile {
			continue
		}
		matcher, err := readPatterns(name)
		if err != nil {
			return nil, fault.WithHint(fmt.Errorf("%s: %w", name, err), "a build would stop there too: correct the file")
		}
		return matcher, nil
	}
	return patternmatcher.New(nil)
}

func readPatterns(name string) (*patternmatcher.PatternMatcher, error) {
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	return patternmatcher.New(patterns)
}

func (c *buildContext) miss(line int) {
	if !slices.Contains(c.missing, line) {
		c.missing = append(c.missing, line)
	}
}

// open returns the file that name leads to, and lists each directory on the way.
func (c *buildContext) open(name string) *memfs.File {
	for c.list(c.Nearest(name)) {
	}
	return c.Stat(name)
}

// load reads files and all below them.
func (c *buildContext) load(queue []*memfs.File) {
	for ; len(queue) > 0; queue = append(queue[1:], queue[0].Children()...) {
		switch f := queue[0]; {
		case f.IsDir() && c.files > maxContextFiles:
			c.partial = true
		case f.IsDir():
			c.list(f)
		case f.Mode.IsRegular() && !c.seen[f]:
			c.read(f)
		}
	}
}

// list adds the entries of a directory, and reports whether that was still to do.
func (c *buildContext) list(dir *memfs.File) bool {
	if !dir.IsDir() || c.seen[dir] {
		return false
	}
	c.seen[dir] = true
	entries, err := fs.ReadDir(c.root.FS(), cmp.Or(dir.Path()[1:], "."))
	c.partial = c.partial || err != nil
	for _, entry := range entries {
		name := filepath.ToSlash(filepath.Join(dir.Path(), entry.Name()))
		ignored, _ := c.ignored.MatchesOrParentMatches(name[1:])
		info, err := entry.Info()
		c.files++
		switch {
		case ignored && (!entry.IsDir() || !c.ignored.Exclusions()): // a pattern with ! may bring back what lies below
		case err != nil:
			c.partial = true
		case entry.Type() == fs.ModeSymlink:
			target, _ := c.root.Readlink(name[1:])
			c.Symlink(cmp.Or(filepath.ToSlash(target), "."), name, memfs.Owner{})
		case entry.IsDir(), entry.Type().IsRegular():
			c.Create(name, modeOf(info), memfs.Owner{})
		}
	}
	return true
}

// modeOf follows the builder's client, which makes up the modes that Windows lacks.
func modeOf(info fs.FileInfo) fs.FileMode {
	if filepath.Separator == '\\' {
		return info.Mode().Type() | 0o755
	}
	return info.Mode()
}

func (c *buildContext) read(f *memfs.File) {
	c.seen[f] = true
	content, err := c.content(f.Path()[1:])
	if err != nil {
		f.Opaque = true
		c.partial = true
		return
	}
	source := filepath.Join(c.root.Name(), f.Path())
	if draft, ok := c.drafts.Of(source); ok {
		content = draft
	}
	c.bytes += len(content)
	c.Write(f, string(content))
	f.Source = source
}

func (c *buildContext) content(name string) ([]byte, error) {
	file, err := c.root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > int64(min(maxContextFile, maxContextBytes-c.bytes)) {
		return nil, errors.New("the file is too large")
	}
	return io.ReadAll(io.LimitReader(file, maxContextFile))
}
