package sandbox

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/launch"
)

const (
	toolsDir      = "/opt/imgharden"
	gitConfigFile = toolsDir + "/gitconfig"
	aptUserFile   = "/usr/local/bin/apt-user"
)

//go:embed apt-user.sh
var aptUser string

// As the system's config, this gives way to what the repository or the image sets. Without a choice
// of how to pull, git refuses once both sides have committed.
const gitConfig = `[safe]
	directory = %[1]s
	directory = %[2]s
[user]
	name = %[3]s
	email = %[3]s@sandbox.invalid
[pull]
	rebase = false
[include]
	path = /etc/gitconfig
`

// tools returns the single files that make the sandbox a place to work in. Each Target is that of the file.
func (m member) tools() (files []Dir) {
	add := func(target string, f agent.File) {
		files = append(files, Dir{Target: target, Files: agent.Dir{path.Base(target): f}})
	}
	if m.usesGit() {
		add(gitConfigFile, agent.File{Content: fmt.Appendf(nil, gitConfig, WorkspaceTarget, SourceTarget, m.name)})
	}
	if m.usesApt() {
		script := strings.ReplaceAll(aptUser, "\r\n", "\n") // As git may check it out on Windows.
		add(aptUserFile, agent.File{Content: []byte(script), Executable: true})
	}
	return files
}

func (m member) usesGit() bool { return m.HasGit && m.workspace != "" }

func (m member) usesApt() bool { return m.HasApt && !m.offline }

// addTools mounts the tools, and tells the agent's programs of them.
func (s *Sandbox) addTools(m member, c *launch.Container) {
	// A volume cannot be a single file.
	together := Dir{Target: toolsDir, Files: agent.Dir{}}
	for _, tool := range m.tools() {
		name := path.Base(tool.Target)
		together.Files[name] = tool.Files[name]
		if s.Format != Run {
			c.Mount(bindOf(path.Join(s.PathOf(tool), name), tool.Target, true))
		}
	}
	if s.Format == Run && len(together.Files) > 0 {
		c.Mount(s.mountOf(m, together))
	}
	if m.usesGit() {
		c.SetEnv("GIT_CONFIG_SYSTEM="+gitConfigFile, nowhere)
		c.SetEnv("GIT_MERGE_AUTOEDIT=no", nowhere) // The image may have no editor.
	}
	if !m.usesApt() {
		return
	}
	// What is added comes last, so that the image's own programs stay the ones that run.
	dirs := strings.Split(m.Path, ":")
	own := len(dirs)
	if s.Format == Run {
		dirs = append(dirs, toolsDir)
	}
	// Root must not look for programs in the agent's home.
	if bin := path.Join(m.home(), ".local/bin"); !m.StartsAsRoot && !slices.Contains(dirs, bin) {
		dirs = append(dirs, bin)
	}
	if text := strings.Join(dirs, ":"); len(dirs) > own && m.Path != "" && !strings.ContainsFunc(text, isUnprintable) {
		c.SetEnv("PATH="+text, nowhere)
	}
}
