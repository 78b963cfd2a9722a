package host

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/launch"
)

// A trigger is a set of files from which one program on the host takes commands without being asked.
type trigger struct {
	what  string
	paths []string
}

// projectTriggers have paths that are relative to any directory in which the user works.
func projectTriggers() []trigger {
	settings := trigger{what: "a coding agent's settings"}
	for _, a := range agent.All() {
		settings.paths = append(settings.paths, a.ProjectSettings...)
	}
	return []trigger{
		{gitFiles, []string{".git"}},
		{"editor tasks", []string{".vscode", ".idea", ".zed", ".cursor"}},
		{".envrc", []string{".envrc"}},
		settings,
		{"a dev container's definition", []string{".devcontainer", ".devcontainer.json"}},
	}
}

// runsFrom says what the host would run of all that the agent can write through m.
func runsFrom(c *launch.Container, m launch.Mount, limits limit.Set) (Mount, bool) {
	switch {
	case m.Source == os.DevNull || m.HoldsEngineSocket():
		return Mount{}, false
	case (m.ReadOnly || m.File) && holdsSocket(m.Resolved):
		return Mount{m, "it has the socket of an unknown program", false}, true
	case m.ReadOnly:
		return Mount{}, false
	case m.Resolved == "":
		return Mount{m, "its source is on another machine", false}, true
	}
	var open []string
	for _, t := range triggersAround(c, m, limits) {
		writes := func(name string) bool {
			_, exposed := c.Exposes(m, launch.BindOf(name, "/"))
			return exposed
		}
		if !slices.Contains(open, t.what) && slices.ContainsFunc(t.paths, writes) {
			open = append(open, t.what)
		}
	}
	if len(open) > 0 {
		return Mount{m, strings.Join(open, ", "), true}, true
	}
	// No mount can cover a directory that is yet to be made.
	return Mount{m, "the agent can make a repository or settings there, for whoever opens that directory", false}, !m.File
}

// triggersAround returns those above, at and just below the source of m. In a project, a file that
// does not exist yet counts like one that does.
func triggersAround(c *launch.Container, m launch.Mount, limits limit.Set) []trigger {
	triggers := []trigger{{"the launch's own files", launchFiles(c)}, {"what initializeCommand runs", c.HostScripts}}
	kinds := projectTriggers()
	for _, dir := range directoriesAround(m) {
		var found []trigger
		isProject := dir == m.Resolved && (m.Target == c.WorkingDir || strings.HasPrefix(m.Target, "/workspace"))
		for _, kind := range kinds {
			t := trigger{what: kind.what}
			for _, name := range kind.paths {
				t.paths = append(t.paths, path.Join(dir, name))
				isProject = isProject || exists(path.Join(dir, name))
			}
			found = append(found, t)
		}
		if isProject {
			triggers = append(triggers, found...)
		}
		triggers = append(triggers, trigger{gitFiles, gitPaths(dir, limits)})
	}
	return triggers
}

// launchFiles returns those that decide how c starts the next time.
func launchFiles(c *launch.Container) []string {
	files := append([]string{c.At.Path, c.Dockerfile}, c.Files...)
	for _, v := range c.Env {
		files = append(files, v.At.Path)
	}
	return slices.DeleteFunc(slices.Compact(files), func(name string) bool { return name == "" })
}

// maxChildren bounds the look below a mount. A project that is missed leaves the answer unknown.
const maxChildren = 200

func directoriesAround(m launch.Mount) (dirs []string) {
	if !m.File {
		dirs = append(dirs, m.Resolved)
		entries, _ := os.ReadDir(m.Resolved) // An engine creates a source that is missing.
		for _, e := range entries[:min(len(entries), maxChildren)] {
			if e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
				dirs = append(dirs, path.Join(m.Resolved, e.Name()))
			}
		}
	}
	for dir := m.Resolved; dir != path.Dir(dir); dir = path.Dir(dir) {
		dirs = append(dirs, path.Dir(dir))
	}
	return dirs
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
