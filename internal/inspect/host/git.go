package host

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

const gitFiles = "git's hooks and config"

// A Repository is where git keeps what belongs to a working tree.
type Repository struct {
	// Dir holds HEAD and the index, and Common all else. They differ for a linked worktree.
	Dir, Common string
}

// RepositoryAt returns the repository whose working tree starts at dir, or which dir itself is.
// It runs no git, since the files may be an agent's.
func RepositoryAt(dir string, limits limit.Set) (Repository, bool) {
	gitDir := path.Join(dir, ".git")
	if link, ok := strings.CutPrefix(readText(gitDir, limits), "gitdir: "); ok {
		gitDir = launch.HostPath(dir, link)
	} else if !exists(gitDir) {
		return Repository{dir, dir}, exists(path.Join(dir, "HEAD")) && exists(path.Join(dir, "objects"))
	}
	return Repository{gitDir, launch.HostPath(gitDir, readText(path.Join(gitDir, "commondir"), limits))}, true
}

// IsWorktreeOf reports whether r itself lists dir as a linked worktree. A .git file can name any repository.
func (r Repository) IsWorktreeOf(dir string) bool {
	listed := launch.HostPath(r.Dir, readText(path.Join(r.Dir, "gitdir"), nil))
	return path.Dir(r.Dir) == path.Join(r.Common, "worktrees") && launch.Resolve(listed) == path.Join(dir, ".git")
}

func readText(name string, limits limit.Set) string {
	content, _ := userfile.ReadRegular(name, limits) // What git cannot read, it does not follow.
	return strings.TrimSpace(string(userfile.Text(content)))
}

// pathSetting matches core.hooksPath, core.fsmonitor and the path of an include. It pays no heed to
// sections, and so finds at worst a path too many.
var pathSetting = regexp.MustCompile(
	`(?im)^(?:\s*\[.*\])?\s*(hookspath|fsmonitor|path)\s*=\s*(?:"([^"\n]+)"|([^#;\r\n]+))`)

// maxConfigs bounds a chain of includes.
const maxConfigs = 20

// gitPaths returns all from which git takes commands when it is run in dir. Whole git directories
// count, since a new commondir file or an entry in the index leads to hooks elsewhere.
func gitPaths(dir string, limits limit.Set) []string {
	r, ok := RepositoryAt(dir, limits)
	if !ok {
		return nil
	}
	hookDirs := []string{path.Join(r.Common, "hooks")}
	configs := []string{
		path.Join(r.Common, "config"), path.Join(r.Dir, "config.worktree"),
		launch.HostPath(".", "~/.gitconfig"), path.Join(userfile.ConfigHome(), "git/config"),
	}
	for i := 0; i < len(configs) && i < maxConfigs; i++ { // The list grows.
		for _, match := range pathSetting.FindAllStringSubmatch(readText(configs[i], limits), -1) {
			value := strings.TrimSpace(match[2] + match[3])
			if strings.EqualFold(match[1], "path") {
				configs = append(configs, launch.HostPath(path.Dir(configs[i]), value))
			} else if strings.EqualFold(match[1], "hookspath") || strings.Contains(value, "/") {
				hookDirs = append(hookDirs, launch.HostPath(dir, value))
			}
		}
	}
	paths := slices.Concat([]string{r.Dir, r.Common}, configs, hookDirs)
	for _, hooks := range hookDirs {
		entries, _ := os.ReadDir(hooks)
		for _, e := range entries {
			if !e.Type().IsRegular() { // A hook is often a link into the working tree.
				paths = append(paths, path.Join(hooks, e.Name()))
			}
		}
	}
	return paths
}
