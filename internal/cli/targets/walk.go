package targets

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/imgharden/imgharden/internal/base/userfile"
)

// filesBelow returns the regular files below a directory that git does not ignore. It does not ask
// git, which runs what a repository's config names.
func filesBelow(ctx context.Context, dir string) (files []string, err error) {
	root := userfile.Canonical(dir)
	patterns := patternsAbove(root)
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		full := filepath.Join(root, name)
		ignored := name != "." && gitignore.NewMatcher(patterns).Match(elementsOf(full), entry.IsDir())
		switch {
		case entry.IsDir() && (ignored || entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir():
			patterns = append(patterns, patternsIn(full)...)
		case !ignored:
			if info, err := os.Stat(full); err == nil && info.Mode().IsRegular() {
				files = append(files, filepath.Join(dir, name))
			}
		}
		return ctx.Err()
	})
	return files, err
}

func elementsOf(path string) []string { return strings.Split(filepath.ToSlash(path), "/") }

// patternsAbove returns the patterns from the top of the repository down to a directory's parent.
// It returns none if they ignore the directory itself, which the user has asked for.
func patternsAbove(dir string) (patterns []gitignore.Pattern) {
	for at := dir; !isTopOfRepository(at); {
		if at == filepath.Dir(at) {
			return nil
		}
		at = filepath.Dir(at)
		patterns = slices.Concat(patternsIn(at), patterns)
	}
	if gitignore.NewMatcher(patterns).Match(elementsOf(dir), true) {
		return nil
	}
	return patterns
}

func isTopOfRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

func patternsIn(dir string) (patterns []gitignore.Pattern) {
	content, _ := userfile.ReadRegular(filepath.Join(dir, ".gitignore"), nil) // Without it, more is judged.
	for line := range strings.Lines(string(userfile.Text(content))) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, elementsOf(dir)))
		}
	}
	return patterns
}
