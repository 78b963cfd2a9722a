// Package worktree lists the files of a checkout as git does: those that are tracked, and the others
// that are not ignored. It does not ask git, which runs what a repository's config names.
package worktree

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/imgharden/imgharden/internal/base/userfile"
)

// An Entry is a file or a link, or with Err a directory that could not be listed.
type Entry struct {
	Name string
	Err  error
}

// Files returns what lies below a directory, in lexical order. It enters nested repositories, and takes
// of node_modules only what is tracked. A directory that is itself ignored is listed all the same.
func Files(ctx context.Context, dir string) ([]Entry, error) {
	root := userfile.Canonical(dir)
	if _, err := os.ReadDir(root); err != nil {
		return nil, err
	}
	var w walker
	w.walk(ctx, dir, placeOf(root))
	return w.entries, ctx.Err()
}

// IsTop reports whether a directory is the top of a repository.
func IsTop(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// A place is a directory as one repository sees it.
type place struct {
	// path starts at the top, and is empty there.
	path     string
	patterns []pattern
	ignored  bool
	// tracked holds the files in the index, and the directories above them.
	tracked map[string]bool
	// takesAll is set if the index could not be read, so that any file may be tracked.
	takesAll bool
}

// placeOf returns a directory with the patterns of those above it.
func placeOf(dir string) place {
	top := dir
	for !IsTop(top) {
		if top == filepath.Dir(top) {
			return place{}
		}
		top = filepath.Dir(top)
	}
	p := repositoryAt(top)
	relative, _ := filepath.Rel(top, dir)
	for name := range strings.SplitSeq(filepath.ToSlash(relative), "/") {
		if name != "." {
			p = p.withPatternsOf(filepath.Join(top, p.path)).child(name, true)
		}
	}
	if p.ignored {
		p.ignored = false
		p.patterns = nil
	}
	return p
}

func repositoryAt(top string) place {
	gitDir := filepath.Join(top, ".git")
	if link, err := userfile.ReadRegular(gitDir, nil); err == nil { // A submodule or a second work tree.
		gitDir = under(top, strings.TrimPrefix(string(link), "gitdir:"))
	}
	common := gitDir
	if link, err := userfile.ReadRegular(filepath.Join(gitDir, "commondir"), nil); err == nil {
		common = under(gitDir, string(link))
	}
	tracked, err := readIndex(filepath.Join(gitDir, "index"))
	return place{
		patterns: readPatterns(filepath.Join(common, "info", "exclude"), ""),
		tracked:  tracked, takesAll: err != nil && !errors.Is(err, fs.ErrNotExist),
	}
}

func under(dir, name string) string {
	name = filepath.FromSlash(strings.TrimSpace(name))
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func readIndex(name string) (map[string]bool, error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fs.ErrInvalid
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var decoded index.Index
	if err := index.NewDecoder(bufio.NewReader(file)).Decode(&decoded); err != nil {
		return nil, err
	}
	tracked := map[string]bool{}
	for _, entry := range decoded.Entries {
		for name := entry.Name; !tracked[name]; name = path.Dir(name) {
			tracked[name] = true
		}
	}
	return tracked, nil
}

func (p place) withPatternsOf(dir string) place {
	p.patterns = slices.Concat(p.patterns, readPatterns(filepath.Join(dir, ".gitignore"), p.path))
	return p
}

func (p place) child(name string, isDir bool) place {
	p.path = path.Join(p.path, name)
	p.ignored = p.ignored || !p.takesAll && ignores(p.patterns, p.path, isDir) || isDir && name == "node_modules"
	return p
}

type walker struct{ entries []Entry }

func (w *walker) walk(ctx context.Context, dir string, p place) {
	children, err := os.ReadDir(dir)
	if err != nil {
		w.entries = append(w.entries, Entry{dir, err})
	}
	p = p.withPatternsOf(dir)
	for _, entry := range children {
		name := filepath.Join(dir, entry.Name())
		child := p.child(entry.Name(), entry.IsDir())
		switch {
		case ctx.Err() != nil:
			return
		case entry.Name() == ".git", child.ignored && !p.tracked[child.path]:
		case entry.IsDir() && IsTop(name):
			w.walk(ctx, name, repositoryAt(name))
		case entry.IsDir():
			w.walk(ctx, name, child)
		case entry.Type().IsRegular(), entry.Type() == fs.ModeSymlink:
			w.entries = append(w.entries, Entry{Name: name})
		}
	}
}
